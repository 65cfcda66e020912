# What each profile pointed to when the lease was taken, for `rollback`.
#
# Each is a link in the lease's directory and an indirect root of Nix's garbage collector. So it
# outlasts a renewal by any release, and whatever removes the lease also ends the root.

roots_dir=$root/nix/var/nix/gcroots

keep_origin() {
  local item prefix=$lease_dir/deploy-guard.$lease_id. new_roots=() has_changed=''
  [[ $lease_id$ask_lease != *[!0-9a-z.]* ]] || return 0
  if [[ $ask_op == release && $outcome == RELEASED ]]; then end_origin; fi
  [[ $owner == this-call || $owner == parent ]] && [[ $state == held && -w $lease_dir ]] || return 0
  drop_other_origins
  has_origin_in "$lease_dir" || recall_origin "$lease_id"
  # A lease that came with no origin may have been deployed under since.
  if [[ $lease_outcome != RE* || $lease_before == *$'\nphase=reserved\n'* ]] || has_origin_in "$lease_dir"; then
    add_seen_to_origin
  fi
  for item in "${ask_origins[@]}"; do set_origin "${item%%$'\t'*}" "${item#*$'\t'}"; done
  ((${#new_roots[@]} == 0)) || add_roots
  if [[ -n $lease_keep ]]; then copy_origin; else drop_origin_copy; fi
} 2>/dev/null

# The directory outlasts a lease that is handed over, whose origin goes with it, or that is frozen.
end_origin() {
  local link dead=() old=$lease_dir/deploy-guard.$ask_lease.
  if was_handed_over; then
    has_origin_in "$lease_dir" "$ask_lease" || recall_origin "$ask_lease"
    for link in "$old"%*; do
      [[ ! -e $link && ! -L $link ]] || set_origin "${link#"$old"}" "$(readlink "$link")"
    done
    ((${#new_roots[@]} == 0)) || add_roots
    [[ -z $lease_keep ]] || copy_origin
  fi
  for link in {"$lease_dir"/,"$durable_dir"/,"$roots_dir"/auto/{,kept.}}"${old##*/}"%*; do
    [[ ! -e $link && ! -L $link ]] || dead+=("$link")
  done
  ((${#dead[@]} == 0)) || rm -f "${dead[@]}"
}

# has_origin_in DIRECTORY [LEASE_ID]
has_origin_in() {
  set -- "$1/deploy-guard.${2:-$lease_id}".%*
  [[ -e $1 || -L $1 ]]
}

# `seen` has the PATH, TARGET and SYSTEM of each link that `gather_facts` has looked at.
add_seen_to_origin() {
  local item path target system=''
  for item in "${seen[@]}"; do
    path=${item%%$'\t'*} target=${item#*$'\t'}
    [[ ! -e $prefix${path//\//%} && ! -L $prefix${path//\//%} ]] || continue
    [[ $path != "$profiles_dir/system" ]] || system=${target#*$'\t'}
    target=${target%%$'\t'*}
    # The usual case needs no link of its own: the system profile is what runs.
    [[ $path != "$running_system" || $target != "$system" ]] || target=
    set_origin "$path" "$target"
  done
}

# A lease that outlasts reboots has a copy of its origin, with roots of its own: a collection that
# is overdue starts at boot.
copy_origin() {
  local link
  [[ -w $durable_dir ]] && has_origin_in "$lease_dir" || return 0
  [[ -n $has_changed ]] || ! has_origin_in "$durable_dir" || return 0
  drop_origin_copy && cp -P "$prefix"* "$durable_dir/" || return 0
  for link in "$durable_dir"/deploy-guard.*; do
    if [[ -L $link && -w $roots_dir ]]; then
      ln -sf "$link" "$roots_dir/auto/kept.${link##*/}"
    elif [[ -L $link && -d $roots_dir ]]; then
      add_root_through_daemon "$link" "$link" </dev/null >/dev/null
    fi
  done
}

drop_origin_copy() {
  set -- "$durable_dir"/deploy-guard.*
  [[ ! -e $1 && ! -L $1 ]] || rm -f "$@"
}

recall_origin() {
  local link
  has_origin_in "$durable_dir" "$1" && cp -P "$durable_dir/deploy-guard.$1".* "$lease_dir/" || return 0
  for link in "$prefix"*; do [[ ! -L $link ]] || new_roots+=("$link"); done
}

# An empty file stands for a profile that did not exist.
set_origin() {
  local link=$prefix${1//\//%}
  has_changed=1
  [[ ! -e $link && ! -L $link ]] || rm -f "$link"
  if [[ -z $2 ]]; then : >"$link"; else ln -s "$2" "$link" && new_roots+=("$link"); fi
}

add_roots() {
  local link
  if [[ -w $roots_dir ]]; then
    [[ -d $roots_dir/auto ]] || mkdir -m 755 "$roots_dir/auto"
    ln -sf "${new_roots[@]}" "$roots_dir/auto/"
  elif [[ -d $roots_dir ]]; then
    # Only the daemon can do it for this account, and no deploy should wait for that. Nix creates
    # missing directories, so it is led through a link: a released lease must not come back empty.
    [[ -L $run_dir/.roots ]] || ln -s lease "$run_dir/.roots" || return 0
    for link in "${new_roots[@]}"; do
      add_root_through_daemon "$run_dir/.roots/${link##*/}" "$link"
    done </dev/null >/dev/null &
  fi
}

add_root_through_daemon() {
  PATH=$PATH:$profiles_dir/default/bin nix-store --add-root "$1" --indirect --realise "$2"
}

# A takeover reuses the directory. The old lease's origin stays while an undo could bring it back.
drop_other_origins() {
  local link id others=()
  for link in "$lease_dir"/deploy-guard.*; do
    id=${link##*/deploy-guard.}
    id=${id%%.\%*}
    [[ $id == "$lease_id" || $id == '*' || $lease_before == *$'\n'"id=$id"$'\n'* ]] ||
      others+=("$link" "$roots_dir/auto/${link##*/}")
  done
  ((${#others[@]} == 0)) || rm -f "${others[@]}"
}
