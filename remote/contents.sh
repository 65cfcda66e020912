# What closures hold, and whether the host has what they need. None of their code is run.
# Each line is a key and a value, which src/change/listing.rs reads.

# In the background, so that it overlaps with the rest of the request.
start_inspecting() {
  ((${#ask_inspected[@]} > 0)) || return 0
  exec 6< <(report_closures </dev/null 2>/dev/null)
}

# Prints nothing until it has all of it, as the inside of a JSON string. Two line ends come first,
# since a `read` that times out just as one arrives has taken it all the same.
report_closures() {
  printf '\n\n%s' "$(inspect_closures "${ask_inspected[@]}" | tr '\000-\011\013-\037' '[ *]' |
    sed -e 's/[\\"]/\\&/g' -e 's/$/\\n/' | tr -d '\n')"
}

# Sets `inspection`. A Nix that hangs must not cost the request its reply.
finish_inspecting() {
  local line seconds
  ((${#ask_inspected[@]} > 0)) || return 0
  for ((seconds = 0; seconds < 15; seconds++)); do
    if read -r -t 1 line <&6; then
      inspection=$(cat <&6)
      inspection=${inspection#$'\n'}
      break
    fi
    # A blank line tells the guard that the host is slow, and not silent.
    echo
  done
  exec 6<&-
}

# All at once, and printed in order.
inspect_closures() {
  (($# == 1)) || exec 5< <(inspect_closures "${@:2}")
  inspect_closure "$1"
  (($# == 1)) || cat <&5
}

inspect_closure() {
  local system label=''
  cd -P "$1" || return 0
  unwrap_system
  cd "$system" || return 0
  read_label
  printf 'closure %s\nsystem %s\nlabel %s\n' "$1" "$system" "$label"
  list_packages
  if [[ -f bin/switch-to-configuration ]]; then inspect_system; fi
}

# Prints the names in the closure that may hold a version. Nix is often off a login's PATH.
list_packages() {
  local paths PATH=$PATH:$running_system/sw/bin:$profiles_dir/default/bin
  [[ ! -O $HOME ]] || PATH+=:$HOME/.nix-profile/bin:$HOME/.local/state/nix/profile/bin
  if ! command -v nix-store >/dev/null; then
    echo 'unlisted nix-store was not found'
  elif paths=$(nix-store --query --requisites "$system" 2>&1); then
    echo listed
    printf '%s\n' "$paths" | sed -n 's|^/[^ ]*/[^-/]*-\([^ /]*-[0-9][^ /]*\)$|package \1|p'
  else
    echo "unlisted ${paths##*$'\n'}"
  fi
}

inspect_system() {
  local part link booted=$root/run/booted-system
  echo nixos
  [[ -e $booted ]] || booted=$running_system
  for part in kernel initrd kernel-modules; do
    [[ ! -e $booted/kernel || ! -e $part || $part -ef $booted/$part ]] || echo "unbooted $part"
  done
  for link in "$profiles_dir"/system{,-*-link}/specialisation/*; do
    [[ ! $link -ef . ]] || echo "specialisation ${link##*/}"
  done
  for link in etc/systemd/system/*.target.{wants,requires}/*; do
    [[ ! -L $link || etc/systemd/system/${link##*/} -ef /dev/null ]] || echo "wanted ${link#*/system/}"
  done
  prefix_lines inhibitors <switch-inhibitors
  prefix_lines crypttab <etc/crypttab
  inspect_databases
  inspect_mounts <etc/fstab
  [[ . -ef $running_system ]] || inspect_boot
}

prefix_lines() {
  local line
  while read -r line || [[ -n $line ]]; do printf '%s %s\n' "$1" "$line"; done
}

inspect_mounts() {
  local device rest path state
  while read -r device rest || [[ -n $device ]]; do
    path=${device//\"/}
    case $path in
      UUID=*) path=/dev/disk/by-uuid/${path#*=} ;;
      LABEL=*) path=/dev/disk/by-label/${path#*=} ;;
      PARTUUID=*) path=/dev/disk/by-partuuid/${path#*=} ;;
      PARTLABEL=*) path=/dev/disk/by-partlabel/${path#*=} ;;
      '' | '#'*) continue ;;
    esac
    # fstab and udev spell a space differently, and fstab escapes udev's backslashes.
    path=${path//\\040/\\x20}
    path=${path//\\134/\\}
    state=lacking
    if [[ $path != /dev/* || -e $root$path ]]; then
      state=there
    elif [[ ! . -ef $running_system ]] && is_named_by_system "${path##*/}"; then
      state=named
    fi
    printf 'mount %s %s %s\n' "$state" "$device" "$rest"
  done
}

# Whether something in the system that can make a device has the word $1.
is_named_by_system() {
  local scripts services=(etc/systemd/system/*.service{,.d/*.conf})
  scripts=$(grep -ohs '/nix/store/[^ "]*-unit-script-[^ "]*' "${services[@]}")
  # shellcheck disable=SC2086 # store paths have no spaces
  grep -qsFw -e "$1" activate etc/crypttab etc/mdadm.conf etc/{repart.d,tmpfiles.d}/* \
    etc/udev/rules.d/99-local.rules "${services[@]}" $scripts
}
