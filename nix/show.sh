# Shows a lease or a freeze to a person on the host, for hook.sh and gate.sh.
# shellcheck shell=bash disable=SC2154

# Prints stored text with `?` for whatever could steer a terminal, reorder a line or hide in it.
printable() {
  local backslash=$'\\' text=${1//\\\"/\"}
  text=${text//\\\\/"$backslash"}
  text=${text//$'\xe2\x80'[$'\x8b'-$'\x8f'$'\xa8'-$'\xae']/?}
  text=${text//$'\xe2\x81'[$'\xa0'-$'\xaf']/?}
  text=${text//$'\xd8\x9c'/?}
  text=${text//$'\xef\xbb\xbf'/?}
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
  echo "  held:    for $(roughly $((now - since)))"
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
