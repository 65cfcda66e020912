# The lease as it is stored: read into `lease_*`, and written back in one rename.
# Reading it needs paths.sh, base.sh, clock.sh, durable.sh and kept.sh.

lease_dir=$run_dir/lease
ended_file=$run_dir/.ended
lease_fields=(version id holder workspace reason ttl acquired renewed boot phase call parents
  outcome pulse interrupted baseline keep min_version clock)
printf -v lease_keys '=%s=' "${lease_fields[@]}"

clear_lease() {
  lease_version=1 lease_id='' lease_holder='' lease_workspace='' lease_reason='' lease_ttl=''
  lease_acquired='' lease_renewed='' lease_boot='' lease_phase=reserved lease_call=''
  lease_outcome='' lease_pulse='' lease_interrupted='' lease_baseline='' lease_before=''
  lease_parents='' lease_keep='' lease_min_version='' lease_clock='' lease_unknown=''
}

# A later release sets `min_version` on a lease that this one must obey and never rewrite.
needs_later_release() { [[ ${lease_min_version:-1} != 1 ]]; }

# Sets `state` to free, held or incomplete, and `expired`. An incomplete lease lasts $1 seconds.
read_lease() {
  local changed=''
  state=free expired=false
  read_kept_copy
  # Outside the mutex, a lease may be replaced as it is read: only a second look shows it garbled.
  if read_meta || { has_lease_dir && read_change_time && read_meta; }; then
    [[ -z $lease_holder || (-n $lease_boot && -n $boot && $lease_boot != "$boot") ]] || state=held
  elif [[ -n $changed ]] && has_lease_dir; then
    assume_incomplete_lease "$1"
  fi
  read_clock
  follow_clock_jump
  [[ -z $kept_copy ]] || consult_kept_copy
  if [[ $state == free ]]; then
    clear_lease
  elif [[ $lease_ttl != never ]] && ((now - lease_renewed > lease_ttl * 1000)); then
    expired=true
  fi
}

# Moves the lease's times along with a clock that was corrected, and then sets `has_clock_jumped`.
follow_clock_jump() {
  has_clock_jumped=
  [[ $state == held && $lease_clock == "$lease_renewed "* ]] || return 0
  measure_age "$lease_renewed" "$boot" "${lease_clock#* }" ''
  if [[ -n $is_age_exact ]] && ((age != now - lease_renewed)); then
    set_lease_age "$age"
    has_clock_jumped=1
  fi
}

set_lease_age() {
  local shift=$((now - $1 - lease_renewed))
  lease_acquired=$((lease_acquired + shift > 0 ? lease_acquired + shift : 0))
  kept_skew=${kept_skew:+$((kept_skew + shift))}
  set_renewed $((now > $1 ? now - $1 : 0))
}

# `clock` repeats the time that it belongs to, since a writer that does not know the key keeps it.
set_renewed() {
  read_uptime
  lease_renewed=$1 lease_clock=${booted:+$1 $booted}
}

is_leased() { [[ $state != free && $expired == false ]]; }

# A run counts as under way until it has missed three heartbeats, and two more seconds have passed.
has_fresh_heartbeat() {
  is_leased && [[ -n $lease_pulse ]] && ((now - lease_renewed <= 3 * lease_pulse + 2000))
}

has_lease_dir() { [[ ! -L $run_dir && (-e $lease_dir || -L $lease_dir) ]]; }

