# Text, time and files, the same on every system.

# Text travels and is stored as the inside of a JSON string, so it is copied and never decoded.
is_text() {
  [[ $1 == *[\"\\[:cntrl:]]* ]] || return 0
  local pattern='^([^"\\[:cntrl:]]|\\["\\/bfnrt]|\\u00[0-9a-f][0-9a-f])*$'
  [[ $1 =~ $pattern ]]
}

# Bash runs what it finds in arithmetic, so nothing stored gets there without passing this.
is_number() { [[ -n $1 && $1 != *[!0-9]* && $1 != 0?* && ${#1} -le 15 ]]; }

is_ttl() { [[ $1 == never ]] || { is_number "$1" && ((${#1} < 12)); }; }

# Sets `text` to $1 in that form.
to_text() {
  local backslash=$'\\'
  text=${1:0:2000}
  [[ $text == *[\"\\[:cntrl:]]* ]] || return 0
  text=${text//"$backslash"/"$backslash$backslash"}
  text=${text//\"/$backslash\"}
  text=${text//[[:cntrl:]]/ }
}

# Sets `path` to what the text $1 stands for. A path with a control character in it is not found.
to_path() {
  local backslash=$'\\' mark=$'\2'
  path=${1//"$backslash$backslash"/$mark}
  path=${path//"$backslash"\"/\"}
  path=${path//$mark/"$backslash"}
}

# Sets `now`, in milliseconds.
read_clock() {
  if [[ -n $EPOCHREALTIME ]]; then
    now=$((${EPOCHREALTIME/[.,]/} / 1000))
  else
    now=$(($(date +%s) * 1000))
  fi
}

read_sysctl() { PATH=$PATH:/usr/sbin:/sbin sysctl -n "$1" 2>/dev/null; }

read_boot_id() {
  local file=$root/proc/sys/kernel/random/boot_id
  if [[ -r $file ]]; then
    read -r boot <"$file"
  else
    boot=$(read_sysctl kern.bootsessionuuid)
  fi
  is_text "$boot" || boot=
}

is_plain_file() { [[ -f $1 && ! -L $1 ]]; }

# Sets `line` to the first line of the plain file $1, reading no more than any of ours holds.
read_first_line() {
  line=
  is_plain_file "$1" && { IFS= read -r -n 16384 line <"$1"; } 2>/dev/null
}

command_ms=0

# Runs a command, and leaves what it printed in `output`, and in `error` too if it fails.
attempt() {
  local began=${EPOCHREALTIME/[.,]/} status
  # Bash would fork twice for a command that has a redirection of its own.
  output=$(exec 2>&1 && "$@")
  status=$?
  [[ -z $began ]] || command_ms=$(((${EPOCHREALTIME/[.,]/} - began) / 1000))
  ((command_ms >= 0)) || command_ms=0
  # A blank line tells the guard that the host is slow, and not silent.
  [[ -n $began ]] && ((command_ms < 20)) || echo
  ((status == 0)) || error=$output
  return "$status"
}

# Always a new file: in a shared directory, another account may have put a link in its place.
write_file() {
  local status
  [[ ! -e $1 && ! -L $1 ]] || rm -rf "$1"
  set -C
  printf '%s\n' "$2" >"$1"
  status=$?
  set +C
  return "$status"
}

# As `attempt write_file`, but it starts a process only to learn why a write has failed.
attempt_write() { write_file "$@" 2>/dev/null || attempt write_file "$@"; }

# Creates directory $1 if need be, and arranges that whoever may write there may also replace
# what we put there. `share` finishes that where the directory is not setgid.
open_directory() {
  local listing
  umask 022
  shared_umask=022 share_group=
  [[ -d $1 ]] || attempt mkdir -p "$1" || return
  # The usual one is not worth a process.
  ((EUID != 0)) || looks_shared "$1" || return 0
  attempt ls -ldn "$1"
  # shellcheck disable=SC2206 # only the mode and the numeric group are used
  listing=($output)
  case ${listing[0]} in
    ????????w*) shared_umask=000 ;;
    ?????ws*) shared_umask=002 ;;
    ?????w*) shared_umask=002 share_group=${listing[3]} ;;
  esac
  umask $shared_umask
}

# Those that a listing has shown a group, or everyone, to be able to write. Each is in brackets.
writable_dirs=

# For root: whether others may write to directory $1. Bash can test anything but its mode.
looks_shared() { [[ $writable_dirs == *"[$1]"* || ! -O $1 || ! -G $1 || -g $1 || -k $1 ]]; }

share() { [[ -z $share_group ]] || chgrp -h "$share_group" "$1" 2>/dev/null || true; }

# Sets `error` to why `may_write $1` fails.
explain_unwritable() {
  local nearest=$1
  [[ -d $1 ]] || nearest=${1%/*}
  if [[ -L $1 || (-e $1 && ! -d $1) ]]; then
    error="$1 is not a directory"
  elif [[ ! -d ${1%/*} ]]; then
    error="${1%/*} does not exist"
  elif ((EUID == 0)) || [[ $({ : >"$nearest/.deploy-guard-probe"; } 2>&1) == *Read-only* ]]; then
    error="$1: Read-only file system"
  else
    error="$1: Permission denied${sudo_error:+ ($sudo_error)}"
  fi
}
