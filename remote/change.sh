# The changes to a lease. Each runs under the mutex, and ends in one rename.

grant_lease() {
  local before='' previous_fields
  [[ $outcome != FORCED ]] || remove_copy || return
  describe_previous_lease
  if [[ $owner == this-call ]]; then
    before=$lease_before
  elif [[ $state == held ]]; then
    format_lease
    before=$meta
  elif [[ $state == incomplete && $expired == false ]]; then
    before=$'incomplete=1\n'
  fi

  if [[ $outcome == REACQUIRED || $outcome == RENEWED ]]; then
    [[ -z $lease_pulse ]] || lease_phase=failed lease_interrupted=1
  else
    clear_lease
    lease_id=$now.$$$RANDOM lease_holder=$ask_holder lease_ttl=$ask_ttl
  fi
  [[ -z $ask_ttl_given ]] || lease_ttl=$ask_ttl
  lease_boot=$boot lease_acquired=$now lease_before=$before
  set_renewed "$now"
  lease_call=$ask_call lease_parents=$ask_parents lease_outcome=$outcome
  lease_workspace=${ask_workspace:-$lease_workspace} lease_reason=${ask_reason:-$lease_reason}
  lease_baseline=${lease_baseline:-$ask_baseline}
  set_run
  format_meta
  stage_meta "$meta" || return

  case $outcome in
    FORCED) record_ahead forced "$previous_fields" ;;
    BROKE_STALE) record_ahead expired "$previous_fields" ;;
  esac
  if [[ $outcome == ACQUIRED || $outcome == BROKE_STALE ]] && is_someone_ahead; then
    record_ahead override '"flag":"--force-lock","detail":"went ahead of the queue",'
  fi
  record_ignored_freeze
  commit_lease || return
  [[ $outcome == RE* ]] || add_lease_event acquired
  state=held owner=this-call expired=false
}

describe_previous_lease() { previous_fields='"previous_holder":"'$lease_holder'","previous_lease":"'$lease_id'",'; }

# Journals event $1 before its change, so that no crash can hide a takeover. However often the
# change is tried, the entry is written once.
record_ahead() {
  local fields='"event":"'"$1"'",'"$2${ask_stamp#"{"}"
  [[ -d $mutex && $recent_entries != *"$fields"* ]] || return 0
  recent_entries+=$fields
  add_entry "{$fields"
  write_journal
}

# `pulse`, the heartbeat's interval, is stored only while a run is under way.
set_run() {
  lease_pulse=$ask_heartbeat_ms
  if [[ -n $ask_phase ]]; then lease_phase=$ask_phase lease_interrupted=$ask_interrupted; fi
  [[ $lease_keep != run || ($owner == this-call && -n $lease_pulse) ]] || lease_keep=
  set_keep
}

# `always` stays until the lease ends, and `run` until the run does, even if only a guard that it
# started has asked for that.
set_keep() {
  [[ $ask_keep == always || ($ask_keep == run && -n $lease_pulse && -z $lease_keep) ]] || return 0
  lease_keep=$ask_keep
}

renew_for_parent() {
  set_keep
  restart_clock
}

# The same call asks again, perhaps for a node with a longer TTL.
repeat_grant() {
  if [[ $lease_outcome != REACQUIRED && $lease_ttl != never ]]; then
    if [[ $ask_ttl == never ]] || ((ask_ttl > lease_ttl)); then lease_ttl=$ask_ttl; fi
  fi
  set_run
  restart_clock
}

update_run() {
  set_run
  if [[ $ask_op == finish ]]; then
    lease_baseline=${ask_baseline:-$lease_baseline}
    [[ -n $ask_may_undo ]] || lease_before=
  fi
  restart_clock
}

restart_clock() {
  set_renewed "$now"
  ((lease_acquired <= now)) || lease_acquired=$now
  format_meta
  [[ $state == held ]] || meta=
  stage_meta "$meta" && commit_lease && expired=false
}

end_lease() {
  local previous_fields
  remove_copy || return
  describe_previous_lease
  [[ $outcome != FORCED ]] || record_ahead forced "$previous_fields"
  note_ended
  remove_lease || return
  [[ $outcome == FORCED ]] || add_lease_event released
  state=free
}

# A run whose lease has vanished learns from this that another had the host, even with no journal.
note_ended() {
  local text="$lease_call $lease_parents"$'\t'$lease_holder
  # Where no other account can put a link in its place, it need not be removed first.
  if [[ $shared_umask == 022 && -O $ended_file ]] && is_plain_file "$ended_file"; then
    printf '%s\n' "$text" >"$ended_file"
  else
    write_file "$ended_file" "$text"
  fi
} 2>/dev/null

undo_grant() {
  # If the lease that comes back is a kept one, the resync rewrites the copy instead.
  find_value keep "$lease_before"
  [[ -n $value ]] || remove_copy || return
  if [[ -n $lease_before ]]; then
    stage_meta "$lease_before" && commit_lease || return
  else
    remove_lease || return
  fi
  [[ $lease_outcome == RE* ]] || add_lease_event released '"undone":true,'
  read_lease "${ask_ttl/never/3600}"
  find_owner
}
