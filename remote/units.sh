# The state of systemd's units. src/health/listing.rs reads what this prints.

unit_properties=Id,Type,RemainAfterExit,RemainAfterElapse,Transient,Result,NRestarts,Job
unit_properties+=,ConditionResult,ConditionTimestampMonotonic,TriggeredBy,Conflicts,ConflictedBy
unit_properties+=,WantedBy,RequiredBy,BoundBy,UpheldBy,Restart,RestartUSec,InactiveExitTimestampMonotonic
most_unasked=100

wants_units() { [[ -n $ask_units && -d $root/run/systemd/system ]]; }

# In the background, so that it overlaps with the rest of the request.
start_reading_units() {
  if wants_units; then exec 7< <(report_units </dev/null 2>&1); fi
}

# A systemd that hangs must not cost the request its reply.
print_units() {
  local line
  wants_units || return 0
  printf '\nunits-%s\n' "$ask_id"
  if read -r -t 5 line <&7; then tr -s ' ' <&7; else echo 'systemd did not answer in 5s'; fi
  exec 7<&-
}

# Prints nothing until it has all of it.
report_units() {
  export PATH=$PATH:$running_system/sw/bin SYSTEMD_COLORS=0 SYSTEMD_LOG_LEVEL=err
  printf '\n%s\n' "$(query_units 2>&1)"
}

# Details cost milliseconds a unit, so they are only for the units that were asked for, and for those
# that can be in a restart loop: the services that started last, and those between two starts.
query_units() {
  local IFS=$'\n' backslash=$'\\' list names started=() waiting=()
  exec 8< <(list_started_services)
  list=$(systemctl list-units --all --full --plain --no-legend --no-pager \
    --type=service,socket,timer,path,mount,automount,swap,target) || return
  set -f
  read -r -d '' -a started <&8
  started=("${started[@]:0:most_unasked}")
  # shellcheck disable=SC2207 # split at newlines, with globbing off
  [[ $list != *auto-restart* ]] || waiting=($(services_between_starts <<<"$list"))
  names=("${started[@]#*:}" "${waiting[@]}")
  printf '%s\n' "$list" '== recent' "${names[@]}" '== details'
  names+=("${ask_unit_names[@]//"$backslash$backslash"/"$backslash"}")
  if ((${#names[@]} > 0)); then
    systemctl show --no-pager --property="$unit_properties" -- "${names[@]}" || return
  fi
  echo '== end'
}

# Prints `./invocation:NAME` for those of the last minutes, newest first. A service that keeps
# restarting comes to the top again each time.
list_started_services() {
  cd "$root/run/systemd/units" || return
  QUOTING_STYLE=literal exec find . -name 'invocation:*.service' ! -name '*:user*@*' -mmin -5 \
    -exec ls -dt {} +
} 2>/dev/null

services_between_starts() {
  tr -s ' ' | grep -E '^[^ ]+ [^ ]+ [^ ]+ [^ ]*auto-restart' | head -n "$most_unasked" | cut -d ' ' -f 1
}
