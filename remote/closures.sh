# What a rollback needs to know of the store. Sent only for a rollback, and changes nothing.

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
  local link number list='' current='' time
  for link in "$1"-*-link; do
    number=${link#"$1"-}
    number=${number%-link}
    if ! is_number "$number" || ! cd -P "$link" 2>/dev/null; then continue; fi
    to_text "$PWD" && list+=${list:+,}'"'$number'":"'$text'"'
  done
  current=$(readlink "$1")
  current=${current%-link}
  is_number "${current##*-}" || current=0
  time=$(stat -c %Y "$1" 2>/dev/null || stat -f %m "$1" 2>/dev/null)
  is_number "$time" || time=0
  to_text "$1"
  profiles+=${profiles:+,}'"'$text'":{"current":'${current##*-}',"changed":'$time',"targets":{'$list'}}'
}

# describe_closures PATH...: how each is activated. One that is gone from the store is left out.
describe_closures() {
  local path program programs label system list=''
  for path; do
    cd -P "$path" 2>/dev/null || continue
    programs='' label='' system=''
    for program in activate activate-rs deploy-rs-activate bin/switch-to-configuration; do
      [[ ! -f $program || ! -x $program ]] || programs+=${programs:+,}'"'$program'"'
    done
    if [[ -f bin/switch-to-configuration || -f darwin-version.json ]]; then
      unwrap_system
      read_label
    fi
    to_text "$path" && list+=${list:+,}'"'$text'":{"programs":['$programs']'
    to_text "$system" && list+=',"system":"'$text'"'
    to_text "$label" && list+=',"label":"'$text'"}'
  done
  result='{'$list'}'
}
