# Where sudo allows only `activate-rs`, a gated one serves as root in this helper's place: see
# nix/gate-helper.sh. Follows become.sh, and runs once the helper is loaded.

# enter_gate CLOSURE...: these are about to be activated. The others that it tries are all root's.
enter_gate() {
  local candidate gate release way verdict refusal=$sudo_error
  [[ $is_shut_out ]] || return 0
  for candidate in "$@" "$profiles_dir/system" "$(roots_link "$run_dir/gate")" "$profiles_dir"/per-user/root/*; do
    [[ $candidate == /* && $candidate != *-link && -f $candidate/.deploy-guard/helper ]] || continue
    gate=$(cd -P "$candidate" && pwd)
    [[ $gate == /* && $gate != *[!-+./0-9A-Z_a-z]* ]] || continue
    # Another release's helper may not understand the requests.
    read -r release <"$gate/.deploy-guard/helper"
    # shellcheck disable=SC2154 # src/helper/script.rs sets it
    if [[ $release != "#$helper_digest" ]]; then
      sudo_error="$refusal; the gate is from another release of the guard"
      continue
    fi
    gate="root $gate/activate-rs --deploy-guard-helper"
    try_sudo try_gate "${sudo_plan[@]}"
    [[ -z $sudo_secret ]] || try_gate_with_password
    return 0
  done
}

# Prints $1 if it is a link in a directory of root's alone. Elsewhere even one of root's may have been renamed.
roots_link() {
  local listing
  [[ -L $1 && ! -L ${1%/*} ]] || return
  # shellcheck disable=SC2207 # only the mode and the numeric owner are used
  listing=($(ls -ldn "${1%/*}"))
  [[ ${listing[0]} == d????-??-* && ${listing[2]} == 0 ]] && echo "$1"
}

try_gate() {
  sudo_error=$("$login_shell" -c "$1 $gate" 2>&1 </dev/null) && exec "$login_shell" -c "$1 $gate"
}
