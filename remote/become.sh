# Turns into root where this account cannot write and root needs no password. Bash reads a piped
# script a line at a time, so the new bash carries on with the rest of the same stdin.

# Reads one line: `#`, then the words of a command such as `sudo -u`, each behind a tab.
become_root() {
  local words never_ask
  IFS=$'\t' read -r -a words || exit 1
  if ((EUID == 0)) || { may_write "$run_dir" && may_write "$state_dir"; }; then return; fi

  case ${words[1]##*/} in
    sudo | sudo-rs | doas) never_ask=-n ;;
    run0) never_ask=--no-ask-password ;;
  esac
  try_root "${words[1]}" ${never_ask:+"$never_ask"} "${words[@]:2}"
  # -n also refuses to ask a forwarded agent. With no terminal, a password still cannot be asked,
  # except by -S, which would take our script for one.
  if [[ $SSH_CONNECTION && $SSH_AUTH_SOCK && $never_ask == -n && ${words[*]} != *' -S'* ]]; then
    try_root "${words[@]:1}"
  fi
}

# There is no way back from exec, so it is rehearsed: a wrapper may succeed and pass nothing on.
try_root() {
  # shellcheck disable=SC2016 # for the other bash
  sudo_error=$(echo 'echo "uid $EUID."' | "$@" root bash -s 2>&1)
  [[ $sudo_error != *'uid 0.'* ]] || exec "$@" root bash -s
  sudo_error=${sudo_error:-"$1 failed"}
}
