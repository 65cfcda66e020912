# The changes to a freeze. Each runs under the mutex, so that no lease is granted meanwhile.

start_freeze() {
  local text
  printf -v text '%s\n' version=1 "id=$ask_call" "holder=$ask_holder" "reason=$ask_reason" \
    "since=$now" "ttl=$ask_length" "boot=$boot" "skew=${ask_now:+$((now - ask_now))}"
  attempt write_durable "$freeze_file" "${text%$'\n'}" || return
  flush=now
  add_lease_event frozen '"length_s":'"${ask_length/never/null},"
}

end_freeze() {
  [[ -z $is_frozen ]] || record_ahead thawed '"previous_holder":"'"$freeze_holder"'",'
  remove_durable "$freeze_file" && flush=now
}

# Journals that a grant passes the freeze.
record_ignored_freeze() {
  local detail="frozen by $freeze_holder${freeze_reason:+: $freeze_reason}"
  [[ -n $is_frozen && $ask_passes_freeze == flag && $ask_op == take ]] || return 0
  record_ahead override '"flag":"--ignore-freeze","detail":"'"$detail"'",'
}
