# What the freeze and the kept lease have in common: files that outlast a boot, and their age.

# Sets `content` to all of the plain file $1.
read_content() {
  content=
  is_plain_file "$1" && [[ -r $1 ]] || return
  # `read` succeeds only when it stops early, at a NUL or at the size that no real one reaches.
  ! { IFS=$'\n' read -r -d '' -n 65536 content <"$1"; } 2>/dev/null
}

# Sets `value` to that of key $1 among the `key=value` lines in $2, or to nothing.
find_value() {
  local pattern=$'\n'"$1=([^"$'\n'"]*)"
  value=
  [[ ! $'\n'$2 =~ $pattern ]] || value=${BASH_REMATCH[1]}
}

# Sets `skew` from the lines in $1: how far the host's clock was then ahead of its caller's.
find_skew() {
  find_value skew "$1"
  skew=
  if is_number "${value#-}"; then skew=$value; fi
}

# Sets `elapsed` to the milliseconds since time $1 of an earlier boot, which are at least $2.
#
# The host's clock may have come up wrong. So where it has moved against the caller's by more than
# a minute since `skew` was stored, this takes the shorter of their answers that is possible.
measure_across_boot() {
  local by_caller
  elapsed=$((now - $1))
  if [[ -n $ask_now && -n $skew ]]; then
    by_caller=$((ask_now + skew - $1))
    if ((by_caller >= 0 && (elapsed < $2 || by_caller + 60000 < elapsed))); then
      elapsed=$by_caller
    fi
  fi
  ((elapsed >= $2)) || elapsed=$2
}

# Puts text $2 in durable file $1, under the mutex. Run it through `attempt`: it sets the umask.
#
# This rename cannot lead through the mutex, which is on another file system. Instead each writer
# removes all drafts first, so one that has lost the mutex finds its draft gone.
write_durable() {
  local draft=$durable_dir/.draft.${mutex##*/}
  may_write "$durable_dir" || { explain_unwritable "$durable_dir" && echo "$error" && return 1; }
  open_directory "$durable_dir" >/dev/null || { echo "$error" && return 1; }
  [[ -d $mutex ]] || return
  empty_trash "$durable_dir"/.draft.*
  [[ ! -d $1 ]] || rm -rf "$1"
  write_file "$draft" "$2" && [[ -d $mutex ]] && mv -f "$draft" "$1"
}

remove_durable() {
  may_write "$durable_dir" || { explain_unwritable "$durable_dir" && return 1; }
  [[ -d $mutex ]] && attempt rm -rf "$durable_dir"/.draft.* "$@"
}

# So that a power cut cannot undo a change. A `sync` that knows no operands flushes everything.
flush_durable() { sync "$durable_dir"/* "$durable_dir" "${durable_dir%/*}" 2>/dev/null; }
