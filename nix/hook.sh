# What the NixOS module runs: `login`, `upgrade` or `switch ACTION`, which change nothing, or
# `upkeep`. module.nix puts the files that it needs from remote/ ahead of this one.
# shellcheck shell=bash disable=SC2154

is_leased() { [[ $state != free && $expired == false ]]; }

# The same rule as in src/lease/liveness.rs.
is_run_under_way() {
  [[ -n $lease_pulse ]] && ((now - lease_renewed <= 3 * lease_pulse + 2000))
}

# Prints stored text with `?` for whatever could steer a terminal or reorder a line.
printable() {
  local backslash=$'\\' text=${1//\\\"/\"}
  text=${text//\\\\/"$backslash"}
  text=${text//$'\xe2\x80'[$'\xa8'-$'\xae']/?}
  text=${text//$'\xe2\x81'[$'\xa6'-$'\xa9']/?}
  local LC_ALL=C.UTF-8
  printf %s "${text//[^[:print:]]/?}"
}

# Prints $1 milliseconds as 45s, 12m or 3h20m.
roughly() {
  local seconds=$(($1 > 0 ? $1 / 1000 : 0))
  if ((seconds < 120)); then
    echo "${seconds}s"
  elif ((seconds < 7200)); then
    echo "$((seconds / 60))m"
  else
    echo "$((seconds / 3600))h$((seconds / 60 % 60))m"
  fi
}

show_lease() {
  local expires=never since
  find_grant_time
  [[ $lease_ttl == never ]] || expires="in $(roughly $((lease_renewed + lease_ttl * 1000 - now)))"
  echo "deploy-guard: $1"
  echo "  holder:  $(printable "$lease_holder")"
  echo "  held:    $(roughly $((now - since))) ago"
  [[ -z $lease_reason ]] || echo "  reason:  $(printable "$lease_reason")"
  echo "  expires: $expires"
}

show_freeze() {
  local ends='when it is thawed'
  [[ -z $freeze_left_ms ]] || ends="in $(roughly "$freeze_left_ms")"
  echo "deploy-guard: $1"
  echo "  by:      $(printable "$freeze_holder")"
  [[ -z $freeze_reason ]] || echo "  reason:  $(printable "$freeze_reason")"
  echo "  ends:    $ends"
}

read_boot_id
read_host
case $1 in
  upkeep)
    keep_up
    start_watcher
    ;;
  login)
    # Editors start interactive login shells too, to read their environment from a pipe.
    [[ -t 1 ]] || exit 0
    [[ -z $is_frozen ]] || show_freeze 'this host is frozen'
    ! is_leased || show_lease 'this host is leased'
    ;;
  upgrade)
    [[ -z $is_frozen ]] || show_freeze 'skipping this upgrade, since the host is frozen'
    ! is_leased || show_lease 'skipping this upgrade, since the host is leased'
    [[ -z $is_frozen ]] && ! is_leased || exit 1
    ;;
  switch)
    if [[ $2 == dry-activate || $2 == check ]] || { is_leased && is_run_under_way; }; then exit 0; fi
    [[ -z $is_frozen ]] || show_freeze 'warning: switching a frozen host' >&2
    ! is_leased ||
      show_lease 'warning: switching a leased host, and its holder is not deploying' >&2
    ;;
esac
exit 0
