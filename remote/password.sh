# Gives sudo its password, through pipes only. Follows become.sh.

# run_with_password PASSWORD COMMAND: runs shell text COMMAND, whose sudo gets the password once it
# has asked for it. A sudo that needs none would leave it on stdin, for the activation to read.
run_with_password() {
  local fifo=${TMPDIR:-/tmp}/deploy-guard-sudo.$$.$RANDOM$RANDOM prompt=deploy-guard-asks: quiet command=$2
  for quiet in " -p '' " ' -p "" '; do command=${command/"$quiet"/ -p $prompt }; done
  mkfifo -m 600 "$fifo" || return
  {
    # shellcheck disable=SC2016,SC2094 # the first line on stderr is the command's process id
    SUDO_PROMPT=$prompt "$BASH" --norc -c 'echo $$ >&2 && exec "$@"' bash "$login_shell" -c "$command" \
      < <(answer_sudo "$1" <"$fifo" 2>&3 3>&-) 2>"$fifo" 3>&-
  } 3>&2 2>/dev/null
}

# Passes the stderr of `command` on, and is its stdin until sudo is through.
answer_sudo() {
  local LC_ALL=C secret=$1 pid char status line='' began is_sent='' turn='' silences=0 unread=4096
  trap '' PIPE
  read -r pid
  rm -f "$fifo"
  while ((silences < 30 && unread-- > 0)); do
    began=$SECONDS char=''
    IFS= read -r -d '' -n 1 -t 1 char
    status=$?
    # A `read` can time out and have its character too.
    if [[ $status == 0 || -n $char ]]; then
      line+=$char
      case $is_sent:$line in
        # Only activate-rs prints this, so sudo is through.
        *'[activate] ['*) break ;;
        1:*'Sorry, try again'* | 1:*'Authentication failed, try again'* | 1:*"$prompt")
          ! has_activation_started || break
          stop_sudo 'sudo refused the password'
          ;;
        :*"$prompt") line='' && { send_password || break; } ;;
        :*[Pp]assword*': ') send_password || break ;;
        # sudo-rs puts words of its own around the prompt.
        '1:] '*': ') line='' ;;
        *$'\n') printf %s "$line" >&2 && line='' ;;
      esac
    else
      # Bash 3 has one status for a timeout and for the end.
      ((status > 128 || (BASH_VERSINFO[0] < 4 && SECONDS > began))) || break
      ! has_activation_started || break
      # A wrapper, or a prompt of the user's own, may ask without a word.
      if ((++silences == 2)) && [[ -z $is_sent && $command != *"$prompt"* ]]; then send_password || break; fi
    fi
  done
  end_turn
  printf %s "$line" >&2
  exec cat >&2
}

# Fails if what asks is no longer sudo.
send_password() {
  ! has_activation_started || return
  wait_for_turn
  ! is_last_try 1 || stop_sudo 'one more wrong sudo password would lock the account'
  # A refusal comes within that many bytes.
  is_sent=1 unread=512
  printf '%s\n' "$secret" 2>/dev/null || true
}

# After a wrong password sudo asks again, and PAM would count a closed stdin as a second failure.
stop_sudo() {
  local self member members=("$pid") _
  echo "deploy-guard: $1" >&2
  # This process is one of the family, and has to outlive sudo. Bash 3.2 has no BASHPID.
  # shellcheck disable=SC2016 # for the other bash
  self=${BASHPID:-$(exec "$BASH" --norc -c 'echo $PPID')}
  while read -r member _; do [[ $member == "$self" ]] || members+=("$member"); done < <(list_family)
  kill -9 "${members[@]}" 2>/dev/null
  end_turn
  exit
}

has_activation_started() { [[ $(list_family) =~ activate|switch-to-conf ]]; }

# Prints the id and the name of process `pid` and of each below it.
list_family() {
  local all member parent name family=' ' known=''
  all=$(list_processes)
  while [[ $family != "$known" ]]; do
    known=$family
    while read -r member parent name; do
      [[ ($member == "$pid" || $family == *" $parent "*) && $family != *" $member "* ]] || continue
      family+="$member "
      echo "$member ${name##*/}"
    done < <(printf '%s\n' "$all")
  done
}

# Prints the id, the parent's id and the name of each. A small Linux may have no ps.
list_processes() {
  ps -A -o pid= -o ppid= -o comm= ||
    cat /proc/[0-9]*/stat | sed -nE 's/^([0-9]+) \((.*)\) . ([0-9]+) .*/\1 \3 \2/p'
} 2>/dev/null

# Whether $1 more failed logins would lock this account. The first is always worth the try.
is_last_try() {
  local pam tally failures most=3 deny='[[:space:]]deny[[:space:]]*=[[:space:]]*([1-9][0-9]{0,8})'
  count_failed_logins || return
  if [[ $pam =~ $deny ]]; then most=${BASH_REMATCH[1]}; fi
  ((failures + $1 > 1 && failures + $1 >= most))
}

