# Carries out what the table decides, under the mutex.

# Sets `outcome`, `found` (the lease before any change) and `cannot_lock`.
apply() {
  local began tries=0
  consider
  if ! may_write "$run_dir"; then
    explain_unwritable "$run_dir"
    fail_to_lock
    return
  fi
  began=$now
  while needs_mutex; do
    # A takeover is journalled under the mutex, where there is no time for this.
    [[ $outcome != FORCED && $outcome != BROKE_STALE ]] || prepare_journal
    change_under_mutex
    case $? in
      0) return ;;
      2) consider && fail_to_lock && return ;;
    esac
    back_off $((++tries))
    consider
    find_mutex_limit
    if ((now - began > 3 * overdue_ms || began - now > overdue_ms)) && needs_mutex; then
      error="$run_dir stayed busy"
      fail_to_lock
      return
    fi
  done
}

# Reads the lease and the queue, and sets `outcome` and `change`.
consider() {
  read_lease "${ask_ttl/never/3600}"
  read_queue
  decide "$action"
  lease_to_json
  found=$json
  [[ $action == "$ask_op" ]] || change=
  # After the clock was set back, a lease would outstay its TTL unless someone restarts it.
  if [[ -z $change && -n $may_tidy && $state != free ]] && ((lease_renewed > now)); then
    needs_later_release || change=restart_clock
  fi
  if is_cancelled; then change=; fi
}

needs_mutex() { [[ -n $change || -n $has_cancelled ]]; }

# Returns 1 to try again, 2 on `error`.
change_under_mutex() {
  local status=0
  open_directory "$run_dir" || return 2
  lock_mutex "$run_dir" || return
  has_cancelled=
  consider
  if [[ -n $change ]] && ! "$change"; then
    if [[ -d $mutex ]]; then status=2; else status=1; fi
  fi
  unlock_mutex
  return "$status"
}

# A lease that cannot be written is still obeyed, and cannot be stolen.
fail_to_lock() {
  to_text "$error"
  cannot_lock=$text
  case $action:$owner:$outcome in
    *: | *:HELD | *:NOT_YOURS | *:NOT_HELD) ;;
    take:other*:FORCED) outcome=HELD ;;
    *) outcome=CANNOT_LOCK ;;
  esac
}
