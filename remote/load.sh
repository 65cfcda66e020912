# An initrd has no /nix/var, so it would miss a kept lease, and it hands its /run on to the system.
if [[ -e $root/etc/initrd-release ]]; then
  echo 'it is booting, and still in its initrd'
  exit 1
fi

# Bash reads a piped script one byte at a time, which would cost more than all that the helper does.

# Reads the next $1 bytes of stdin, a part of the helper, and runs them if they all arrive.
load() {
  local script exactly=-n
  ((BASH_VERSINFO[0] < 5)) || exactly=-N
  IFS= read -r -d '' "$exactly" "$1" script && eval "$script"
}
