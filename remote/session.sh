# Takes this shell out of a systemd unit that may be stopped along with its connection.

# leave_session ID AS_ROOT INPUT: moves it to a scope of its own, where it needs one and can get one.
# Unlike a new service, that leaves it its account, its environment and its standard streams.
# Without root it can at best set `launcher`, which does the same for the command that follows it.
leave_session() {
  local cgroup polls scope=deploy-guard-task-$1.scope manager=org.freedesktop.systemd1
  is_in_mortal_unit || return 0
  local call="call $manager /org/freedesktop/systemd1 $manager.Manager StartTransientUnit"
  call+=" 'ssa(sv)a(sa(sv))' $scope fail 2 PIDs au 1 $$ CollectMode s inactive-or-failed 0"
  if ((EUID == 0)); then
    ask_systemd "busctl $call" ''
  else
    [[ -n $2 ]] && ask_systemd "$2busctl $call" "$3"
  fi || { use_own_manager && return; }
  for ((polls = 0; polls < 700; polls++)); do
    read_cgroup
    [[ $cgroup != */"$scope" ]] || break
    sleep 0.002
  done
}

# The account's own systemd is second best: it ends soon after the account's last login.
use_own_manager() {
  local scope=(systemd-run --user --scope --quiet)
  if [[ $cgroup == *.scope ]] && "${scope[@]}" "$BASH" -c : >/dev/null 2>&1; then
    launcher=("${scope[@]}")
  fi
}

ask_systemd() {
  if [[ $2 ]]; then run_with_password "${2%$'\n'}" "$1"; else "${SHELL:-sh}" -c "$1"; fi
} >/dev/null 2>&1

# True in a login session that logind cleans up after, and in the service that has let the login in.
is_in_mortal_unit() {
  local logind=org.freedesktop.login1
  [[ -d $root/run/systemd/system ]] && type -P busctl >/dev/null || return
  read_cgroup
  case ${cgroup##*/} in
    session-*.scope)
      [[ $(busctl get-property $logind /org/freedesktop/login1 $logind.Manager KillUserProcesses) == *true ]]
      ;;
    *) [[ $cgroup == *.service ]] ;;
  esac
} 2>/dev/null

read_cgroup() {
  local line
  cgroup=
  while IFS= read -r line; do
    case $line in 0::* | *:name=systemd:*) cgroup=$line ;; esac
  done <"$root/proc/$$/cgroup"
}
