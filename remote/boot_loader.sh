# What the boot loader would make of the system in the current folder. A part of remote/contents.sh.

inspect_boot() {
  local boot_dir
  [[ -e kernel ]] || return 0
  for boot_dir in "$root"/{boot,efi,boot/efi,boot}; do
    [[ ! -d $boot_dir/EFI/nixos ]] || break
  done
  find_pinned_entry
  [[ kernel -ef $profiles_dir/system/kernel && initrd -ef $profiles_dir/system/initrd ]] ||
    measure_boot_folder
}

# `bootctl set-default` beats the default that an installer writes, while its entry exists.
find_pinned_entry() {
  local entry variable=LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f
  local file=$root/sys/firmware/efi/efivars/$variable entries=$boot_dir/loader/entries
  [[ -r $file ]] || return 0
  entry=$(tr -cd '[:print:]' <"$file")
  [[ -n $entry && $entry != *[*?]* ]] || return 0
  file=$entries/${entry%.conf}.conf
  [[ $entry != nixos-* || ! -x $entries || -e $file ]] || return 0
  grep -qsF "init=$system/init" "$file" || echo "pinned $entry"
}

measure_boot_folder() {
  local usage copies link part system
  # shellcheck disable=SC2207 # only the free blocks and the mount point are used
  usage=($(df -Pk "$boot_dir" | tail -n 1))
  if [[ -d $boot_dir && ! -x $boot_dir ]]; then
    echo "boot-hidden ${boot_dir#"$root"}"
    return
  elif [[ -d $boot_dir/EFI/nixos ]]; then
    copies=$boot_dir/EFI/nixos
    echo "boot-frees-first $(find_generation_limit bin/switch-to-configuration 2)"
  elif [[ -d $boot_dir/kernels ]]; then
    copies=$boot_dir/kernels
  elif [[ -d $boot_dir/nixos || ${usage[5]} == "$boot_dir" ]]; then
    # extlinux gets copies even where /boot is on the store's file system.
    copies=$boot_dir/nixos
  else
    # The boot loader reads the kernel from the store.
    return
  fi
  echo "boot-free ${usage[3]} ${boot_dir#"$root"}"
  for part in kernel initrd; do
    [[ ! -e $part ]] || echo "boot-needs $(wc -c <$part) $(readlink $part)"
  done
  # shellcheck disable=SC2012 # only the sizes and the store names are used
  ls -lnL "$copies" | prefix_lines boot-has
  for link in "$profiles_dir"/system-*-link; do
    cd -P "$link" || continue
    unwrap_system
    for part in "$system"/{,specialisation/*/}{kernel,initrd}; do
      [[ ! -L $part ]] || echo "boot-used ${link##*/} $(readlink "$part")"
    done
  done
}

# Prints `configurationLimit`, which is in the installer: at most $2 scripts away from script $1.
find_generation_limit() {
  local next
  sed -n -e 's/^CONFIGURATION_LIMIT = [^0-9]*\([0-9][0-9]*\).*/\1/p' \
    -e 's/.*--configuration-limit[ =]\([0-9][0-9]*\).*/\1/p' "$1" | grep -m 1 . && return
  (($2 > 0)) || return
  while read -r next; do
    [[ -f $next ]] && find_generation_limit "$next" $(($2 - 1)) && return
  done < <(grep -aoE "/nix/store/[a-z0-9]+-[^ /\"']*(boot|install)[A-Za-z0-9/._-]*" "$1")
  return 1
}
