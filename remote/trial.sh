# A trial boot under systemd-boot. Follows password.sh. Each step fails with `error`.
#
# Nothing here outlasts the next deploy by any tool. The old system is made the default in loader.conf,
# which NixOS rewrites. The one-shot variable names a copy of the new system's entry, which NixOS
# deletes, and systemd-boot ignores a variable that names no entry.

# To NixOS, this is the entry of a profile that no longer exists.
trial_entry=nixos-deploy-guard-trial-generation-1.conf
set_aside='# until the trial has passed: '

# as_root PREFIX PASSWORD STEP ARGUMENT...: runs a step as root.
as_root() {
  local output
  output=$(
    {
      print_padded_password "$2"
      printf '\0%s\n' 'export LC_ALL=C'
      declare -p root run_dir durable_dir profiles_dir running_system efi_variables loader_guid \
        trial_file trial_mark reached_file trial_entry set_aside
      declare -f
      printf '%q ' run_step "${@:3}"
      echo '</dev/null'
    } | "$login_shell" -c "$1$bash_after_nul" 2>&1
  )
  result=${output##*$'\n'step-result }
  if [[ $result == "$output" ]]; then
    to_text "${output:-it printed nothing}"
    result='{"Err":"'$text'"}'
  fi
}

run_step() {
  local json=null error='' conf entries
  PATH=$PATH:$running_system/sw/bin
  if find_loader && "$@"; then
    json='{"Ok":'$json'}'
  else
    to_text "${error:-$1 failed}"
    json='{"Err":"'$text'"}'
  fi
  printf '\nstep-result %s' "$json"
}

fail() { error=$1 && return 1; }

# Sets `conf` and `entries`.
find_loader() {
  attempt bootctl --print-esp-path && conf=${output##*$'\n'}/loader/loader.conf || return
  attempt bootctl --print-boot-path && entries=${output##*$'\n'}/loader/entries || return
  is_plain_file "$conf" || fail "it has no $conf"
}

# Before the deploy. Its result is what an unfinished trial falls back on, or an empty string.
check_loader() {
  local held='' fallback
  check_firmware || return
  if read_mark; then held=$fallback; fi
  find_fallback '' "$held" || return
  to_text "$held"
  json='"'$text'"'
}

check_firmware() {
  if [[ $(loader_variable LoaderEntryDefault)$(loader_variable LoaderEntryPreferred) ]]; then
    fail 'an EFI variable pins its default entry'
  elif [[ ! -w $efi_variables || $(loader_variable LoaderFirmwareInfo) == *U-Boot* ]]; then
    fail 'its firmware may not keep EFI variables'
  elif [[ ! -w $conf ]]; then
    fail "$conf cannot be written"
  fi
}

# hold_after_activation PREFIX READS_PASSWORD BEFORE KEPT: the last command of the activation's task, so
# it needs neither the guard nor the lease. BEFORE is what the profile had, and KEPT is for hold_default.
hold_after_activation() {
  local secret='' profile=$profiles_dir/system
  # With no trial under way, what was the default or runs may stay the default, as after a failure.
  if [[ -z $4 ]] && [[ $profile -ef $3 || $profile/init -ef $running_system/init ]]; then return; fi
  if [[ $2 == true ]]; then IFS= read -r secret || return; fi
  hold_as_root "$1" "$secret" "$4"
}

# hold_as_root PREFIX PASSWORD KEPT: an activation may have changed the password,
# and sudo would then try each line of the step as one.
hold_as_root() {
  [[ -z $2 ]] || run_with_password "$2" "$1sh -c :" || return
  as_root "$1" "$2" hold_default "$3"
}

# After the deploy: makes the old system the default again. $1 is the result of check_loader.
hold_default() {
  local new system entry fallback fallback_entry rest
  unwrap "$profiles_dir/system"
  if read_mark && [[ $new == "$system" ]]; then
    write_trial ''
    return
  fi
  new=$system
  check_firmware && find_entry "$new" || return
  if ! find_fallback "$new" "$1"; then
    # There is nothing to try on a host that has booted this very system.
    [[ $new -ef $root/run/booted-system ]]
    return
  fi
  attempt sed -E "s/^[[:space:]]*(default|preferred)[[:space:]]/$set_aside&/" "$conf" && rest=$output || return
  write_trial '' &&
    replace_file "$conf" "$trial_mark $new $fallback"$'\n'"default $fallback_entry"$'\n'"$rest"
}

# Has the next boot alone start the new system. $1 is how many seconds the module's timer waits.
order_trial() {
  local new entry fallback system has_timer=false
  # NixOS's initrd then panics where it would wait for a console. Of two `panic` parameters the later
  # one counts, so the system's own does.
  local parameters="panic=5 boot.panic_on_fail deploy-guard.trial=$1"
  read_mark || fail 'something else has set the boot default' || return
  find_entry "$new" || return
  attempt sed -E "s/^options[[:space:]]/&$parameters /" "$entries/$entry" &&
    replace_file "$entries/$trial_entry" "$output" || return
  read_boot_id
  attempt bootctl set-oneshot "$trial_entry" && write_trial "$boot" || return
  [[ ! -e $new/etc/systemd/system/deploy-guard-trial.service ]] || has_timer=true
  unwrap "$fallback"
  json='{"fallback":{"target":"'$fallback'","system":"'$system'"},"has_timer":'$has_timer'}'
}

# After that boot, or in its place. The default stays as it is. $1 is `true` if the boot has failed.
end_order() {
  local new fallback
  # Creates no file through a link that a deployer has put there.
  (set -C && : >"$reached_file") 2>/dev/null
  if [[ $(loader_variable LoaderEntryOneShot) == *"$trial_entry" ]]; then
    attempt bootctl set-oneshot '' || return
  fi
  attempt rm -f "$entries/$trial_entry" || return
  if [[ $1 != true ]] && read_mark; then write_trial ''; fi
}

# Gives loader.conf back the default that the deploy wrote, unless a later one has replaced the file.
pass_trial() {
  local new fallback
  end_order false || return
  if read_mark; then
    attempt sed -e 1,2d -e "s/^$set_aside//" "$conf" && replace_file "$conf" "$output" || return
  fi
  attempt rm -f "$trial_file"
}

# Sets `new` and `fallback` from loader.conf. Unlike the trial's file, only root can write that.
read_mark() {
  local line
  read_first_line "$conf"
  [[ $line == "$trial_mark "* ]] || return
  line=${line#"$trial_mark "}
  new=${line%% *} fallback=${line#* }
}

# Sets `fallback` to the target of a generation that does not hold system $1, and `fallback_entry`.
# That is $2 if it still can be booted, else what runs, else what was booted.
find_fallback() {
  local candidate system entry booted=$root/run/booted-system
  # A later release may have converted data that the booted one can no longer read.
  [[ $(release_of "$booted") == "$(release_of "$running_system")" ]] || booted=
  error=
  for candidate in "$2" "$running_system" "$booted"; do
    if [[ -n $candidate ]] && find_generation "$candidate" && [[ $system != "$1" ]] && find_entry "$system"; then
      fallback_entry=$entry
      return 0
    fi
  done
  fail "${error:-no earlier generation is known to work}"
}

release_of() { cut -d . -f 1,2 "$1/nixos-version" 2>/dev/null; }

# Sets `fallback` and `system` for a generation that holds system $1, or has it as a specialisation.
find_generation() {
  local wanted link other
  unwrap "$1" && wanted=$system || return
  for link in "$profiles_dir"/system-*-link; do
    unwrap "$link" || continue
    for other in "$system" "$system"/specialisation/*; do
      if [[ $other -ef $wanted ]]; then fallback=$PWD && return 0; fi
    done
  done
  return 1
}

# Sets `system` to the one that $1 is or wraps.
unwrap() { cd -P "$1" 2>/dev/null && unwrap_system; }

# Sets `entry` to the name of a loader entry that starts system $1, and whose files are there.
find_entry() {
  local file key rest is_match is_whole
  for file in "$entries"/nixos*.conf; do
    entry=${file##*/} is_match='' is_whole=1
    [[ -f $file && $entry != "$trial_entry" ]] || continue
    [[ $entry != *+* ]] || fail 'its boot loader counts boots by itself' || return
    while read -r key rest || [[ $key ]]; do
      case $key in
        options) [[ " $rest " != *" init=$1/init "* ]] || is_match=1 ;;
        linux | initrd) [[ -s ${entries%/loader/entries}/$rest ]] || is_whole= ;;
      esac
    done <"$file"
    [[ -z $is_match || -z $is_whole ]] || return 0
  done
  fail "its boot menu has no entry for $1"
}

# Writes `new` and `fallback` to the trial's file. $1 is the boot id of the order, or empty.
write_trial() {
  local system
  umask 022
  unwrap "$fallback" && attempt mkdir -p "$durable_dir" || return
  replace_file "$trial_file" \
    "$(printf '%s\n' version=1 "conf=$conf" "system=$new" "fallback=$system" "ordered_in=$1" \
      "profile=$(identify_system_link)")"
}

# Puts text $2 in file $1. It is on the disk before and after the rename, since a reset may follow.
replace_file() {
  local draft=${1%/*}/deploy-guard.draft
  attempt write_file "$draft" "$2" && attempt sync "$draft" && attempt mv -fT "$draft" "$1" &&
    attempt sync "$1" "${1%/*}"
}
