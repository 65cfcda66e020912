# Who is waiting. Each waiter keeps a file fresh; the guards work out the order.
#
# A second file, `place.KEY`, saves the ticket for its holder's next call, and blocks nobody.
# See src/lease/saved_ticket.rs. The second line of both files is the call that wrote them.

place_ms=120000

# Sets `waiters` (their calls) and `tickets`. It runs under the mutex too, so it checks no text.
read_queue() {
  local file ticket writer stale=() count=0
  waiters=() tickets=()
  # A heartbeat has no use for the queue.
  [[ $ask_op != heartbeat ]] || return 0
  for file in "$run_dir"/waiter.*; do
    if read_ticket "$file"; then waiters+=("${file##*.}") tickets+=("$ticket"); fi
  done
  remove_stale_tickets
}

# Fills the arrays `queue` and `places` with JSON. A waiter's ticket is sent only once.
queue_to_json() {
  local index file ticket writer checked is_queued stale=() count=0
  [[ $ask_op != heartbeat ]] || return 0
  for index in "${!waiters[@]}"; do
    # The check costs as much as the reading, so a session remembers what has passed it.
    ticket=${tickets[index]} checked=checked_${waiters[index]}
    if [[ $ticket != "${!checked}" ]]; then
      is_text "$ticket" || ticket=
      printf -v "$checked" %s "$ticket"
    fi
    queue+=('{"call":"'"${waiters[index]}"'","ticket":"'"$ticket"'"}')
    # Bash 3.2 has no sets, and searching a list for each ticket takes too long.
    local "queued_${waiters[index]}=1"
    show_progress
  done
  # A waiter needs the places only as it joins. `waiter` is set while its session keeps polling.
  [[ $ask_op != enqueue || -z $waiter ]] || return 0
  for file in "$run_dir"/place.*; do
    read_ticket "$file" || continue
    if [[ ${file##*.} != "$ask_place" && $writer != *[!0-9a-z]* ]]; then
      is_queued=queued_$writer
      [[ -z ${!is_queued} ]] || continue
    fi
    if is_text "$ticket"; then places+=('"'"$ticket"'"'); fi
  done
  remove_stale_tickets
}

# Sets `ticket` and `writer` from file $1. Fails, and adds the file to `stale`, unless it is fresh.
read_ticket() {
  local seen life name=${1##*/}
  [[ ! -L $run_dir && ${name#*.} != *[!0-9a-z]* ]] && is_plain_file "$1" || return
  show_progress
  writer=
  { IFS=' ' read -r -n 65536 seen life ticket && { read -r -n 64 writer || :; }; } <"$1" || return
  is_number "$seen" && is_number "$life" && ((seen - now < life && now - seen < life)) && return
  stale+=("$1")
  return 1
} 2>/dev/null

remove_stale_tickets() { [[ -z $may_tidy || ${#stale[@]} == 0 ]] || rm -f "${stale[@]}" 2>/dev/null; }

# A blank line tells the guard that the host is busy with a long queue, and not silent.
show_progress() { ((++count % 50)) || echo; }

is_someone_ahead() {
  local call
  # Whoever passes a freeze also passes those who are waiting for it to end.
  [[ $ask_passing != everyone && -z $is_frozen ]] || return 1
  for call in "${waiters[@]}"; do
    [[ " $ask_call $ask_passing " == *" $call "* ]] || return 0
  done
  return 1
}

join_queue() {
  may_write "$run_dir" || return 0
  read_clock
  write_ticket "$run_dir/waiter.$ask_call" "$ask_ticket_ms"
  write_ticket "$run_dir/place.$ask_place" "$place_ms"
}

# Writes file $1, to count for $2 milliseconds.
write_ticket() {
  if ! is_plain_file "$1" || [[ ! -w $1 ]]; then
    open_directory "$run_dir" || return 0
    rm -f "$1"
  fi
  # Overwritten in place: a reader never finds it empty, and a poll starts no process.
  printf '%s %s %s\n%s\n' "$now" "$2" "$ask_ticket" "$ask_call" 1<>"$1"
} 2>/dev/null

leave_queue() { [[ -L $run_dir ]] || rm -f "$run_dir/waiter.$1" 2>/dev/null; }

# A holder who has got the lease starts at the back of the queue next time.
give_up_place() {
  [[ ! -f $run_dir/place.$ask_place ]] || rm -f "$run_dir/place.$ask_place" 2>/dev/null
}
