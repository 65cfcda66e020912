# Where the system in the current folder keeps PostgreSQL's data, and whether any is there.
# A part of remote/contents.sh.

inspect_databases() {
  local folder file
  read_unit_variable . postgresql PGDATA
  [[ $folder != /* ]] || report_data_folder -
  # The folder has no prefix where `stateVersion` is before 22.05.
  for file in etc/{nixos-,}containers/*.conf; do
    [[ ! -f $file ]] || inspect_container "$file"
  done
}

# read_unit_variable SYSTEM SERVICE NAME: sets `folder` to its value, or to nothing.
read_unit_variable() {
  local file line quoted='^Environment=.*"'$3'=([^"]+)"' bare='^Environment=(.* )?'$3'="?([^" ]+)'
  folder=
  for file in "$1/etc/systemd/system/$2".service{,.d/*.conf}; do
    while read -r line || [[ -n $line ]]; do
      if [[ $line =~ $quoted ]]; then
        folder=${BASH_REMATCH[1]}
      elif [[ $line =~ $bare ]]; then
        folder=${BASH_REMATCH[2]}
      fi
    done <"$file"
  done
}

# One of `containers.NAME`, from its settings in file $1.
inspect_container() {
  local name=${1##*/} line system='' flags='' inside top
  name=${name%.conf}
  while read -r line; do
    case $line in
      SYSTEM_PATH=*) system=${line#*=} ;;
      EXTRA_NSPAWN_FLAGS=*) flags=${line#*=} ;;
    esac
  done <"$1"
  [[ -n $system ]] || return 0
  read_unit_variable "$system" postgresql PGDATA
  [[ $folder == /* ]] || return 0
  inside=$folder
  read_unit_variable . "container@$name" root
  [[ $folder == /* ]] || return 0
  top=${folder//%i/$name}
  folder=$top$inside
  follow_bind_mounts "$inside" "${flags//\"/}"
  # A source that starts with a plus is inside the container's root.
  [[ $folder != +* ]] || folder=$top${folder#+}
  if is_in_mount "$inside" <"$system/etc/fstab"; then
    printf 'postgresql %s hidden %s\n' "$name" "$folder"
  elif [[ $folder == /* ]]; then
    report_data_folder "$name"
  fi
}

# Whether the fstab on stdin mounts something other than / at or above path $1.
is_in_mount() {
  local target
  while read -r _ target _; do
    [[ $target != /?* || $1/ != "${target%/}"/* ]] || return 0
  done
  return 1
}

# Sets `folder` to the host's name for path $1, if one of systemd-nspawn's flags in $2 mounts it.
follow_bind_mounts() {
  local flags=${2//--bind /--bind=} source target deepest=''
  while [[ $flags == *--bind=* ]]; do
    flags=${flags#*--bind=}
    IFS=: read -r source target _ <<<"${flags%% *}"
    target=${target:-$source}
    target=${target%/}
    if [[ $1/ == "$target"/* && ${#target} -gt ${#deepest} ]]; then
      # With no source it is a temporary folder, which has nothing to lose.
      deepest=$target folder=${source:+${source%/}${1#"$target"}}
    fi
  done
}

# For `folder`, which is that of container $1, or the host's own if that is `-`.
report_data_folder() {
  local nearest=$root$folder state=empty
  while [[ ! -e $nearest && ! -L $nearest && -n $nearest ]]; do nearest=${nearest%/*}; done
  if [[ -e $root$folder/PG_VERSION ]]; then
    state=filled
  elif [[ ! -x ${nearest:-/} ]]; then
    state=hidden
  fi
  printf 'postgresql %s %s %s\n' "$1" "$state" "$folder"
}
