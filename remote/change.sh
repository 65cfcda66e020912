# Carries out what the table decides, as one step.

patience_ms=6000

# Sets `outcome`, `previous` (the lease as found) and `cannot_lock`.
settle() {
  local give_up tries=0
  consider
  if ! may_write "$run_dir"; then
    # Another account may have taken it for this very call.
    [[ $ask_action:$standing == take:this-call && $EUID != 0 ]] && return
    explain_unwritable "$run_dir"
    fail_to_lock
    return
  fi
  give_up=$((now + patience_ms))
  while is_change_due; do
    change_in_turn
    case $? in
      0) return ;;
      2) consider && fail_to_lock && return ;;
    esac
    pause_for_turn $((++tries))
    consider
    if ((now > give_up || now < give_up - 2 * patience_ms)) && is_change_due; then
      error="$run_dir stayed busy"
      fail_to_lock
      return
    fi
  done
}

consider() {
  read_lease "${ask_ttl/never/3600}"
  read_queue
  decide
  lease_to_json
  previous=$json
  [[ $ask_mode == apply ]] || change=
  # After the clock was set back, a lease would outstay its TTL unless someone restarts it.
  if [[ -z $change && $ask_mode != read && $state != free ]] && ((lease_renewed > now)); then
    change=restart_clock
  fi
}

is_change_due() { [[ -n $change ]]; }

# Returns 1 to try again, 2 on `error`.
change_in_turn() {
  local status=0
  open_directory "$run_dir" || return 2
  take_turn "$run_dir" || return
  consider
  if is_change_due && ! "$change"; then
    if [[ -d $turn ]]; then status=2; else status=1; fi
  fi
  end_turn
  return "$status"
}

# A lease that cannot be written is still obeyed, and cannot be stolen.
fail_to_lock() {
  to_text "$error"
  cannot_lock=$text
  case $ask_action:$standing:$outcome in
    *:HELD | *:NOT_YOURS | *:NOT_HELD) ;;
    take:other*:FORCED) outcome=HELD ;;
    *) outcome=CANNOT_LOCK ;;
  esac
}

grant_lease() {
  local before='' loser
  describe_loser
  if [[ $standing == this-call ]]; then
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
  lease_version=1 lease_boot=$boot lease_acquired=$now lease_before=$before lease_unknown=''
  lease_call=$ask_call lease_parents=$ask_parents lease_outcome=$outcome
  lease_workspace=${ask_workspace:-$lease_workspace} lease_reason=${ask_reason:-$lease_reason}
  lease_baseline=${lease_baseline:-$ask_baseline}
  apply_run
  format_meta
  stage_lease "$meta" || return

  # The entry goes first: a crash may leave a record of a break too many, never one too few.
  case $outcome in
    FORCED) add_lease_event forced "$loser" ;;
    BROKE_STALE) add_lease_event expired "$loser" ;;
  esac
  if [[ $outcome == ACQUIRED || $outcome == BROKE_STALE ]] && is_someone_ahead; then
    add_lease_event override '"flag":"--force-lock","detail":"went ahead of the queue",'
  fi
  write_journal
  commit_lease || return
  [[ $outcome == RE* ]] || add_lease_event acquired
  state=held standing=this-call expired=false
}

describe_loser() { loser='"previous_holder":"'$lease_holder'","previous_lease":"'$lease_id'",'; }

# What a deploy tells of itself as it goes. It has no pulse once it has ended.
apply_run() {
  lease_renewed=$now lease_pulse=$ask_pulse
  if [[ -n $ask_phase ]]; then lease_phase=$ask_phase lease_interrupted=$ask_interrupted; fi
}

refresh_lease() {
  apply_run
  if [[ -n $ask_final ]]; then lease_before='' lease_baseline=$ask_baseline; fi
  # Two nodes that are one machine get the longer of their TTLs.
  if [[ $lease_outcome != REACQUIRED && $lease_ttl != never ]]; then
    if [[ $ask_ttl == never ]] || ((ask_ttl > lease_ttl)); then lease_ttl=$ask_ttl; fi
  fi
  restart_clock
}

restart_clock() {
  lease_renewed=$now
  ((lease_acquired <= now)) || lease_acquired=$now
  format_meta
  [[ $state == held ]] || meta=
  stage_lease "$meta" && commit_lease && expired=false
}

drop_lease() {
  local loser
  if [[ $outcome == FORCED ]]; then
    describe_loser
    add_lease_event forced "$loser"
    write_journal
    remove_lease || return
  else
    remove_lease || return
    add_lease_event released
  fi
  state=free
}

undo_lease() {
  if [[ -n $lease_before ]]; then
    stage_lease "$lease_before" && commit_lease || return
  else
    remove_lease || return
  fi
  [[ $lease_outcome == RE* ]] || add_lease_event released '"undone":true,'
  read_lease "${ask_ttl/never/3600}"
  find_standing
}
