# A mutex that needs no flock: not every host has that, and all writers must use one method.
#
# The mutex is a directory, and it is ours if no other exists once we have made it. Every change is
# a rename of it or of something in it. So anyone may break it by moving the directory away: its
# owner, crashed or only slow, can then change nothing. All releases name it `turn.TIME.RANDOM`.

# Sets `overdue_ms`, the age at which a mutex is broken. On a slow host its owner needs longer.
find_mutex_limit() {
  overdue_ms=$((2000 + 8 * command_ms))
  ((overdue_ms < 20000)) || overdue_ms=20000
}

# Tries once to lock directory $1, and sets `mutex`. Returns 1 to try again, 2 on `error`.
lock_mutex() {
  local rival
  mutex=
  is_only_mutex "$1" || return
  read_clock
  mutex=$1/turn.$now.$$$RANDOM
  attempt mkdir "$mutex" || return 2
  share "$mutex"
  until is_only_mutex "$1"; do
    # Of those who came at once, the first by name stays, or all might give way again and again.
    if [[ $? == 2 || $rival < $mutex || ! -d $mutex ]]; then
      unlock_mutex
      return 1
    fi
    back_off 0
  done
  empty_trash "$1"/trash.*
}

unlock_mutex() { [[ ! -e $mutex ]] || rm -rf "${mutex:?}" 2>/dev/null; }

# Breaks the mutexes in $1 that are overdue. Returns 1, and sets `rival`, if another is left.
is_only_mutex() {
  local began
  for rival in "$1"/turn.*; do
    [[ $rival != "$mutex" && (-e $rival || -L $rival) ]] || continue
    began=${rival##*/turn.}
    began=${began%%.*}
    read_clock
    find_mutex_limit
    if is_number "$began" && ((began <= now && now - began < overdue_ms)); then return 1; fi
    discard "$rival" || [[ ! -e $rival ]] || return 2
  done
}

# A rename is one step, and works on what another account made.
discard() { attempt mv "$1" "${1%/*}/trash.$now.$$$RANDOM"; }

# This also fails a rename that had resolved its path just before its mutex was broken.
empty_trash() { [[ ! -e $1 && ! -L $1 ]] || rm -rf "$@" 2>/dev/null || true; }

# Sleeps longer after each of $1 tries, or those who wait would starve the mutex's owner of CPU.
back_off() {
  local ms=$(((RANDOM % 25 + 25) << ($1 < 3 ? $1 : 3))) seconds
  printf -v seconds 0.%03d "$ms"
  attempt sleep "$seconds" || sleep 1
  command_ms=$((command_ms > ms ? command_ms - ms : 0))
}
