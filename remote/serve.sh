# Answers requests until stdin ends. A request is lines of `#KEY=VALUE` and then `#end`: without
# that line nothing is done, and a line that strays into a shell is a comment.

serve() {
  read_boot_id
  while read_request; do answer; done
}

read_request() {
  local line key
  ask_nonce='' ask_action='' ask_mode=read ask_call='' ask_parents='' ask_dead=''
  ask_holder='' ask_workspace='' ask_reason='' ask_ttl=3600 ask_ttl_given='' ask_stamp=''
  ask_force='' ask_force_from='' ask_phase='' ask_pulse='' ask_interrupted='' ask_final=''
  ask_baseline='' ask_ticket='' ask_ticket_life='' ask_passing='' ask_leave=''
  ask_facts='' ask_revision='' ask_room='' ask_history=''
  ask_profiles=() ask_entries=() ask_notes=()
  while IFS= read -r line; do
    key=${line%%=*}
    case $key in
      '#end') return 0 ;;
      '#profile') ask_profiles+=("${line#*=}") ;;
      '#entry') ask_entries+=("${line#*=}") ;;
      '#note') ask_notes+=("${line#*=}") ;;
      '#'*[!a-z_]* | [!#]* | '') return 1 ;;
      *) printf -v "ask_${key#'#'}" %s "${line#*=}" ;;
    esac
  done
  return 1
}

answer() {
  local item reply
  outcome='' cannot_lock='' journal_error='' facts=null written=() unwritten=()
  [[ -z $ask_ticket ]] || stand_in_queue
  settle
  [[ -z $ask_leave ]] || leave_queue
  [[ -z $ask_facts ]] || gather_facts
  [[ -z $ask_room || -n $cannot_lock ]] || check_room
  for item in "${ask_entries[@]}"; do add_entry "$item"; done
  write_journal
  for item in "${ask_notes[@]}"; do attempt write_note "$item"; done
  [[ -z $ask_history ]] || print_journal "$ask_history"

  lease_to_json
  reply='{"outcome":"'$outcome'","lease":'$json',"previous":'$previous',"queue":['$queue']'
  reply+=',"cannot_lock":"'$cannot_lock'","journal_error":"'$journal_error'","facts":'$facts
  to_text "${SUDO_USER:-$USER}"
  reply+=',"account":"'$text'"'
  local IFS=,
  printf '\nreply-%s %s,"written":[%s]}\n' "$ask_nonce" "$reply" "${written[*]}"
}
