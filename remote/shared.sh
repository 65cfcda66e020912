# Root in directories that a group may write. Between any check and the write that follows it, a
# member could put a link in a file's place, so the kernel has to be the one that refuses links.

shielded_dirs='' was_listed=''

# Sets `writable_dirs` and `journal_size`. The journal has to be measured anyway, so the modes cost
# no process of their own.
list_directories() {
  local output error dir end=$'\n'
  local writable="${end}d(....w|.......w)[^$end]* " size="${end}-[^ ]*( +[0-9]+){3} +([0-9]+) "
  LS_BLOCK_SIZE=1 attempt ls -ldn "$run_dir" "$state_dir" "$durable_dir" "$journal"
  output=$end$output$end was_listed=1 writable_dirs='' journal_size=0
  for dir in "$run_dir" "$state_dir" "$durable_dir"; do
    [[ ! $output =~ $writable"$dir"$end ]] || writable_dirs+="[$dir]"
  done
  [[ ! $output =~ $size ]] || journal_size=${BASH_REMATCH[2]}
}

is_only_reading() {
  [[ ($ask_op == look || $ask_op == read_journal) && -z $ask_tidy ]] &&
    ((${#ask_entries[@]} + ${#ask_notes[@]} + ${#ask_origins[@]} + ${#ask_cancels[@]} == 0))
}

# Where there is such a directory, goes on with this request in a mount namespace in which no link
# inside it is followed. Only Linux can do that.
refuse_links() {
  local dir shared=()
  ((EUID == 0)) || return 0
  [[ -n $was_listed ]] || is_only_reading || list_directories
  for dir in "$run_dir" "$state_dir" "$durable_dir"; do
    if [[ -d $dir && ! -L $dir ]] && looks_shared "$dir"; then shared+=("$dir"); fi
  done
  [[ ${shared[*]} != "$shielded_dirs" ]] || return 0
  shielded_dirs=${shared[*]}
  # There is no way back from exec.
  unshare --mount --propagation slave true 2>/dev/null </dev/null || return 0
  exec unshare --mount --propagation slave "$BASH" --norc /dev/fd/7 "${shared[@]}" 7< <(
    # shellcheck disable=SC2016 # the helper's own variables are those in lower case
    eval declare -p '${!'{a..z}'@}'
    declare -f
    echo 'answer_without_links "$@"'
  )
}

answer_without_links() {
  local dir
  for dir; do mount -n --bind -o nosymfollow "$dir" "$dir"; done 2>/dev/null </dev/null
  answer
  serve
}
