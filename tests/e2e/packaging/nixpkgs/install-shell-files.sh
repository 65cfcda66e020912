# shellcheck shell=bash disable=SC2154

installManPage() { install -Dm644 -t "$out/share/man/man${1##*.}" "$1"; }

# installShellCompletion --cmd NAME [--SHELL FILE]...
installShellCompletion() {
  local name=$2 file
  while shift 2 && (($#)); do
    case $1 in
      --bash) file=bash-completion/completions/$name.bash ;;
      --fish) file=fish/vendor_completions.d/$name.fish ;;
      --zsh) file=zsh/site-functions/_$name ;;
    esac
    install -Dm644 "$2" "$out/share/$file"
  done
}