# Version 0.1 showed a freeze as a placeholder lease, with the real one, if any, in `under.` lines.
read_meta() {
  local content=''
  clear_lease
  has_placeholder=
  [[ ! -L $run_dir && ! -L $lease_dir ]] && read_content "$lease_dir/meta" || return
  [[ $content == *$'\nfreeze='* ]] || { parse_meta "$content"; return; }
  has_placeholder=1
  [[ $content == *$'\nunder.'* ]] || return 0
  content=${content#*$'\nunder.'}
  parse_meta "${content//$'\n'under./$'\n'}"
}

parse_meta() {
  local line IFS=$'\n' lines
  clear_lease
  set -f
  # shellcheck disable=SC2206 # split at newlines, with globbing off
  lines=($1)
  set +f
  lease_version=
  for line in "${lines[@]}"; do
    if [[ $line == [a-z]*=* && $lease_keys == *"=${line%%=*}="* ]]; then
      [[ $line != *[\"\\[:cntrl:]]* ]] || is_text "${line#*=}" || return
      printf -v "lease_${line%%=*}" %s "${line#*=}"
    elif [[ $line == before.* ]]; then
      lease_before+=${line#before.}$'\n'
    else
      lease_unknown+=$line$'\n'
    fi
  done
  is_number "$lease_version" && is_number "$lease_acquired" && is_number "$lease_renewed" &&
    is_number "${lease_pulse:-0}" && [[ -n $lease_holder ]] && is_ttl "$lease_ttl"
}

# Sets `changed`, in seconds. Where no `stat` can tell, the lease is old rather than eternal.
read_change_time() {
  changed=$(stat -c %Y "$lease_dir" 2>/dev/null || stat -f %m "$lease_dir" 2>/dev/null)
  is_number "$changed" || changed=0
}

assume_incomplete_lease() {
  clear_lease
  state=incomplete lease_holder='unknown (incomplete lease)' lease_ttl=$1
  # The second is rounded up, so that a lease is never thought older than it is.
  read_clock
  lease_renewed=$((changed * 1000 + 999))
  if ((changed * 1000 <= now && now < lease_renewed)); then lease_renewed=$now; fi
  lease_acquired=$lease_renewed
}

# Sets `meta` to the lease's own lines, a later version's included.
format_lease() {
  local field variable
  meta=
  for field in "${lease_fields[@]}"; do
    variable=lease_$field
    [[ -z ${!variable} ]] || meta+=$field=${!variable}$'\n'
  done
  meta+=$lease_unknown
}

# Sets `meta` to those lines and the ones that an undo would bring back.
format_meta() {
  local rest=$lease_before
  format_lease
  while [[ -n $rest ]]; do
    meta+=before.${rest%%$'\n'*}$'\n'
    rest=${rest#*$'\n'}
  done
}

# Prepares $1 as the next `meta` inside the mutex, for `commit_lease`.
stage_meta() {
  local dir=$mutex
  if is_lease_dir_reusable; then
    staged_as='file'
  elif ! has_lease_dir && ! involves_copy; then
    staged_as=mutex
  else
    staged_as=directory dir=$mutex/lease
    attempt mkdir "$dir" || return
    share "$dir"
  fi
  attempt_write "$dir/meta" "${1%$'\n'}"
}

# Whether a change has to be followed by a resync, under the same mutex. See resync.sh.
involves_copy() { [[ -n $kept_copy$lease_keep ]]; }

is_lease_dir_reusable() {
  [[ -d $lease_dir && ! -L $lease_dir && -w $lease_dir ]] &&
    [[ ! -L $lease_dir/meta && ! -d $lease_dir/meta ]]
}

commit_lease() {
  case $staged_as in
    file) attempt mv -f "$mutex/meta" "$lease_dir/" ;;
    directory) remove_lease && attempt mv "$mutex/lease" "$run_dir/" ;;
    mutex) turn_mutex_into_lease ;;
  esac
}

# One rename both grants the lease and unlocks, which spares the usual grant two processes.
turn_mutex_into_lease() {
  local stray=$lease_dir/${mutex##*/}
  attempt mv "$mutex" "$lease_dir" || return
  # If someone has just made the directory by hand, mv has moved the mutex into it.
  [[ ! -e $stray ]] || { rm -rf "$stray"; return 1; }
}

remove_lease() {
  has_lease_dir || return 0
  if [[ -d $lease_dir && ! -L $lease_dir && ! -w $lease_dir ]]; then
    # Made before the directory was shared: it can be renamed where it is, but not moved.
    discard "$mutex/../lease"
  else
    attempt mv -f "$lease_dir" "$mutex/old"
  fi
}

# Sets `since` to when the holder got the host. An id starts with that time.
find_grant_time() {
  since=${lease_id%%.*}
  is_number "$since" && [[ $lease_id == *.* ]] && ((since <= lease_acquired)) ||
    since=$lease_acquired
}

# Sets `json` to the lease, or to null.
lease_to_json() {
  local interrupted=false is_protected=false is_fresh=false keep=null since
  json=null
  [[ $state != free ]] || return 0
  [[ -z $lease_interrupted ]] || interrupted=true
  if needs_later_release; then is_protected=true; fi
  if has_fresh_heartbeat; then is_fresh=true; fi
  if [[ $kept_id == "$lease_id" ]]; then
    case $lease_keep in always | run) keep='"'$lease_keep'"' ;; esac
  fi
  find_grant_time
  json='{"id":"'$lease_id'","holder":"'$lease_holder'","workspace":"'$lease_workspace'"'
  json+=',"reason":"'$lease_reason'","phase":"'$lease_phase'","call":"'$lease_call'"'
  json+=',"ttl":'${lease_ttl/never/null}',"heartbeat_ms":'${lease_pulse:-null}
  json+=',"has_fresh_heartbeat":'$is_fresh
  json+=',"held_ms":'$((now > since ? now - since : 0))
  json+=',"age_ms":'$((now > lease_acquired ? now - lease_acquired : 0))
  json+=',"idle_ms":'$((now > lease_renewed ? now - lease_renewed : 0))
  json+=',"renewed_ms":'$lease_renewed',"expired":'$expired',"owner":"'$owner'"'
  json+=',"interrupted":'$interrupted',"needs_later_release":'$is_protected
  json+=',"keep":'$keep',"baseline":"'$lease_baseline'"}'
}
