# What each profile pointed to when the lease was taken, for `rollback`.
#
# Each is a link in the lease's directory and an indirect root of Nix's garbage collector, so
# whatever removes that directory also ends the root.

roots_dir=$root/nix/var/nix/gcroots
# The process that last had Nix's daemon add roots.
rooting=0

keep_origin() {
  local prefix=$lease_dir/deploy-guard.$lease_id. new_roots=() has_changed=''
  if [[ $state == held && -w $lease_dir && $lease_id$ask_lease != *[!0-9a-z.]* ]]; then
    if [[ $ask_op:$outcome == release:RELEASED ]]; then
      inherit_origin "$ask_lease"
    elif [[ $ask_op:$outcome == undo:RELEASED ]]; then
      copy_origin
    elif [[ $owner == this-call || $owner == parent ]]; then
      record_origin
    fi
  fi
  case $ask_op:$flush in
    take:* | renew:* | finish:* | release:* | undo:* | *:now) drop_ended_origins ;;
  esac
} 2>/dev/null

record_origin() {
  local item path
  recall_origin "$lease_id"
  # An undo may bring back the lease that this one replaced, whose copy is about to go.
  find_value id "$lease_before"
  [[ $value == *[!0-9a-z.]* ]] || recall_origin "$value"
  # A lease that came with no origin may have been deployed under since.
  if [[ $lease_outcome != RE* || $lease_before == *$'\nphase=reserved\n'* ]] || has_origin_in "$lease_dir"; then
    add_seen_to_origin
  fi
  for item in "${ask_origins[@]}"; do
    to_path "${item%%$'\t'*}"
    set_origin "$path" "${item#*$'\t'}"
  done
  add_roots
  copy_origin
}

# A lease that is handed over takes along the origin of the giver's lease, whose id is $1.
inherit_origin() {
  local link old=$lease_dir/deploy-guard.$1.
  was_handed_over || return 0
  recall_origin "$1"
  new_roots=()
  for link in "$old"%*; do
    [[ ! -e $link && ! -L $link ]] || set_origin "${link#"$old"}" "$(readlink "$link")"
  done
  add_roots
  copy_origin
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
  local link copies=$durable_dir/deploy-guard.$lease_id.
  has_copy && [[ -w $durable_dir ]] && has_origin_in "$lease_dir" || return 0
  [[ -n $has_changed ]] || ! has_origin_in "$durable_dir" || return 0
  rm -f "$copies"* && cp -P "$prefix"* "$durable_dir/" || return 0
  for link in "$copies"*; do
    if [[ -L $link && -w $roots_dir ]]; then
      ln -sf "$link" "$roots_dir/auto/kept.${link##*/}"
    elif [[ -L $link && -d $roots_dir ]]; then
      add_root_through_daemon "$link" "$link" </dev/null >/dev/null
    fi
  done
}

# Puts the origin of lease $1 back in /run after a boot.
recall_origin() {
  local link
  [[ -n $1 ]] && ! has_origin_in "$lease_dir" "$1" && has_origin_in "$durable_dir" "$1" || return 0
  cp -P "$durable_dir/deploy-guard.$1".* "$lease_dir/" || return 0
  for link in "$lease_dir/deploy-guard.$1".*; do [[ ! -L $link ]] || new_roots+=("$link"); done
}

# An empty file stands for a profile that did not exist.
set_origin() {
  local link=$prefix${1//\//%}
  if [[ -L $link ]]; then
    [[ ! $link -ef $2 ]] || return 0
    await_rooting
  fi
  has_changed=1
  if [[ -n $2 ]]; then
    ln -sfn "$2" "$link" || return
    [[ -L $roots_dir/auto/${link##*/} ]] || new_roots+=("$link")
  elif ! is_plain_file "$link"; then
    [[ ! -e $link && ! -L $link ]] || rm -f "$link"
    : >"$link"
  fi
}

# Nix writes a link anew as it makes a root of it, which would bring back the target that it has read.
await_rooting() {
  local polls
  for ((polls = 0; rooting && polls < 100; polls++)); do
    kill -0 "$rooting" || break
    sleep 0.03
  done
  rooting=0
}

add_roots() {
  local link
  ((${#new_roots[@]} > 0)) || return 0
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
    rooting=$!
  fi
}

add_root_through_daemon() {
  PATH=$PATH:$profiles_dir/default/bin nix-store --add-root "$1" --indirect --realise "$2"
}

# Removes the links and roots of every lease that has ended, however it did. Those in /run stay
# while an undo could bring their lease back, and the durable ones as long as their lease's copy.
#
# This runs outside the mutex. The links are listed before the leases are read again, so those of a
# lease that is granted meanwhile are never taken for dead.
drop_ended_origins() {
  local link id content in_run copy dead=()
  set -- {"$lease_dir"/,"$durable_dir"/,"$roots_dir"/auto/{,kept.}}deploy-guard.*.%*
  read_content "$lease_dir/meta"
  in_run=$'\n'$content
  read_content "$kept_file"
  copy=$content
  for link; do
    [[ (-e $link || -L $link) && ! -L ${link%/*} && ! -L $run_dir ]] || continue
    id=${link##*/}
    id=${id#*deploy-guard.}
    id=${id%%.\%*}
    case $link in
      "$durable_dir"/* | "$roots_dir"/auto/kept.*) [[ $copy == *$'\n'"id=$id"$'\n'* ]] ;;
      *) [[ $in_run == *[.$'\n']"id=$id"$'\n'* ]] ;;
    esac || dead+=("$link")
  done
  ((${#dead[@]} == 0)) || rm -f "${dead[@]}"
}
