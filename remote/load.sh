# Bash reads a piped script one byte at a time, which would cost more than all that the helper does.

# Reads the next $1 bytes of stdin, the rest of the helper, and runs them if they all arrive.
load() {
  local script exactly=-n
  ((BASH_VERSINFO[0] < 5)) || exactly=-N
  IFS= read -r -d '' "$exactly" "$1" script && eval "$script"
}
