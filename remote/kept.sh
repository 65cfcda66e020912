# A lease that is kept across reboots has a copy in the durable directory. This file reads it.
#
# The lease in /run is the truth. The copy stands in for it only from a boot until it is put back
# there. At any other time, a copy whose lease is not in /run is that of a lease that has ended.

kept_file=$durable_dir/lease
# Names the copy that has been put back, or found dead, in this boot.
recalled_file=$run_dir/.recalled

# Must come before the lease is read, since they are written in the opposite order.
read_kept_copy() {
  kept_copy='' kept_id='' kept_boot='' kept_skew='' was_recalled='' is_restamped='' is_in_doubt=''
  [[ -e $kept_file ]] && read_content "$kept_file" || return 0
  kept_copy=$content
  find_value id "$kept_copy" && kept_id=$value
  find_value boot "$kept_copy" && kept_boot=$value
  find_skew "$kept_copy" && kept_skew=$skew
  read_first_line "$recalled_file"
  [[ $line != "$boot $kept_id" ]] || was_recalled=1
}

# Amends the lease that was read. Sets `is_restamped` if /run has yet to be told.
consult_kept_copy() {
  if [[ $state == held && $lease_id == "$kept_id" ]]; then
    # Earlier releases drop the keys that they do not know when they renew.
    find_value keep "$kept_copy"
    [[ $value != always ]] || lease_keep=${lease_keep:-always}
    [[ -z $was_recalled || $kept_boot != "$boot" ]] || follow_clock_jump
  elif [[ $state == free && -n $boot && $kept_boot != "$boot" && -z $was_recalled ]]; then
    if recall_lease; then state=held is_restamped=1; fi
  fi
}

# Reads the copy as the lease of this boot. Fails if it has ended.
recall_lease() {
  local elapsed skew=$kept_skew
  parse_meta "${kept_copy#*$'\n--\n'}" && ! journal_shows_end || return
  read_uptime
  measure_across_boot "$lease_renewed" "${uptime:-0}"
  if [[ $lease_ttl != never ]] && ((elapsed > lease_ttl * 1000)); then
    # With no caller's clock to check the host's against, the copy is left for one that has.
    [[ -n $ask_now ]] || is_in_doubt=1
    return 1
  fi
  shift_lease $((now - elapsed - lease_renewed))
  find_value keep "$lease_before"
  [[ -n $value ]] || lease_before=
  lease_before=${lease_before//"boot=$lease_boot"/boot=$boot}
  lease_boot=$boot
}

# A clock that was wrong after the boot jumps when it is corrected. The uptime does not.
follow_clock_jump() {
  local jump
  find_value renewed "$kept_copy"
  [[ $value == "$lease_renewed" ]] || return 0
  find_value booted "$kept_copy"
  read_uptime
  is_number "${value#-}" && [[ -n $uptime ]] || return 0
  jump=$((now - uptime - value))
  if ((jump > 5000 || jump < -5000)); then shift_lease "$jump" && is_restamped=1; fi
}

shift_lease() {
  lease_renewed=$((lease_renewed + $1 > 0 ? lease_renewed + $1 : 0))
  lease_acquired=$((lease_acquired + $1 > 0 ? lease_acquired + $1 : 0))
  kept_skew=${kept_skew:+$((kept_skew + $1))}
}

# Sets `uptime`, in milliseconds, or to nothing where there is no /proc.
read_uptime() {
  local seconds process
  uptime=
  { read -r seconds _ <"$root/proc/uptime"; } 2>/dev/null && is_number "${seconds%.*}" || return 0
  uptime=$((${seconds%.*} * 1000))
  # A container booted when its process 1 started. That is field 22, in hundredths of a second.
  # Where that is later than the uptime, the container already has an uptime of its own.
  { read -r process <"$root/proc/1/stat"; } 2>/dev/null || return 0
  # shellcheck disable=SC2086 # split into fields; only numbers and a letter follow the name
  set -- ${process##*) }
  if is_number "${20}" && ((uptime + 1000 > ${20} * 10)); then
    uptime=$((uptime > ${20} * 10 ? uptime - ${20} * 10 : 0))
  fi
}

# An earlier release knows nothing of the copy, but it does journal what it does to the lease.
journal_shows_end() {
  local file
  for file in "$state_dir/journal.1.jsonl" "$state_dir/journal.jsonl"; do
    if is_plain_file "$file"; then tail -n 500 "$file" 2>/dev/null; fi
  done | entries_show_end
}

entries_show_end() {
  local entry ms since=${lease_id%%.*} has_begun='' was_released='' was_taken=''
  is_number "$since" || return
  while IFS= read -r entry; do
    [[ $entry != *'"previous_lease":"'"$lease_id"'"'* ]] || was_taken=1
    ms=${entry#*'"ms":'} ms=${ms%%,*}
    if ! is_number "$ms" || ((ms < since)); then continue; fi
    case $entry in
      *'"event":"released"'*'"undone":true'*) was_taken='' ;;
      *'"event":"released"'*) ((ms == since)) || was_released=1 ;;
      *'"event":"acquired"'*'"holder":"'"$lease_holder"'"'*)
        # What stands before the lease's own grant was stamped by a clock that ran ahead.
        [[ -n $has_begun ]] || ((ms > since + 60000)) || has_begun=1 was_released='' was_taken=''
        ;;
      *'"event":"acquired"'*) was_taken=1 ;;
    esac
  done
  [[ -n $was_released$was_taken ]]
}
