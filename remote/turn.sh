# One writer at a time, with no flock: not every host has it, and all writers must use one method.
#
# A turn is a directory, and it is ours if no other exists once we have made it. Every change is
# a rename whose path leads through it. So a turn may be ended by anyone, by taking the directory
# away: its owner, crashed or only slow, can then change nothing.

turn_limit_ms=2000

# Tries once for the turn in directory $1, and sets `turn`. Returns 1 to try again, 2 on `error`.
take_turn() {
  local rival
  read_clock
  turn=$1/turn.$now.$$$RANDOM
  is_only_turn "$1" || return
  attempt mkdir "$turn" || return 2
  share "$turn"
  until is_only_turn "$1"; do
    # Of those who came at once, the first by name stays, or all might give way again and again.
    if [[ $? == 2 || $rival < $turn || ! -d $turn ]]; then
      end_turn
      return 1
    fi
    pause_for_turn 0
  done
  empty_trash "$1"/trash.*
}

end_turn() { rm -rf "${turn:?}" 2>/dev/null; }

# Ends the turns that are overdue, and sets `rival` to the first other one.
is_only_turn() {
  local began
  for rival in "$1"/turn.*; do
    [[ $rival != "$turn" && (-e $rival || -L $rival) ]] || continue
    began=${rival##*/turn.}
    began=${began%%.*}
    read_clock
    if is_number "$began" && ((began <= now && now - began < turn_limit_ms)); then return 1; fi
    discard "$rival" || [[ ! -e $rival ]] || return 2
  done
}

# A rename is one step, and works on what another account made.
discard() { attempt mv "$1" "${1%/*}/trash.$now.$$$RANDOM"; }

# This also fails a rename that had found its way into an ended turn just before the end.
empty_trash() { [[ ! -e $1 && ! -L $1 ]] || rm -rf "$@" 2>/dev/null || true; }

# Longer after each of $1 tries, or those who wait would starve the one whose turn it is.
pause_for_turn() {
  local seconds
  printf -v seconds 0.%03d $(((RANDOM % 25 + 25) << ($1 < 3 ? $1 : 3)))
  sleep "$seconds" 2>/dev/null || sleep 1
}
