# What a rollback needs to know of the store. Nothing here changes it.

# Sets `result`. A query is the name of one of these functions, and then its arguments.
answer_query() {
  local word path words=()
  for word in "${ask_query[@]}"; do to_path "$word" && words+=("$path"); done
  case ${words[0]} in
    list_history | describe_closures | describe_systems | describe_with_systems) "${words[@]}" ;;
  esac </dev/null
  cd / || return
}

# list_history LEASE_ID PROFILE...: the lease's origin, and each profile's generations.
list_history() {
  local link path origin='' profiles=''
  for link in {"$durable_dir","$run_dir/lease"}/"deploy-guard.$1".%*; do
    [[ -n $1 && (-e $link || -L $link) ]] || continue
    path=${link##*/deploy-guard."$1".}
    to_text "${path//\%//}" && origin+=${origin:+,}'"'$text'":'
    text=
    [[ ! -L $link ]] || to_text "$(readlink "$link")"
    origin+='"'$text'"'
  done
  for path in "${@:2}"; do list_generations "$path"; done
  result='{"origin":{'$origin'},"profiles":{'$profiles'}}'
}

list_generations() {
  local link number list='' current=0 changed=0 time wrapped dated=() numbers=() times='' index=0
  for link in "$1"-*-link; do
    number=${link#"$1"-}
    number=${number%-link}
    if ! is_number "$number" || ! cd -P "$link" 2>/dev/null; then continue; fi
    wrapped=
    # Each deploy makes two generations there: deploy-rs's, and then home-manager's own.
    [[ $1 != */home-manager || -e $1/activate-rs ]] || find_wrapped
    to_text "${wrapped:-$PWD}" && list+=${list:+,}'"'$number'":"'$text'"'
    dated+=("$link") numbers+=("$number")
  done
  if [[ -L $1 ]]; then
    dated+=("$1") number=$(readlink "$1")
    number=${number%-link}
    if is_number "${number##*-}"; then current=${number##*-}; fi
  fi
  attempt stat -c %Y "${dated[@]}" || attempt stat -f %m "${dated[@]}" || output=
  for time in $output; do
    is_number "$time" || time=0
    # The profile's own link comes last.
    number=${numbers[index++]}
    if [[ -n $number ]]; then times+=${times:+,}'"'$number'":'$time; else changed=$time; fi
  done
  to_text "$1"
  profiles+=${profiles:+,}'"'$text'":{"current":'$current',"changed":'$changed
  profiles+=',"targets":{'$list'},"times":{'$times'}}'
}

# Sets `wrapped` to the closure whose `activate` deploy-rs's wrapper in the current folder links to.
find_wrapped() {
  [[ -L activate && -e activate-rs ]] && wrapped=$(readlink activate) || return 0
  wrapped=${wrapped%/activate}
}

# describe_with_systems PATH...: both of the following, with the system that each closure wraps.
describe_with_systems() {
  local closures
  describe_closures "$@"
  closures=$result
  describe_systems "${unwrapped[@]}"
  result="[$closures,$result]"
}

# describe_closures PATH...: how each is activated. One that is gone from the store is left out.
# Sets `unwrapped` to the system of each, or else to the closure itself.
describe_closures() {
  local path program programs system wrapped list=''
  unwrapped=()
  for path; do
    cd -P "$path" 2>/dev/null || continue
    programs='' system='' wrapped=''
    find_wrapped
    for program in activate activate-rs deploy-rs-activate bin/switch-to-configuration; do
      [[ ! -f $program || ! -x $program ]] || programs+=${programs:+,}'"'$program'"'
    done
    if [[ -f bin/switch-to-configuration || -f darwin-version.json ]]; then unwrap_system; fi
    unwrapped+=("${system:-$path}")
    to_text "$path" && list+=${list:+,}'"'$text'":{"programs":['$programs']'
    to_text "$system" && list+=',"system":"'$text'"'
    to_text "$wrapped" && list+=',"wrapped":"'$text'"}'
  done
  result='{'$list'}'
}

# describe_systems PATH...: what in each may limit a rollback, and the store's programs that run.
describe_systems() {
  local path file label inhibitors program list systems=''
  for path; do
    to_text "$path"
    if [[ $systems == *'"'$text'":{'* ]] || ! cd "$path" 2>/dev/null; then continue; fi
    systems+=${systems:+,}'"'$text'":{' label='' list=''
    read_label
    to_text "$label" && systems+='"label":"'$text'"'
    read_inhibitors
    list_service_programs
    systems+=',"inhibitors":"'$inhibitors'","services":['$list']}'
  done
  result='{"by_path":{'$systems'}' list=''
  for file in "$root"/proc/[0-9]*/cmdline; do
    program=
    { read -r -d '' -n 500 program <"$file"; } 2>/dev/null
    add_program '' true "${program%% *}"
  done
  result+=',"processes":['$list']}'
}

# Sets `inhibitors`, a text of any length, for the system in the current folder.
read_inhibitors() {
  local part
  inhibitors=
  [[ -f switch-inhibitors ]] || return 0
  while IFS= read -r -n 1000 part || [[ -n $part ]]; do
    to_text "$part" && inhibitors+=$text
  done <switch-inhibitors
}

# Adds to `list` those of the system in the current folder, also from the services' own scripts.
list_service_programs() {
  local line unit program is_started count=0 pattern='/nix/store/[^/ "]*/bin/[A-Za-z0-9._-]*'
  cd ./etc/systemd/system 2>/dev/null || return 0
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
