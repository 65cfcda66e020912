# An earlier release changes the lease in /run and nothing else. If the host then reboots and wipes
# its root, no trace of that is left, and the copy would bring a released lease back. So while a
# host has a kept lease or a freeze, one sleeping bash resyncs as soon as the lease changes.

# Holds a token and the watcher's process id. A watcher that it does not name exits.
watcher_file=$run_dir/.watcher

is_watcher_needed() { [[ -n $is_frozen ]] || { [[ -n $kept_copy ]] && is_worth_keeping; }; }

start_watcher() {
  local token pid
  is_watcher_needed && may_write "$durable_dir" && may_write "$run_dir" || return 0
  read_first_line "$watcher_file"
  pid=${line#* }
  if is_number "$pid" && { kill -0 "$pid" || [[ -d /proc/$pid ]]; }; then return; fi
  open_directory "$run_dir" || return 0
  token=$now.$$$RANDOM
  rm -f "$watcher_file"
  write_file "$watcher_file" "$token $$" || return 0
  # In a process group of its own, so that it outlives the session.
  set -m
  watch_lease "$token" </dev/null >/dev/null 2>&1 &
  set +m
  # Overwritten in place, so that the watcher never finds it empty.
  echo "$token $!" 1<>"$watcher_file"
  disown "$!"
} 2>/dev/null

watch_lease() {
  local is_stopping='' ask_now='' owner='' pipe=$run_dir/.nap.$1
  set +m
  trap '' HUP
  # A shutdown gets one last look.
  trap 'is_stopping=1' TERM
  cd / && mkfifo "$pipe" && exec 3<>"$pipe" && rm -f "$pipe" || exit
  while [[ -z $is_stopping ]] && is_watcher_needed; do
    wait_for_change
    read_first_line "$watcher_file"
    [[ ${line%% *} == "$1" ]] || exit
    lock_and_resync
  done
  rm -f "$watcher_file"
  # A request may have counted on this watcher just as it was leaving.
  [[ -n $is_stopping ]] || { read_host && start_watcher; }
}

# Returns after a second at most. Reading a pipe that nobody writes to is a sleep with no process.
wait_for_change() {
  local naps=20 seconds=0.05
  ((BASH_VERSINFO[0] >= 4)) || naps=1 seconds=1
  while ((naps-- > 0)) && [[ -z $is_stopping ]]; do
    read -r -t "$seconds" -u 3 _
    read_content "$lease_dir/meta"
    [[ $content == "$stored_meta" ]] || return 0
  done
}
