# The host's journal, and beside it the note on each profile that spares a deploy reading it.

journal=$state_dir/journal.jsonl
old_journal=$state_dir/journal.1.jsonl
journal_limit=8388608

# Stamps the JSON object $1 with the host's time, for `write_journal`.
add_entry() {
  local time
  read_clock
  if ((BASH_VERSINFO[0] >= 5)); then
    TZ=UTC printf -v time '%(%Y-%m-%dT%H:%M:%SZ)T' $((now / 1000))
  else
    time=$(date -u +%Y-%m-%dT%H:%M:%SZ)
  fi
  unwritten+=('{"time":"'"$time"'","ms":'"$now,${1#"{"}")
}

# The caller's stamp says who and where; $1 is the event, and $2 its own fields.
add_lease_event() { add_entry '{"event":"'"$1"'",'"$2${ask_stamp#"{"}"; }

# Never fails: a journal that cannot be written is reported in `journal_error`.
write_journal() {
  ((${#unwritten[@]} > 0)) || return 0
  # In a subshell, to leave the umask and the turn of a change that is under way alone.
  if ! attempt append_to_journal; then
    to_text "$error"
    journal_error=${text:-"$journal cannot be written"}
  fi
  if command -v logger >/dev/null; then
    printf '%s\n' "${unwritten[@]}" 2>/dev/null | logger -t deploy-guard >/dev/null 2>&1 &
  fi
  written+=("${unwritten[@]}")
  unwritten=()
}

append_to_journal() {
  local torn='' report
  open_state_dir || return
  if is_plain_file "$journal"; then
    if is_journal_full || [[ ! -w $journal ]]; then replace_journal; fi
  elif [[ -e $journal || -L $journal ]]; then
    echo "$journal is not a plain file"
    return 1
  fi
  if [[ ! -e $journal ]]; then
    : >>"$journal" || return
    share "$journal"
  fi
  [[ $(tail -c 1 "$journal" 2>/dev/null | tr '\0' x) == '' ]] || torn=$'\n'
  # dd makes it one write, so writers cannot interleave; printf alone writes in pieces.
  report=$({ printf %s "$torn" && printf '%s\n' "${unwritten[@]}"; } |
    dd obs=1048576 2>&1 >>"$journal") || {
    echo "${report%%$'\n'*}"
    return 1
  }
}

open_state_dir() {
  if may_write "$state_dir"; then
    open_directory "$state_dir" && return
  else
    explain_unwritable "$state_dir"
  fi
  echo "$error"
  return 1
}

is_journal_full() {
  local listing
  # shellcheck disable=SC2207 # only the size is used
  listing=($(ls -ln "$journal" 2>/dev/null))
  is_number "${listing[4]}" && ((listing[4] > journal_limit))
}

# Rotates a full journal, or copies one that was made before the directory was shared.
replace_journal() {
  take_turn "$state_dir" || return 0
  if is_journal_full; then
    rm -rf "$old_journal" && mv "$journal" "$old_journal"
  elif [[ -e $journal && ! -w $journal ]] && cat "$journal" >"$turn/journal.jsonl"; then
    share "$turn/journal.jsonl"
    mv -f "$turn/journal.jsonl" "$state_dir/"
  fi
  end_turn
}

# Prints the last $1 lines of both generations, or all of them.
print_journal() {
  local file
  if [[ -L $state_dir || (-e $state_dir && ! -x $state_dir) ]]; then
    journal_error="$state_dir cannot be read"
    return
  fi
  for file in "$old_journal" "$journal"; do
    [[ -e $file || -L $file ]] || continue
    echo
    is_plain_file "$file" && print_lines "$1" "$file" 2>/dev/null ||
      journal_error="$file cannot be read"
  done
}

print_lines() { if [[ $1 == all ]]; then cat "$2"; else tail -n "$1" "$2"; fi; }

# Sets `note_file` for the profile at path $1.
find_note() { note_file=$state_dir/profile.${1//\//%}; }

# $1 is a profile's path, a tab, and the note.
write_note() {
  local draft=$state_dir/draft.$$$RANDOM
  open_state_dir || return
  find_note "${1%%$'\t'*}"
  [[ ! -L $note_file && ! -d $note_file ]] || rm -rf "$note_file"
  if ! { write_file "$draft" "${1#*$'\t'}" && mv -f "$draft" "$note_file"; }; then
    rm -f "$draft"
    return 1
  fi
}
