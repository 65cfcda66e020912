# Who is waiting. Each waiter keeps a file fresh; the guards work out the order.
#
# A second file, `place.KEY`, saves the ticket for its holder's next call, and blocks nobody.
# See src/lease/saved_ticket.rs.

place_ms=120000

# Sets `queue` and `places` (JSON) and `waiters` (their calls), and removes stale files.
read_queue() {
  local file ticket
  queue='' places='' waiters=''
  for file in "$run_dir"/waiter.*; do
    read_ticket "$file" || continue
    queue+=${queue:+,}'{"call":"'${file##*.}'","ticket":"'$ticket'"}'
    waiters+=" ${file##*.}"
  done
  for file in "$run_dir"/place.*; do
    if read_ticket "$file"; then places+=${places:+,}'"'$ticket'"'; fi
  done
}

# Sets `ticket` from file $1. Fails unless it is sound and fresh.
read_ticket() {
  local line seen life name=${1##*/}
  [[ ! -L $run_dir && ${name#*.} != *[!0-9a-z]* ]] && read_first_line "$1" || return
  seen=${line%% *} line=${line#* }
  life=${line%% *} ticket=${line#* }
  is_number "$seen" && is_number "$life" && is_text "$ticket" &&
    ((seen - now < life && now - seen < life)) && return
  [[ -z $may_tidy ]] || rm -f "$1" 2>/dev/null
  return 1
}

is_someone_ahead() {
  local call
  # Whoever passes a freeze also passes those who are waiting for it to end.
  [[ $ask_passing != everyone && -z $is_frozen ]] || return 1
  for call in $waiters; do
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
  printf '%s %s %s\n' "$now" "$2" "$ask_ticket" 1<>"$1"
} 2>/dev/null

leave_queue() { [[ -L $run_dir ]] || rm -f "$run_dir/waiter.$1" 2>/dev/null; }

# A holder who has got the lease starts at the back of the queue next time.
give_up_place() {
  [[ ! -f $run_dir/place.$ask_place ]] || rm -f "$run_dir/place.$ask_place" 2>/dev/null
}
