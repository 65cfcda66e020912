# Who is waiting. Each waiter keeps a file fresh; the guards work out the order.

# Sets `queue` (JSON) and `waiters` (their calls), and removes stale files.
read_queue() {
  local file line call seen life ticket
  queue='' waiters=''
  for file in "$run_dir"/waiter.*; do
    call=${file##*/waiter.}
    if [[ -L $run_dir || $call == *[!0-9a-z]* ]] || ! read_first_line "$file"; then continue; fi
    seen=${line%% *} line=${line#* }
    life=${line%% *} ticket=${line#* }
    if is_number "$seen" && is_number "$life" && is_text "$ticket" &&
      ((seen - now < life && now - seen < life)); then
      queue+=${queue:+,}'{"call":"'$call'","ticket":"'$ticket'"}'
      waiters+=" $call"
    elif [[ -n $may_tidy ]]; then
      rm -f "$file" 2>/dev/null
    fi
  done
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
  local file=$run_dir/waiter.$ask_call
  may_write "$run_dir" || return 0
  if ! is_plain_file "$file" || [[ ! -w $file ]]; then
    open_directory "$run_dir" || return 0
    rm -f "$file"
  fi
  read_clock
  # Overwritten in place: a reader never finds it empty, and a poll starts no process.
  printf '%s %s %s\n' "$now" "$ask_ticket_ms" "$ask_ticket" 1<>"$file"
} 2>/dev/null

leave_queue() { [[ -L $run_dir ]] || rm -f "$run_dir/waiter.$ask_call" 2>/dev/null; }
