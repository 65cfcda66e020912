# Keeps a kept lease in step with its durable copy, and a freeze with its placeholder in /run.
# On a host that has neither, nothing here starts a process.

is_resync_due() { is_meta_stale || is_copy_stale; }

is_meta_stale() {
  [[ $state:$expired != incomplete:false ]] && ! needs_later_release || return
  find_wanted_placeholder
  [[ -n $is_restamped || $placeholder != "$wanted_placeholder" ]]
}

is_copy_stale() {
  local meta
  if is_worth_keeping; then
    format_meta
    [[ ${kept_copy#*$'\n--\n'} != "${meta%$'\n'}" ]] && may_write "$durable_dir"
  else
    is_copy_dead && may_write "$durable_dir"
  fi
}

# An expired lease loses its copy, so that no wrong clock can bring it back.
is_worth_keeping() { [[ -n $lease_keep && $state == held && $expired == false && -n $boot ]]; }

is_copy_dead() {
  [[ -n $kept_copy && -z $is_in_doubt ]] && ! is_worth_keeping && ! needs_later_release
}

# Runs under the mutex. Fails only if /run cannot be written; the copy's trouble is `keep_error`.
do_resync() {
  if is_meta_stale; then rewrite_meta || return; fi
  if [[ -n $kept_copy && $kept_boot != "$boot" && -z $was_recalled$is_in_doubt ]] &&
    ! needs_later_release; then
    rm -f "$recalled_file"
    attempt write_file "$recalled_file" "$boot $kept_id" || return
  fi
  if is_copy_stale && ! update_copy; then
    to_text "$error"
    keep_error=${text:-"$durable_dir stayed busy"}
  fi
}

rewrite_meta() {
  local meta
  if [[ $state == held ]]; then
    format_meta
    stage_lease "$meta" && commit_lease
  else
    vacate_lease
  fi
}

# Sets `flush` to `now`, or to `later` for a mere renewal.
update_copy() {
  local meta header origin=()
  if ! is_worth_keeping; then
    # With it goes the copy of the lease's origin, unless origin.sh is about to put that back in /run.
    [[ $state:$expired:${owner-} == held:false:this-call ]] || origin=("$durable_dir"/deploy-guard.*)
    remove_durable "$kept_file" "${origin[@]}" && flush=now
    return
  fi
  format_meta
  read_clock
  read_uptime
  [[ -z $ask_now ]] || kept_skew=$((now - ask_now))
  printf -v header '%s\n' "skew=$kept_skew" "booted=${uptime:+$((now - uptime))}" --
  attempt write_durable "$kept_file" "$header${meta%$'\n'}" || return
  if [[ $kept_id == "$lease_id" ]]; then flush=${flush:-later}; else flush=now; fi
}

read_host() {
  local ttl=${ask_ttl:-3600}
  read_lease "${ttl/never/3600}"
  read_freeze
}

# Resyncs for the watcher and the NixOS module, which have no request to do it in.
lock_and_resync() {
  local tries=0 flush=''
  while read_host && is_resync_due && ((tries < 30)) && open_directory "$run_dir"; do
    if lock_mutex "$run_dir"; then
      read_host
      do_resync
      unlock_mutex
      read_host
      break
    fi
    back_off $((++tries))
  done
  [[ -z $flush ]] || flush_durable
}

# Does the part of a resync that is too slow to do under the mutex.
# Sets `keep_error` if this account can do nothing about the copy.
finish_resync() {
  case $flush in
    now) attempt flush_durable ;;
    later) flush_durable >/dev/null 2>&1 </dev/null & ;;
  esac
  if [[ -n $lease_keep && $state == held && $kept_id != "$lease_id" && -z $keep_error ]]; then
    error='the host has no boot id'
    [[ -z $boot ]] || explain_unwritable "$durable_dir"
    [[ $expired == true ]] || { to_text "$error" && keep_error=$text; }
  fi
  start_watcher
}
