# One call of `activate-rs` on a profile where one generation back is not where the host is: it was
# set back by hand, its system does not run, or a trial holds that back. This is the command of a task,
# so a failure ends in the right place even if nobody is left to see to it.
#
# It runs as the account that logged in, with sudo's password on stdin, and needs revocation.sh and password.sh.

# src/checkpoint/way_back.rs sets and explains these.
profile='' profile_word='' had='' ran='' kept_default='' trial_code='' to_owner='' without_stdin=''
closure='' has_auto_rollback='' as_deploy_rs='' claim_option=''

# activate_with_way_back COMMAND: deploy-rs's rollback finds what runs in the generation below.
activate_with_way_back() {
  local status spare_generation=''
  read_password
  # An earlier activation of this call has moved it, and this one goes back to that.
  [[ ! -e $profile || $profile -ef $had ]] || { run_line "$1"; return; }
  find_shell
  # Only NixOS can start a system and leave the profile alone.
  [[ -x $ran/$switch ]] || ran=
  if [[ $ran ]] && ! is_same_system "$ran" "$had"; then
    put_running_system_below
  elif [[ ! $closure -ef $had ]]; then
    set_profile "$had"
  fi
  run_line "$1"
  status=$?
  if ((status != 0)) && is_to_go_back; then restore_system; fi
  if [[ $spare_generation && ! $profile -ef $profile-$spare_generation-link ]]; then
    as_owner "nix-env --profile $profile_word --delete-generations $spare_generation" 2>/dev/null
  fi
  return $status
}

# revoke_system COMMAND: takes the place of deploy-rs's revocation.
revoke_system() {
  read_password
  [[ -x $ran/$switch ]] || { run_line "$1"; return; }
  find_shell
  [[ ! $profile -ef $closure ]] || restore_system
}

# For a guard that has put the rest back itself.
hold_back_again() { read_password && hold_back; }

# Sets `spare_generation` if it makes one.
put_running_system_below() {
  local before newest highest stand_in
  read_generations
  highest=$newest
  # As after one `--boot`.
  if [[ $closure -ef $had && $before == "$newest" ]] && is_same_system "$profile-$((newest - 1))-link" "$ran"; then
    return
  fi
  stand_in=$(deployed_as "$ran")
  # The activation has to make a generation of its own.
  [[ $stand_in && ! $stand_in -ef $closure ]] || stand_in=$ran
  set_profile "$stand_in"
  read_generations
  if [[ $has_shell ]] && ((newest > highest)); then spare_generation=$newest; fi
}

# After a failure. A closure that was in the profile already is there whether or not it was undone.
is_to_go_back() {
  [[ $ran && ! $profile -ef $closure ]] && return
  [[ $ran && $closure -ef $had ]] && [[ $has_auto_rollback || $running_system -ef $ran ]]
}

# Gives the host back what ran, what its system profile had, and what it was to boot.
restore_system() {
  local has_started=1
  if [[ ! $running_system -ef $ran ]]; then
    echo 'deploy-guard: starting again the system that ran before' >&2
    start_system "$ran" || has_started=''
  fi
  restore_next_boot && [[ $has_started ]]
}

start_system() {
  if [[ $has_shell ]]; then as_owner "$1/$switch test"; else call_activate_rs "$(deployed_as "$1")"; fi
}

restore_next_boot() {
  if [[ ! $has_shell && $kept_default ]]; then
    # `activate-rs` cannot put a system in the profile without making it the default.
    call_activate_rs "$(deployed_as "$kept_default")" --boot
  elif [[ ! $has_shell ]]; then
    call_activate_rs "$had" --boot
  elif [[ $kept_default ]]; then
    set_profile "$had" && as_owner "$had/$switch boot"
    hold_back && [[ $profile -ef $had ]]
  else
    set_profile "$had" && as_owner "$had/$switch boot"
  fi
}

# Every switch rewrites the boot loader's default, and so ends the trial.
hold_back() {
  (
    eval "$trial_code"
    hold_as_root "$to_owner" "${password_line%$'\n'}" "$kept_default" && [[ $result == '{"Ok"'* ]]
  ) || as_owner "$kept_default/$switch boot"
}

set_profile() {
  if [[ $has_shell ]]; then as_owner "nix-env --profile $profile_word --set $1"; else call_activate_rs "$1" --boot; fi
}

# call_activate_rs CLOSURE FLAG...: for an account whose sudo allows nothing else.
call_activate_rs() {
  local flags="--profile-path $profile_word --temp-path /tmp --confirm-timeout 30 ${*:2}"
  [[ $1 && -x $1/activate-rs ]] || return
  if grep -qsF -e --deploy-guard-claims= "$1/activate-rs"; then flags+=$claim_option; fi
  run_line "$as_deploy_rs$1/activate-rs activate $1 $flags"
}

# Prints a closure that deploy-rs can activate, of a generation that holds system $1.
deployed_as() {
  local link
  for link in "$profile"-*-link; do
    if [[ -x $link/activate-rs ]] && is_same_system "$link" "$1"; then
      readlink "$link"
      return
    fi
  done
}

read_password() { IFS= read -r -d '' password_line || :; }

# Sets `has_shell` if sudo allows one, as the profile's owner.
find_shell() { if as_owner true >/dev/null 2>&1; then has_shell=1; else has_shell=''; fi; }

as_owner() { run_line "$to_owner$without_stdin$1"; }

run_line() {
  if [[ $password_line ]]; then run_with_password "${password_line%$'\n'}" "$1"; else "${SHELL:-sh}" -c "$1"; fi
}
