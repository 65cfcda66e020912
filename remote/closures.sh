# What a rollback needs to know of the store. Nothing here changes it.

# Sets `result`. A query is the name of one of these functions, and then its arguments.
answer_query() {
  local word path words=()
  for word in "${ask_query[@]}"; do to_path "$word" && words+=("$path"); done
  case ${words[0]} in
    list_history | describe_closures | list_programs) "${words[@]}" </dev/null ;;
  esac
  cd / || return
}

# list_history LEASE_ID PROFILE...: the lease's origin, and each profile's generations.
list_history() {
  local link path origin='' profiles=''
  for link in {"$durable_dir","$run_dir/lease"}/"deploy-guard.$1".%*; do
    [[ -n $1 && (-e $link || -L $link) ]] || continue
    path=${link##*/deploy-guard."$1".}
    to_text "${path//\%//}" && origin+=${origin:+,}'"'$text'":'
    to_text "$(readlink "$link")" && origin+='"'$text'"'
  done
  for path in "${@:2}"; do list_generations "$path"; done
  result='{"origin":{'$origin'},"profiles":{'$profiles'}}'
}

list_generations() {
  local link number list='' current='' time wrapped generations=() numbers=() times='' index=0
  for link in "$1"-*-link; do
    number=${link#"$1"-}
    number=${number%-link}
    if ! is_number "$number" || ! cd -P "$link" 2>/dev/null; then continue; fi
    wrapped=
    # Each deploy makes two generations there: deploy-rs's, and then home-manager's own.
    [[ $1 != */home-manager || -e $1/activate-rs ]] || find_wrapped
    to_text "${wrapped:-$PWD}" && list+=${list:+,}'"'$number'":"'$text'"'
    generations+=("$link") numbers+=("$number")
  done
  while read -r time; do
    if is_number "$time"; then times+=${times:+,}'"'${numbers[index]}'":'$time; fi
    index=$((index + 1))
  done <<<"$(print_times "${generations[@]}")"
  current=$(readlink "$1")
  current=${current%-link}
  is_number "${current##*-}" || current=0
  time=$(print_times "$1")
  is_number "$time" || time=0
  to_text "$1"
  profiles+=${profiles:+,}'"'$text'":{"current":'${current##*-}',"changed":'$time
  profiles+=',"targets":{'$list'},"times":{'$times'}}'
}

# Prints when each link was made, one a line, or nothing.
print_times() {
  local times
  times=$(stat -c %Y "$@") || times=$(stat -f %m "$@") || return 0
  printf '%s\n' "$times"
} 2>/dev/null

# Sets `wrapped` to the closure whose `activate` deploy-rs's wrapper in the current folder links to.
find_wrapped() {
  [[ -L activate && -e activate-rs ]] && wrapped=$(readlink activate) || return 0
  wrapped=${wrapped%/activate}
}

# describe_closures PATH...: how each is activated. One that is gone from the store is left out.
describe_closures() {
  local path program programs system wrapped list=''
  for path; do
    cd -P "$path" 2>/dev/null || continue
    programs='' system='' wrapped=''
    find_wrapped
    for program in activate activate-rs deploy-rs-activate bin/switch-to-configuration; do
      [[ ! -f $program || ! -x $program ]] || programs+=${programs:+,}'"'$program'"'
    done
    if [[ -f bin/switch-to-configuration || -f darwin-version.json ]]; then unwrap_system; fi
    to_text "$path" && list+=${list:+,}'"'$text'":{"programs":['$programs']'
    to_text "$system" && list+=',"system":"'$text'"'
    to_text "$wrapped" && list+=',"wrapped":"'$text'"}'
  done
  result='{'$list'}'
}

# list_programs OLD NEW: the store's programs that each system's services start, and those that run.
list_programs() {
  local file program list=''
  list_service_programs "$1"
  result='{"old":['$list']' list=''
  list_service_programs "$2"
  result+=',"new":['$list']' list=''
  for file in "$root"/proc/[0-9]*/cmdline; do
    program=
    { read -r -d '' -n 500 program <"$file"; } 2>/dev/null
    add_program '' true "${program%% *}"
  done
  result+=',"processes":['$list']}'
}

# Adds to `list`. A service with a script of its own has its programs in that.
list_service_programs() {
  local line unit program is_started count=0 pattern='/nix/store/[^/ "]*/bin/[A-Za-z0-9._-]*'
  cd "$1/etc/systemd/system" 2>/dev/null || return 0
  while read -r line; do
    unit=${line%%.service*} is_started=false
    [[ $line =~ $pattern ]] || continue
    show_progress
    if is_started "$unit"; then is_started=true; fi
    program=${BASH_REMATCH[0]}
    if [[ $program == *-unit-script-* ]]; then program=$(grep -o "$pattern" "$program"); fi
    for program in $program; do add_program "$unit" "$is_started" "$program"; done
  done <<<"$(grep -sH '^ExecStart=' -- *.service *.service.d/*.conf)"
}

# Whether service $1 runs or is meant to: one that has crashed may have rewritten its files first.
is_started() {
  local link
  for link in "$root/run/systemd/units/invocation:$1.service" *.{wants,requires}/"$1".{service,target}; do
    [[ ! -L $link ]] || return 0
  done
  return 1
}

# add_program UNIT IS_STARTED PATH
add_program() {
  local package=${3#/nix/store/*-}
  [[ $3 == /nix/store/*/bin/* ]] || return 0
  to_text "$1" && list+=${list:+,}'{"unit":"'$text'","is_started":'$2
  to_text "${package%%/*}" && list+=',"package":"'$text'"'
  to_text "${3##*/}" && list+=',"name":"'$text'"}'
}
