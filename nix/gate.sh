# What a gated profile's `activate-rs` runs first, with its own `arguments`. It changes nothing.
# Status 75 refuses the activation, and any other lets it pass.
# gate.nix puts the files that it needs from remote/, and show.sh, ahead of this one.
# shellcheck shell=bash disable=SC2154

PATH=$PATH:/run/current-system/sw/bin:/usr/bin:/bin

# Sets `step` and `closure`. Fails for a call that is never refused, such as a rollback.
read_arguments() {
  while [[ $1 == -* ]]; do
    [[ $1 != --log-dir ]] || shift
    shift
  done
  step=$1 closure=$2
  [[ ($step == activate || $step == wait) && $closure == /* && " $* " != *' --dry-activate '* ]]
}

# Sets `obstacle` to frozen or leased. Fails if the host is neither.
find_obstacle() {
  read_boot_id
  read_lease 3600
  read_freeze
  obstacle=
  if is_leased; then obstacle=leased; fi
  [[ -z $is_frozen ]] || obstacle=frozen
  [[ -n $obstacle ]]
}

# A later release may announce its deploys in ways that this closure has never heard of.
is_understood() {
  [[ -z $is_frozen || $freeze_id != unreadable ]] || return
  ! is_leased || { [[ $state == held && $lease_version == 1 ]] && ! needs_later_release; }
}

has_pass() {
  local dir file
  for dir in "${pass_dirs[@]}"; do
    for file in "$dir"/deploy-guard-pass.*; do
      [[ $dir == "$run_dir" ]] || is_deployers_own "$file" || continue
      if ! read_pass "$file" || is_pass_stale "$file"; then continue; fi
      [[ $pass_version == 1 ]] || return 0
      is_pass_in_scope || continue
      [[ " $pass_closures " != *" $closure "* && " $pass_closures " != *' any '* ]] || return 0
    done
  done
  return 1
}

# A pass that was written under a lease ends with it, and then opens no freeze either.
is_pass_in_scope() {
  case $pass_scope in
    any) ;;
    none) ! is_leased ;;
    *) is_leased && [[ $pass_scope == "${lease_call:-$lease_id}" ]] ;;
  esac
}

# Whether file $1 belongs to root or to the account behind this activation, before or after sudo.
is_deployers_own() {
  local listing
  is_plain_file "$1" || return
  # shellcheck disable=SC2207 # only the number of links and the numeric owner are used
  listing=($(ls -ldn "$1"))
  [[ ${listing[1]} == 1 ]] &&
    [[ " 0 $EUID $SUDO_UID ${DOAS_USER:+$(id -u "$DOAS_USER")} " == *" ${listing[2]} "* ]]
} 2>/dev/null

# Whether the call came with claim $1, from a guard that was killed or could not reach this host.
claims() {
  local argument
  for argument in "${arguments[@]}"; do
    [[ -n $1 && $argument == --deploy-guard-claims=* && ,${argument#*=}, == *,"$1",* ]] && return 0
  done
  return 1
}

has_claim() {
  local flag
  ! is_leased || [[ -z $lease_pulse ]] || ! claims "$lease_call" || return 0
  [[ -z $is_frozen ]] || claims ignore-freeze || return
  for flag in no-lock force-lock; do
    if is_leased && claims $flag; then
      [[ $step == wait ]] || show_lease "warning: --$flag passes this lease"
      return 0
    fi
  done
  ! is_leased || { [[ -z $lease_pulse ]] && claims "$lease_id"; }
}

is_activation_running() {
  # BusyBox has no -ww, and BSD cuts lines short without it.
  { ps -A -ww -o args= || ps -A -o args=; } | grep -F " activate $closure " | grep -q '/activate '
} 2>/dev/null

refuse_activation() {
  [[ -z $is_frozen ]] || show_freeze 'DEPLOY REFUSED: this host is frozen'
  ! is_leased || show_lease 'DEPLOY REFUSED: this host is leased'
  echo
  echo '  Nothing was changed on this host, whatever deploy-rs says next.'
  if [[ -n $is_frozen ]]; then
    echo '  Wait for the thaw. For a fix that cannot wait, in place of deploy, run:'
    echo '    deploy-guard --ignore-freeze ARGUMENTS'
  else
    echo '  Go through the guard, even if the lease is yours. In place of deploy, run:'
    echo '    deploy-guard --lock-wait ARGUMENTS'
  fi
}

# deploy-rs starts `wait` beside the activation, and would leave it there for minutes. It stops at
# the first of the two to fail, so the activation gets time to explain itself. And if the host was
# taken only after the activation began, refusing `wait` would roll it back under the new holder.
refuse_wait() {
  local by=$lease_holder
  [[ -z $is_frozen ]] || by=$freeze_holder
  sleep 1
  ! is_activation_running || exit 0
  echo "deploy-guard: this host is $obstacle by '$(printable "$by")', and nothing was changed"
}

# After a boot the host's clock may be wrong, and only a guard has another to check it against.
mention_doubtful_end() {
  [[ $step == activate && $freeze_ttl != never && $freeze_boot != "$boot" ]] || return 0
  is_freeze_surely_over ||
    echo "deploy-guard: warning: the freeze by '$(printable "$freeze_holder")' is over only if" \
      "this host's clock is right ($(date)); going on"
}

read_arguments "${arguments[@]}" || exit 0
if ! find_obstacle; then
  mention_doubtful_end
  exit 0
fi
if ! is_understood; then
  [[ $step == wait ]] ||
    echo "deploy-guard: warning: this host seems $obstacle, but the gate cannot be sure; going on"
  exit 0
fi
if has_pass || has_claim; then exit 0; fi
if [[ $step == wait ]]; then refuse_wait; else refuse_activation; fi
# deploy-rs exits on a failure without flushing the output that it forwards.
sleep 0.3
exit 75
