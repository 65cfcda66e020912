# The lease table: what a request comes to, given the lease that was read. Changes nothing.

# Sets `standing`: how the caller stands to the lease.
find_standing() {
  if [[ $state != held ]]; then
    standing=other
  elif [[ $lease_call == "$ask_call" ]]; then
    standing=this-call # asked again, or the same machine under another name
  elif [[ -n $lease_pulse && -n $lease_call && " $ask_parents " == *" $lease_call "* ]]; then
    standing=nested
  elif [[ " $lease_parents " == *" $ask_call "* ]]; then
    standing=mine # taken by a guard that this run started
  elif [[ $lease_holder != "$ask_holder" ]] || is_other_workspace; then
    standing=other
  elif [[ -n $lease_pulse && -n $lease_call && $lease_call != "$ask_dead" ]]; then
    standing='other-run'
  else
    standing=mine
  fi
}

# An explicit holder comes with no workspace: it is its name alone.
is_other_workspace() {
  [[ -n $lease_workspace && -n $ask_workspace && $lease_workspace != "$ask_workspace" ]]
}

is_forced() { [[ -n $ask_force && ${ask_force_from:-$lease_holder} == "$lease_holder" ]]; }

is_vacant() { [[ $state == free || ($expired == true && $standing == other) ]]; }

# Sets `outcome`, and `change`: the function in change.sh that brings it about, if any.
decide() {
  find_standing
  change=
  case $ask_action:$standing in
    take:this-call) outcome=${lease_outcome:-REACQUIRED} change=refresh_lease ;;
    take:nested) outcome=REACQUIRED change=restart_clock ;;
    take:mine) outcome=REACQUIRED change=grant_lease ;;
    take:*) decide_take ;;
    renew:nested) outcome=RENEWED change=restart_clock ;;
    renew:this-call | renew:mine) outcome=RENEWED change=grant_lease ;;
    release:nested) outcome=SKIPPED ;;
    release:this-call | release:mine) outcome=RELEASED change=drop_lease ;;
    undo:this-call) outcome=RELEASED change=undo_lease ;;
    *) decide_not_mine ;;
  esac
}

decide_take() {
  if ! is_vacant; then
    outcome=HELD
    if is_forced; then outcome=FORCED change=grant_lease; fi
  elif ! is_forced && is_someone_ahead; then
    outcome=HELD
  elif [[ $state == free ]]; then
    outcome=ACQUIRED change=grant_lease
  else
    outcome=BROKE_STALE change=grant_lease
  fi
}

decide_not_mine() {
  if [[ $ask_action == release && $state != free ]] && is_forced; then
    outcome=FORCED change=drop_lease
  elif is_vacant; then
    outcome=NOT_HELD
  elif [[ $standing == other-run || ($ask_action == release && -n $ask_force) ]]; then
    outcome=HELD
  else
    outcome=NOT_YOURS
  fi
}
