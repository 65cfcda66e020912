# Makes deploy-rs take back only what it has changed. Needs no other file, and leaves the locale and
# the standard streams alone, since an activation inherits them.
#
# deploy-rs undoes an activation by `nix-env --rollback` and deleting the newest generation, whatever
# the profile had before and even if it never moved. So a needless `revoke` is skipped, and
# `activate-rs` gets a `nix-env` that goes back to the right generation and deletes only a new one.

running_system=/run/current-system switch=bin/switch-to-configuration

# run_activate_rs FOLDER CLOSURE PROGRAM ARGUMENT...: becomes PROGRAM, the `activate-rs` of CLOSURE,
# as the profile's user. FOLDER/deploy-guard-bin/nix-env must be a program that calls `run_nix_env`.
run_activate_rs() {
  local folder=$1 closure=$2 program=$3 step profile is_dry options record before newest moved_to
  read_activate_rs_options "${@:4}"
  [[ -n $profile && ($step == activate || $step == revoke) ]] || exec "$program" "${@:4}"
  # A revocation comes by another login, and learns from this file what the activation changed.
  record=${profile%/*}/.deploy-guard-moved.${profile##*/}
  { read -r moved_to before newest <"$record"; } 2>/dev/null

  if [[ $step == revoke ]]; then
    if [[ $moved_to != "$closure" || ! $profile -ef $closure ]]; then
      echo "deploy-guard: $profile stays as it is, since this deploy has nothing to undo there" >&2
      exit 0
    fi
    rm -f "$record"
  else
    [[ $moved_to != "$closure" ]] || rm -f "$record"
    [[ -z $is_dry ]] || exec "$program" "${@:4}"
    read_generations
    if [[ ! $profile -ef $closure ]]; then
      { rm -f "$record" && echo "$closure $before $newest" >"$record"; } 2>/dev/null
    fi
  fi

  # The folder is found through the working directory, which deploy-rs changes for the activation
  # script. So that script sees the real `nix-env`; home-manager's looks beside it for the rest of Nix.
  local here=/proc/self/cwd/
  [[ -d $here ]] || here=
  cd "$folder" || exec "$program" "${@:4}"
  local path=${here}deploy-guard-bin:$PATH
  export DEPLOY_GUARD_GENERATIONS="$before $newest"
  if [[ $step == activate ]] && is_waiting_for_boot; then activate_waiting_system; fi
  PATH=$path exec "$program" "${options[@]}"
}

# Whether `closure` is in the system profile already, while another system runs.
is_waiting_for_boot() {
  [[ $profile == */profiles/system && $profile -ef $closure && -x $running_system/$switch ]] &&
    ! is_same_system "$running_system" "$closure"
}

# Either may be deploy-rs's wrapper of a system.
is_same_system() { [[ $1/$switch -ef $2/$switch ]]; }

# deploy-rs undoes this by activating the profile, which is the system that has just failed. So if it
# has tried to go back, which `run_nix_env` signals, the system that ran is started again. Exits.
activate_waiting_system() {
  local ran status is_undone=''
  ran=$(cd -P "$running_system" && pwd)
  trap is_undone=1 USR1
  trap : HUP
  DEPLOY_GUARD_WAITER=$$ PATH=$path "$program" "${options[@]}"
  status=$?
  if [[ -n $is_undone && ! $running_system -ef $ran ]]; then
    trap '' PIPE
    "$ran/$switch" test
  fi
  exit $status
}

# Sets `step`, `profile` and `is_dry`, and `options` to the arguments with their paths made absolute.
read_activate_rs_options() {
  local argument previous='' user='' name=''
  step='' profile='' is_dry='' options=()
  for argument in "$@"; do
    case $previous in
      --log-dir | --temp-path | --profile-path) [[ $argument == /* ]] || argument=$PWD/$argument ;;
    esac
    case $previous:$argument in
      --profile-path:*) profile=$argument ;;
      --profile-user:*) user=$argument ;;
      --profile-name:*) name=$argument ;;
      *:--dry-activate) is_dry=1 ;;
      *:[!-/]*) step=${step:-$argument} ;;
    esac
    options+=("$argument") previous=$argument
  done
  [[ -z $user || -z $name ]] || find_profile_of "$user" "$name"
}

# Sets `profile` to where deploy-rs keeps profile $2 of user $1.
find_profile_of() {
  local profiles=${NIX_STATE_DIR:-/nix/var/nix}/profiles
  if [[ $1 == root && $2 == system ]]; then
    profile=$profiles/system
  elif [[ $1 == root || -e $profiles/per-user/$1 ]]; then
    profile=$profiles/per-user/$1/$2
  else
    profile=${XDG_STATE_HOME:-~/.local/state}/nix/profiles/$2
  fi
}

# Sets `before` to the generation that `profile` is on, or to `none`, and `newest` to its highest.
read_generations() {
  local link number current
  before=none newest=0 current=$(readlink "$profile")
  for link in "$profile"-*-link; do
    number=${link#"$profile"-}
    number=${number%-link}
    [[ $number == [1-9]* && $number != *[!0-9]* ]] || continue
    [[ ${link##*/} != "${current##*/}" ]] || before=$number
    ((number < newest)) || newest=$number
  done
}

# run_nix_env ARGUMENT...: stands in for `nix-env`, under `run_activate_rs`.
run_nix_env() {
  local before=${DEPLOY_GUARD_GENERATIONS% *} newest=${DEPLOY_GUARD_GENERATIONS#* }
  PATH=${PATH#*deploy-guard-bin:}
  if [[ $3 == --rollback && $before == none ]]; then
    echo "deploy-guard: $2 had no generation to go back to" >&2
    exit 1
  elif [[ $3 == --rollback ]]; then
    [[ -z ${DEPLOY_GUARD_WAITER-} ]] || kill -USR1 "$DEPLOY_GUARD_WAITER"
    exec nix-env "$1" "$2" --switch-generation "$before"
  elif [[ $3 == --delete-generations ]] && [ "$4" -le "$newest" ]; then
    echo "deploy-guard: generation $4 is not removed, since this deploy did not make it" >&2
    exit 0
  fi
  exec nix-env "$@"
}