# deploy-rs calls sudo twice at once. Where two failures are too many, one has to see the other's.
wait_for_turn() {
  local polls
  is_last_try 2 || return 0
  turn=/tmp/deploy-guard-sudo.$EUID
  for ((polls = 0; polls < 50; polls++)); do
    mkdir "$turn" 2>/dev/null && return
    sleep 0.1
  done
}

end_turn() { [[ -z $turn ]] || rmdir "$turn" 2>/dev/null; }

# offer_password PASSWORD COMMAND [PROOF]: runs shell text COMMAND, which must be harmless and print
# PROOF. Sets `verdict` to accepted, not-allowed (the password was right), refused, last-try (it was
# not tried) or unusable.
offer_password() {
  local output status
  output=$(run_with_password "$1" "$2" 2>&1)
  status=$?
  sudo_error=${output##*$'\n'}
  sudo_error=${sudo_error#'deploy-guard: '}
  case $output in
    *'sudo refused the password'* | *'incorrect password'* | *'sudo-rs: PAM error'*)
      verdict=refused sudo_error='sudo refused the password'
      ;;
    *'would lock the account'*) verdict='last-try' ;;
    *'not allowed to'* | *'not in the sudoers'* | *"can't do that"*) verdict=not-allowed ;;
    *) if [[ $status == 0 && $output == *"${3-}"* ]]; then verdict=accepted; else verdict=unusable; fi ;;
  esac
  sudo_error=${sudo_error:-'sudo did not answer'}
}

# offer_to_shell PASSWORD PREFIX: a wrapper or `sudo -i` may garble the prefix, and still end with 0.
offer_to_shell() { offer_password "$1" "$2 printf %s-%s shell ran" shell-ran; }

# Runs the script that follows a NUL on stdin. Where PAM lets sudo in by other means, the password
# is still in front of that. It takes no variable, which `sudo -i` would expand.
bash_after_nul="bash -c 'read -r -d \"\" && exec bash -s'"

# For a stdin that goes on after password $1: sudo-rs reads up to 8 kB past that, so spaces follow.
print_padded_password() { printf '%s\n%8200s\n' "$1" ''; }

# As `try_root`.
try_root_with_password() {
  local verdict
  offer_password "$sudo_secret" "$sudo_reading root bash -c :"
  [[ $verdict != accepted ]] || exec_with_password "root $bash_after_nul" '\0'
}

# As `try_gate`.
try_gate_with_password() {
  offer_password "$sudo_secret" "$sudo_reading ${gate% *} --help"
  [[ $verdict != accepted ]] || exec_with_password "$gate" ''
}

# Becomes sudo with arguments $1. Its stdin has the password, $2, and then the rest of ours.
exec_with_password() {
  exec "$login_shell" -c "$sudo_reading $1" < <(print_padded_password "$sudo_secret" && printf %b "$2" && exec cat 2>&-)
}

# find_need USER PROGRAM NEVER_ASKING AS_WRITTEN SETTING: whether sudo wants a password to become USER.
find_need() {
  local user=$1 way need=password free_commands activate_rs=/nix/store/any-closure/activate-rs
  sudo_error=
  if try_sudo runs_shell "${@:2}"; then
    need=nothing
  elif [[ $3 ]] && ! wants_password; then
    need=other
  elif [[ $3 ]] && try_sudo list_free_commands sudo 'sudo -n' never '' && is_free "$activate_rs"; then
    need=password-for-confirmation
    if is_free "$(type -P rm)"; then need=password-for-helper; fi
  fi
  result='"'$need'"'
}

# Of a sudo that was told not to ask. sudo-rs 0.2.5 passes on whatever PAM made of that.
wants_password() {
  [[ $sudo_error == *required* || $sudo_error == *'was not asked'* || $sudo_error == *'sudo-rs: PAM error'* ]]
}

runs_shell() { sudo_error=$("$login_shell" -c "$1 $user bash -c :" 2>&1); }

# Sets `free_commands` to those that may run as `user` with no password, one on each line.
list_free_commands() {
  local rule rules
  free_commands=
  rules=$(COLUMNS=10000 $1 -l 2>/dev/null) || return
  while IFS= read -r rule; do
    [[ $rule == *NOPASSWD:* && (${rule%%[:)]*} == *"$user"* || ${rule%%[:)]*} == *ALL*) ]] || continue
    rule=${rule#*NOPASSWD:}
    rule=${rule%%' PASSWD:'*}
    free_commands+=${rule//,/$'\n'}$'\n'
  done < <(printf '%s\n' "$rules")
}

# Whether one of them is program $1, wherever that is installed.
is_free() {
  local program _
  while read -r program _; do
    # shellcheck disable=SC2053 # a rule is a pattern
    if [[ $1 == $program || ${program%$} == */"${1##*/}" ]]; then return 0; fi
  done < <(printf %s "$free_commands")
  return 1
}

# check_password OFFER PASSWORD COMMAND: OFFER is `offer_password` or `offer_to_shell`.
check_password() {
  local verdict
  "$@"
  # shellcheck disable=SC2034 # src/helper/one_off.rs prints it
  result='"'$verdict'"'
}
