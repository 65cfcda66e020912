# The host's journal.

journal=$state_dir/journal.jsonl
old_journal=$state_dir/journal.1.jsonl
journal_limit=8388608
# From a listing that no write has followed yet.
journal_size=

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
  local lines
  ((${#unwritten[@]} > 0)) || return 0
  printf -v lines '%s\n' "${unwritten[@]}"
  if ! { prepare_journal && append_to_journal "$lines"; }; then
    to_text "$error"
    journal_error=${text:-"$journal cannot be written"}
  fi
  if command -v logger >/dev/null; then
    logger -t deploy-guard >/dev/null 2>&1 <<<"${lines%$'\n'}" &
  fi
  written+=("${unwritten[@]}")
  unwritten=()
}

# Does all that is slow, once a request. Sets `torn` if the last line lacks its end.
prepare_journal() {
  [[ -z $is_journal_ready ]] || return 0
  may_write "$state_dir" || { explain_unwritable "$state_dir" && return 1; }
  if is_plain_file "$journal"; then
    if [[ ! -w $journal ]] || is_journal_full; then replace_journal; fi
  elif [[ -e $journal || -L $journal ]]; then
    error="$journal is not a plain file"
    return 1
  fi
  if [[ ! -e $journal ]]; then
    open_directory "$state_dir" && attempt create_journal || return
    share "$journal"
  fi
  torn=
  [[ ! -s $journal ]] || ends_in_newline "$journal" || torn=$'\n'
  # A request that is sent again may have got as far as its entry the first time.
  if ((${#ask_cancels[@]} > 0)) && attempt tail -n 50 "$journal"; then recent_entries+=$output; fi
  is_journal_ready=1 journal_size=
}

# It starts a process only to learn why a write has failed, which may have left half a line.
append_to_journal() {
  if ! append_text "$torn$1" 2>/dev/null && ! attempt append_text $'\n'"$1"; then
    error=${error%%$'\n'*}
    return 1
  fi
  torn=
}

create_journal() { printf '' >>"$journal"; }

# In whole lines, so that writers cannot interleave: printf writes a long line in pieces.
append_text() {
  local status
  # It creates the journal if that has just been rotated.
  umask 022
  if ((${#1} < 1000)); then
    printf %s "$1" >>"$journal"
  else
    printf %s "$1" | dd obs=1048576 >>"$journal"
  fi
  status=$?
  umask "${shared_umask:-022}"
  return "$status"
}

ends_in_newline() { read -r _ < <(exec tail -c 1 "$1" 2>/dev/null); }

is_journal_full() {
  local size
  [[ -n $journal_size ]] || list_directories
  size=$journal_size journal_size=
  is_number "$size" && ((size > journal_limit))
}

# Rotates a full journal, or copies one that was made before the directory was shared.
replace_journal() {
  local mutex
  open_directory "$state_dir" && lock_mutex "$state_dir" || return 0
  if is_journal_full; then
    rm -rf "$old_journal" && mv "$journal" "$old_journal"
  elif [[ -e $journal && ! -w $journal ]] && cat "$journal" >"$mutex/journal.jsonl"; then
    share "$mutex/journal.jsonl"
    mv -f "$mutex/journal.jsonl" "$state_dir/"
  fi
  unlock_mutex
} 2>/dev/null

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
