# Answers requests until stdin ends. A request is lines of `#KEY=VALUE` and then `#end`: without
# that line nothing is done, and a line that strays into a shell is a comment. `#code=N` is followed
# by N bytes of functions that only this request needs; see src/helper/parts.rs.

serve() {
  local answered='' waiter=''
  read_boot_id
  while read_request; do
    answer
    # A very large fleet ends its sessions after one request, so that does not mean the waiter died.
    waiter=
    [[ $ask_op != enqueue || -z $answered ]] || waiter=$ask_call
    note_answered
  done
  # The session ended in the middle of a wait, so the waiter was killed. Remove its ticket now.
  [[ -z $waiter ]] || leave_queue "$waiter"
}

read_request() {
  local line key
  ask_id='' ask_op='' ask_call='' ask_parents='' ask_dead='' ask_holder='' ask_workspace=''
  ask_reason='' ask_ttl=3600 ask_ttl_given='' ask_stamp=''
  ask_intent='' ask_tidy='' ask_force='' ask_lease='' ask_passing='' ask_baseline=''
  ask_phase='' ask_heartbeat_ms='' ask_interrupted='' ask_may_undo=''
  ask_ticket='' ask_ticket_ms='' ask_lines=''
  ask_facts='' ask_identify='' ask_check_room='' ask_if_held=''
  ask_now='' ask_keep='' ask_passes_freeze='' ask_length=''
  ask_closures='' ask_bypasses=''
  ask_units='' ask_unit_names=() ask_inspected=() ask_query=()
  ask_place='' ask_to='' ask_to_workspace='' ask_to_reason=''
  ask_cancels=() ask_profiles=() ask_entries=() ask_notes=() ask_origins=()
  while IFS= read -r line; do
    key=${line%%=*}
    case $key in
      '#end') return 0 ;;
      '#code') load "${line#*=}" || return 1 ;;
      '#cancel') ask_cancels+=("${line#*=}") ;;
      '#profile') ask_profiles+=("${line#*=}") ;;
      '#unit') ask_unit_names+=("${line#*=}") ;;
      '#inspect') ask_inspected+=("${line#*=}") ;;
      '#query') ask_query+=("${line#*=}") ;;
      '#entry') ask_entries+=("${line#*=}") ;;
      '#origin') ask_origins+=("${line#*=}") ;;
      '#note') ask_notes+=("${line#*=}") ;;
      # What is left of the padding after a password.
      ' '*) ;;
      '#'*[!a-z_]* | [!#]* | '') return 1 ;;
      *) printf -v "ask_${key#'#'}" %s "${line#*=}" ;;
    esac
  done
  return 1
}

answer() {
  local action=$ask_op may_tidy=1 outcome='' cannot_lock='' facts=null machine=''
  local journal_error='' note_error='' is_journal_ready='' recent_entries='' written=() unwritten=()
  local seen=() result=null inspection='' keep_error='' flush=''
  refuse_links
  is_cancelled && return
  cancel_requests
  start_reading_units
  start_inspecting
  case $ask_op in
    look) action=$ask_intent may_tidy=$ask_tidy ;;
    read_journal) may_tidy='' ;;
    enqueue) action=take && join_queue ;;
    dequeue) leave_queue "$ask_call" ;;
  esac
  [[ -z $may_tidy ]] || end_old_watcher
  apply
  [[ $ask_op:$state:$owner != take:held:this-call ]] || give_up_place
  is_cancelled || update_pass
  finish_resync
  [[ -z $ask_facts ]] || gather_facts
  keep_origin
  [[ -z $ask_identify ]] || identify_machine
  [[ -z $ask_check_room || -n $cannot_lock ]] || check_room
  ((${#ask_query[@]} == 0)) || answer_query
  write_records
  [[ $ask_op != read_journal ]] || print_journal "${ask_lines:-all}"
  finish_inspecting
  print_units
  print_reply
}

write_records() {
  local item
  if is_cancelled || { [[ -n $ask_if_held ]] && ! has_found_lease; }; then
    ask_entries=() ask_notes=()
  fi
  for item in "${ask_entries[@]}"; do add_entry "$item"; done
  write_journal
  for item in "${ask_notes[@]}"; do write_note "$item"; done
}

has_found_lease() {
  if [[ $ask_op == look ]]; then
    is_leased && [[ $owner == this-call || $owner == parent ]]
  else
    [[ $outcome == RENEWED || $outcome == CANNOT_LOCK ]]
  fi
}

print_reply() {
  local reply line queue=() places=() is_barred=false
  queue_to_json
  local IFS=,
  if is_barred_by_freeze; then is_barred=true; fi
  lease_to_json
  reply='{"outcome":'${outcome:+'"'$outcome'"'}
  [[ -n $outcome ]] || reply+=null
  reply+=',"lease":'$json',"found":'$found',"queue":['"${queue[*]}"'],"machine":"'$machine'"'
  reply+=',"cannot_lock":"'$cannot_lock'","journal_error":"'$journal_error'","facts":'$facts
  reply+=',"result":'$result',"boot":"'$boot'","places":['"${places[*]}"'],"now_ms":'$now
  freeze_to_json
  reply+=',"freeze":'$json',"found_freeze":'$found_freeze',"keep_error":"'$keep_error'"'
  reply+=',"is_barred":'$is_barred',"note_error":"'$note_error'"'
  unwritable_to_json
  reply+=',"unwritable":'$json',"freeze_stays":'${freeze_stays:-false}
  [[ -z $inspection ]] || reply+=',"inspection":"'$inspection'"'
  read_first_line "$ended_file"
  if is_text "${line%%$'\t'*}" && is_text "${line#*$'\t'}" && [[ -n $line ]]; then
    reply+=',"ended":{"calls":"'${line%%$'\t'*}'","holder":"'${line#*$'\t'}'"}'
  fi
  to_text "${SUDO_USER:-$USER}"
  printf '\nreply-%s %s,"account":"%s","written":[%s]}\n' "$ask_id" "$reply" "$text" "${written[*]}"
}
