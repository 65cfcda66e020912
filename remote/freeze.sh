# The freeze as it is stored, read into `freeze_*`. Needs paths.sh, base.sh and durable.sh.

freeze_file=$durable_dir/freeze

# Sets `is_frozen` to 1 or nothing. For a freeze, `freeze_left_ms` is empty if it has no end.
# `freeze_holder` and `freeze_reason` are the insides of JSON strings. Starts no process.
read_freeze() {
  local elapsed
  is_frozen='' freeze_left_ms=''
  [[ -e $freeze_file || -L $freeze_file ]] || return 0
  read_clock
  if ! read_content "$freeze_file" || ! parse_freeze "$content"; then
    # It may just have been thawed. If not, someone did mean to freeze the host.
    [[ -e $freeze_file || -L $freeze_file ]] || return 0
    freeze_id=unreadable freeze_holder='unknown (unreadable freeze)' freeze_reason=''
    freeze_since=$now freeze_ttl=never
  fi
  if [[ $freeze_ttl != never ]]; then
    elapsed=$((now > freeze_since ? now - freeze_since : 0))
    if [[ $freeze_boot != "$boot" ]]; then
      find_skew "$content"
      measure_across_boot "$freeze_since" 0
    fi
    ((elapsed < freeze_ttl * 1000)) || return 0
    freeze_left_ms=$((freeze_ttl * 1000 - elapsed))
  fi
  is_frozen=1
}

parse_freeze() {
  local field
  freeze_boot=
  for field in id holder reason since ttl boot; do
    find_value "$field" "$1"
    is_text "$value" || return
    printf -v "freeze_$field" %s "$value"
  done
  [[ -n $freeze_id && -n $freeze_holder ]] && is_number "$freeze_since" && is_ttl "$freeze_ttl"
}

# Sets `json` to the freeze, or to null.
freeze_to_json() {
  json=null
  [[ -n $is_frozen ]] || return 0
  json='{"holder":"'$freeze_holder'","reason":"'$freeze_reason'"'
  json+=',"age_ms":'$((now > freeze_since ? now - freeze_since : 0))
  json+=',"left_ms":'${freeze_left_ms:-null}'}'
}
