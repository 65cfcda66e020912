# Tasks: commands that start only under their lease, go on if the connection drops, and leave their
# output and statuses to be fetched. They run as the account that logged in, as deploy-rs's do.
#
# A task's folder has `N.log` and `N.out` for command N. All else is told by the names of empty files,
# which a full disk still takes: `starter.BOOT.PID`, `runner.BOOT.PID` and `status.N.STATUS`.

kept_tasks=10
has_runner=
# A switch may fill /tmp or mount another over it, and logind empties a user's folders in memory.
task_homes=("${run_dir%/*}" "$root/var/tmp" "$root/tmp" "$root$HOME")

# start_task ID NAME RUNS BOOT AS_ROOT INPUT STREAMS COMMAND...: starts the task unless it has been
# started, and follows it. src/task/remote.rs explains the arguments.
start_task() {
  local id=$1 folder number launcher=()
  read_boot_id
  if ! find_task "$id"; then
    result='{"is":"vanished"}'
    [[ -z $4 || $4 == "$boot" ]] || return 0
    if ! make_task_folder "$id"; then
      to_text "$error"
      result='{"is":"no-folder","error":"'$text'"}'
      find_task "$id" || return 0
    else
      : >"$folder/starter.$boot.$$"
      for ((number = 1; number <= $# - 7; number++)); do
        : >"$folder/$number.log"
        : >"$folder/$number.out"
      done
      leave_session "$id" "$5" "$6"
      if is_under_lease "$3"; then launch_runner "$2" "${@:6}"; else : >"$folder/not-leased"; fi
      remove_old_tasks
    fi
  fi
  follow_task "$id" $(($# - 7))
}

# Sets `folder` to that of task $1.
find_task() {
  local home
  for home in "${task_homes[@]}"; do
    folder=$home/deploy-guard-tasks.$EUID/$1
    if is_own_folder "${folder%/*}" && [[ -d $folder ]]; then return 0; fi
  done
  return 1
}

is_own_folder() { [[ -d $1 && ! -L $1 && -O $1 ]]; }

# Makes `folder`, where there is room for output if there is anywhere. Of two that try, one fails.
make_task_folder() {
  local filler home parent
  error='this account can write none of '${task_homes[*]}
  for filler in x ''; do
    for home in "${task_homes[@]}"; do
      parent=$home/deploy-guard-tasks.$EUID
      [[ -e $parent || ! -w $home ]] || attempt mkdir -m 700 "$parent"
      is_own_folder "$parent" || continue
      { printf %s "$filler" >"$parent/.room"; } 2>/dev/null || continue
      folder=$parent/$1
      if attempt mkdir "$folder"; then return 0; fi
      [[ ! -d $folder ]] || return 1
    done
  done
  return 1
}

# Whether the lease belongs to a run, still under way, of one of the calls in $1.
is_under_lease() {
  [[ -n $1 ]] || return 0
  # An account that may not read the lease cannot tell.
  [[ ! -d $run_dir || -x $run_dir ]] && [[ ! -d $lease_dir || -r $lease_dir/meta ]] || return 0
  read_lease 3600
  [[ $state == held && -n $lease_pulse && " $1 " == *" $lease_call "* ]]
}

# launch_runner NAME INPUT STREAMS COMMAND...: INPUT may be a password, so it goes through pipes only.
launch_runner() {
  # It prints nothing. The end of this pipe tells of its end, which spares the follower a fast poll.
  exec 6< <(
    exec 2>/dev/null
    # A process group of its own keeps the signals for this session from it.
    set -m
    become_runner "$@" &
    : >"$folder/runner.$boot.$!"
  )
  has_runner=1
}

become_runner() {
  # shellcheck disable=SC2016 # for the new bash
  local script runner=(-a "$1" "$BASH" --norc -c 'run_commands "$@"' "$1" "$folder" "${@:3}")
  trap '' HUP
  if [[ -n $login_locale ]]; then LC_ALL=$login_locale; else unset LC_ALL; fi
  if ((${#launcher[@]} > 0)); then
    # Not as arguments, in which systemd-run would expand variables.
    printf -v script '%q ' "${runner[@]}"
    script=$(declare -f run_commands)$'\nexport -f run_commands; exec '$script
    exec "${launcher[@]}" "$BASH" --norc -s < <(printf '%s\n%s' "$script" "$2")
  fi
  export -f run_commands
  [[ -z $2 ]] || exec < <(printf %s "$2")
  exec "${runner[@]}"
}

# run_commands FOLDER STREAMS COMMAND...: runs them in turn, whether or not one fails.
run_commands() {
  local input command status polls log out number=0
  # Every shell reads such a line alike, and the login shell's own files have run already.
  local plain="^(/|sh -c )([A-Za-z0-9_/.+ -]|'[^'\\]*')*\$"
  export -fn run_commands
  IFS= read -r -d '' input
  for command in "${@:3}"; do
    number=$((number + 1))
    # tee goes on reading when the disk is full, where a command that writes there itself would die.
    exec 4> >(exec tee -a "$1/$number.log" >/dev/null)
    log=$! out=$!
    if [[ $2 == apart ]]; then
      exec 5> >(exec tee -a "$1/$number.out" >/dev/null 4>&-)
      out=$!
    else
      exec 5>&4
    fi
    if [[ -z $input && $command =~ $plain ]]; then
      (eval "exec $command") >&5 2>&4 4>&- 5>&-
    else
      printf %s "$input" | "${SHELL:-sh}" -c "$command" >&5 2>&4 4>&- 5>&-
    fi
    status=$?
    exec 4>&- 5>&-
    # The output is whole once tee has ended, which a daemon that was left behind can prevent.
    for ((polls = 0; polls < 400; polls++)); do
      kill -0 "$log" || kill -0 "$out" || break
      sleep 0.001 || break
    done
    : >"$1/status.$number.$status"
  done
}

# Names sort by age.
remove_old_tasks() {
  local all=("${folder%/*}"/*) old=() index
  for ((index = 0; index < ${#all[@]} - kept_tasks; index++)); do
    [[ ${all[index]} == "$folder" ]] || is_task_running "${all[index]}" || old+=("${all[index]}")
  done
  ((${#old[@]} == 0)) || rm -rf "${old[@]}"
} 2>/dev/null

is_task_running() {
  local marks=("$1/runner.$boot".*)
  [[ -e ${marks[0]} ]] || marks=("$1/starter.$boot".*)
  [[ -e ${marks[0]} && ! -e $1/not-leased ]] && kill -0 "${marks[0]##*.}" 2>/dev/null
}

# follow_task ID COUNT: prints the output of its COUNT commands from the start, until they have ended.
follow_task() {
  local folder number status statuses=''
  result='{"is":"vanished"}'
  read_boot_id
  find_task "$1" || return 0
  for ((number = 1; number <= $2; number++)); do
    follow_command "$number" 4<"$folder/$number.log" 5<"$folder/$number.out" || break
    statuses+=${statuses:+,}$status
  done
  if ((number > $2)); then
    to_text "$folder"
    result='{"is":"ended","statuses":['$statuses'],"folder":"'$text'"}'
  elif [[ -e $folder/not-leased ]]; then
    # shellcheck disable=SC2034 # src/helper/one_off.rs prints it
    result='{"is":"not-leased"}'
  fi
}

# Sets `status` to that of command $1. Fails if the task has ended and left none.
follow_command() {
  local is_running marks
  while :; do
    # In this order, so that nothing can be written after the last look.
    if is_task_running "$folder"; then is_running=1; else is_running=''; fi
    marks=("$folder/status.$1".*)
    print_new_output "$1 out" <&5
    print_new_output "$1 err" <&4
    status=${marks[0]##*.}
    if is_number "$status"; then return 0; fi
    [[ -n $is_running ]] || return 1
    # This also ends a follower whose connection has gone.
    printf '\ntask-alive\n' || exit
    await_news
  done
}

# Returns after a moment, or as soon as the runner that this shell has started ends.
await_news() {
  if [[ -n $has_runner ]]; then
    read -r -t 0.2 _ <&6
    # Bash 3.2 knows no such timeout, and so goes on to sleep.
    (($? > 128)) || has_runner=
  else
    sleep 0.05 || sleep 1
  fi
} 2>/dev/null

# src/task/transcript.rs reads these lines.
print_new_output() {
  local line
  while IFS= read -r line; do printf '\ntask-line %s %s\n' "$1" "$line"; done
  [[ -z $line ]] || printf '\ntask-part %s %s\n' "$1" "$line"
}
