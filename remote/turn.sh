# One writer at a time, with no flock: not every host has it, and all writers must use one method.
#
# A turn is a directory, and it is ours if no other exists once we have made it. Every change is
# a single rename into or out of it. So a turn may be ended by anyone, by removing the directory:
# its owner, crashed or only slow, can then change nothing.

turn_limit_ms=2000

# Tries once for the turn in directory $1, and sets `turn`. Returns 1 to try again, 2 on `error`.
take_turn() {
  read_clock
  turn=$1/turn.$now.$$$RANDOM
  is_only_turn "$1" || return
  attempt mkdir "$turn" || return 2
  share "$turn"
  is_only_turn "$1" && return
  end_turn
  return 1
}

end_turn() { rm -rf "${turn:?}" 2>/dev/null; }

is_only_turn() {
  local other began
  for other in "$1"/turn.*; do
    [[ $other != "$turn" && (-e $other || -L $other) ]] || continue
    began=${other##*/turn.}
    began=${began%%.*}
    read_clock
    if is_number "$began" && ((began <= now && now - began < turn_limit_ms)); then return 1; fi
    discard "$other" || [[ ! -e $other ]] || return 2
  done
}

# Renames first: that is one step, and works on what another account made.
discard() {
  local trash=${1%/*}/trash.$now.$$$RANDOM
  attempt mv "$1" "$trash" || return
  rm -rf "${trash%/*}"/trash.* 2>/dev/null || true
}

pause_for_turn() { sleep "0.0$((RANDOM % 4 + 1))$((RANDOM % 10))" 2>/dev/null || sleep 1; }
