# What the NixOS module runs: `login`, `upgrade`, or `switch ACTION`. It changes nothing.
# module.nix puts places.sh, base.sh and lease.sh from remote/ ahead of this file.
# shellcheck shell=bash disable=SC2154

is_leased() {
  read_boot_id
  read_lease 3600
  [[ $state != free && $expired == false ]]
}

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
  local expires=never
  [[ $lease_ttl == never ]] || expires="in $(roughly $((lease_renewed + lease_ttl * 1000 - now)))"
  echo "deploy-guard: $1"
  echo "  holder:  $(printable "$lease_holder")"
  echo "  held:    $(roughly $((now - lease_acquired))) ago"
  [[ -z $lease_reason ]] || echo "  reason:  $(printable "$lease_reason")"
  echo "  expires: $expires"
}

is_leased || exit 0
case $1 in
  login)
    # Editors start interactive login shells too, to read their environment from a pipe.
    [[ ! -t 1 ]] || show_lease 'this host is leased'
    ;;
  upgrade)
    show_lease 'skipping this upgrade, since the host is leased'
    exit 1
    ;;
  switch)
    [[ $2 == dry-activate || $2 == check ]] || is_run_under_way ||
      show_lease 'warning: switching a leased host, and its holder is not deploying' >&2
    ;;
esac
