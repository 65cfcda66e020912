# What the host really runs.

running_system=$root/run/current-system
profiles_dir=$root/nix/var/nix/profiles
trial_file=$durable_dir/trial
trial_mark='# deploy-guard trial:'
# Tells the NixOS module's timer that the guard has got in.
reached_file=$run_dir/.reached
system_version='' versioned_system=''

# Sets `facts`: the profiles asked for, the system, and every profile that has a note.
gather_facts() {
  local profile dir file json links='' locations='' activations='' parent='' has_new_kernel=null
  local notes='' upgrades_itself=false
  for profile in "${ask_profiles[@]}"; do
    to_path "$profile"
    locate_profile "$path"
    describe_link "$path"
    to_text "$path"
    seen+=("$path"$'\t\t')
    locations+=${locations:+,}'"'$profile'":"'$text'"'
  done
  describe_link "$profiles_dir/system"
  describe_link "$running_system"
  for dir in "${note_dirs[@]}"; do
    for file in "$dir"/profile.%*; do
      path=${file##*/profile.}
      if is_plain_file "$file"; then describe_link "${path//\%//}"; fi
    done
  done
  read_system_version
  facts='{"boot":"'$boot'","paths":{'$locations'},"links":{'$links'},"nixos_version":"'$system_version'"'
  find_specialised_system
  compare_kernels
  if may_precede_activation; then find_activations; fi
  for file in "$running_system"/etc/systemd/system/nixos-upgrade.{timer,service}; do
    [[ ! -f $file ]] || upgrades_itself=true
  done
  facts+=',"upgrades_itself":'$upgrades_itself
  facts+=',"activations":['$activations']'
  trial_to_json
  facts+=',"trial":'$json
  facts+=',"specialisation_of":"'$parent'","has_new_kernel":'$has_new_kernel'}'
}

# Sets `parent` if the running system is a specialisation of some generation.
find_specialised_system() {
  local candidate system
  for candidate in "$profiles_dir"/system{,-*-link}/specialisation/*; do
    if [[ $candidate -ef $running_system ]] && cd -P "${candidate%/specialisation/*}"; then
      unwrap_system
      cd / && to_text "$system" && parent=$text
      return
    fi
  done
}

# Sets `has_new_kernel`, unless the host has no kernel of its own to compare.
compare_kernels() {
  local part booted=$root/run/booted-system
  [[ -e $booted/kernel && -e $profiles_dir/system/kernel ]] || return 0
  has_new_kernel=false
  for part in kernel initrd kernel-modules; do
    [[ -e $booted/$part || -e $profiles_dir/system/$part ]] || continue
    [[ $booted/$part -ef $profiles_dir/system/$part ]] || has_new_kernel=true
  done
}

# Fails unless a trial (remote/trial.sh) keeps the system profile from being the boot default. Sets
# `trial_system` and `trial_fallback`, and `trial_ordered_in` to the boot id during which its one boot
# was ordered, unless that boot has been seen to work.
#
# The truth is the first line of loader.conf, which every deploy by any tool rewrites. The trial's own
# file says where that is, so that no other host has its boot partition read.
read_trial() {
  local content value line
  [[ -e $trial_file ]] && read_content "$trial_file" || return
  find_value system "$content" && trial_system=$value
  find_value fallback "$content" && trial_fallback=$value
  find_value ordered_in "$content" && trial_ordered_in=$value
  find_value conf "$content"
  if [[ -r $value ]]; then
    read_first_line "$value"
    [[ $line == "$trial_mark $trial_system "* ]]
  else
    # Most boot partitions are for root alone.
    find_value profile "$content"
    [[ -n $value && $value == "$(identify_system_link)" ]]
  fi
}

# Every deploy makes the profile's link anew, even one of the system that is there already.
identify_system_link() { stat -c %i.%Y "$profiles_dir/system" 2>/dev/null; }

# Sets `json`.
trial_to_json() {
  local trial_system trial_fallback trial_ordered_in
  json=null
  read_trial || return 0
  to_text "$trial_system" && json='{"system":"'$text'"'
  to_text "$trial_fallback" && json+=',"fallback":"'$text'"'
  to_text "$trial_ordered_in" && json+=',"ordered_in":"'$text'"}'
}

# Sets `system` to the system that the current folder holds. deploy-rs wraps a system in a tree of
# links, and a flake may wrap that again; what runs and boots is the system inside.
unwrap_system() {
  local here=$PWD file link
  system=$here
  if [[ -L bin && -f bin/switch-to-configuration ]] && cd -P ./bin; then
    [[ $PWD != */bin ]] || system=${PWD%/bin}
    cd "$here" || return
  fi
  for file in nixos-version darwin-version.json; do
    while [[ -L $system/$file && -f $system/$file ]]; do
      link=$(readlink "$system/$file")
      [[ $link == /*/$file ]] || break
      system=${link%/*}
    done
  done
}

# Sets `system_version`. The program is run once for each system.
read_system_version() {
  local system=''
  if cd -P "$running_system" 2>/dev/null; then system=$PWD && cd / || return; fi
  [[ $system != "$versioned_system" ]] || return 0
  read_version "$running_system"
  system_version=$text versioned_system=$system
}

# Sets `text` to what the system at $1 says of itself.
read_version() {
  if [[ -f $1/darwin-version.json ]]; then
    to_text "$(cat "$1/darwin-version.json")"
  elif [[ -x $1/sw/bin/nixos-version || $1 == "$running_system" ]]; then
    to_text "$(PATH=$1/sw/bin:$PATH nixos-version --json)"
  else
    text=
  fi 2>/dev/null </dev/null
}

# Sets `machine` to what two logins have in common if they lead to the same lease. The boot id is
# not enough, since containers share their host's.
identify_machine() {
  local folder=${run_dir%/*}/.
  [[ -n $boot ]] || return 0
  attempt stat -c %d.%i "$folder" || attempt stat -f %d.%i "$folder" || return 0
  to_text "$boot/$output"
  machine=$text
}

# Sets `path` to where deploy-rs keeps $1, which is a path already or else USER/NAME.
locate_profile() {
  local user=${1%%/*} name=${1#*/} home=/nonexistent
  # deploy-rs leaves a name unquoted, so the host's shell drops its backslashes.
  # shellcheck disable=SC2162
  [[ $name != *\\* ]] || read name <<<"$name"
  if [[ -z $user ]]; then
    path=$1
  elif [[ $1 == root/system ]]; then
    path=$profiles_dir/system
  elif [[ $user == root || -d $profiles_dir/per-user/$user ]]; then
    path=$profiles_dir/per-user/$user/$name
  else
    # Only eval expands ~USER. It sees nothing but a plain account name.
    [[ $user == *[!A-Za-z0-9._-]* ]] || eval "home=~$user"
    home=$home/.local/state
    [[ $user != "$USER" ]] || home=${XDG_STATE_HOME:-$home}
    path=$home/nix/profiles/$name
  fi
}

# Adds path $1 to `links`, unless this account cannot see whether it exists.
describe_link() {
  local target='' system='' label='' note json
  to_text "$1"
  json='"'$text'":'
  [[ $links != *"$json"* ]] || return 0
  if [[ $1 == /* ]] && cd -P "$1" 2>/dev/null; then
    target=$PWD
    unwrap_system
    read_label
    seen+=("$1"$'\t'"$target"$'\t'"$system")
    cd / || return
  elif ! is_seen_missing "$1"; then
    return 0
  fi
  read_note "$1" "$target"
  to_text "$target" && json+='{"target":"'$text'"'
  to_text "$system" && json+=',"system":"'$text'"'
  to_text "$label" && json+=',"label":"'$text'","note":"'$note'"'
  notes+=$note
  [[ -z $target ]] || describe_newest "$1"
  # That takes more programs, so it is left out where the guard has no deploy or has made this one.
  if [[ -n $target && $notes == *target* && $notes != *'\":\"'"$target"* ]]; then
    describe_change "$1"
  fi
  links+=${links:+,}$json'}'
}

# Whether profile $1, which cannot be entered, is really not there. Its folder may be missing too.
is_seen_missing() {
  local dir=${1%/*} default=/.local/state/nix/profiles
  [[ $1 == /* && $1 != /nonexistent/* ]] || return
  while [[ -n $dir && ! -e $dir && ! -L $dir ]]; do dir=${dir%/*}; done
  [[ -x $dir/ ]] || return
  [[ ${1%/*} == *"$default" ]] || return 0
  # An XDG_STATE_HOME that only the activation sees puts it elsewhere, and Nix then has a root there.
  ! readlink "$root"/nix/var/nix/gcroots/auto/* | grep -F "/nix/profiles/${1##*/}-" |
    grep -qvF -e "$default/" -e "$profiles_dir/"
} 2>/dev/null

# Adds to `json` the newest generation of profile $1, and whether the profile has another target.
describe_newest() {
  local link number newest=0
  for link in "$1"-[1-9]*-link; do
    number=${link#"$1"-} && number=${number%-link}
    if [[ $number != *[!0-9]* ]] && ((${#number} < 16 && number > newest)); then newest=$number; fi
  done
  ((newest > 0)) || return 0
  json+=',"newest":'$newest
  [[ $1-$newest-link -ef $1 ]] || json+=',"is_set_back":true'
}

# Adds to `json` the generation that path $1 points to, when that was made, and from what.
describe_change() {
  local link=$1 name number
  name=$(readlink "$1")
  number=${name%-link} && number=${number##*-}
  if [[ $name == *-link && $number =~ ^[1-9][0-9]{0,14}$ ]]; then
    json+=',"generation":'$number
    link=${1%/*}/${name##*/}
  fi
  if attempt stat -c %Y "$link" || attempt stat -f %m "$link"; then
    [[ ! $output =~ ^[1-9][0-9]{0,14}$ ]] || json+=',"changed_s":'$output
  fi
  # Only root can change the system profile, so its program is safe to run.
  if [[ $1 == "$profiles_dir/system" ]]; then
    read_version "$1"
    json+=',"version":"'$text'"'
    if [[ -f $running_system/etc/systemd/system/nixos-upgrade.timer ]]; then describe_upgrades; fi
  fi
}

# Adds to `json` since when `system.autoUpgrade` has not run, where systemd can vouch for that. It
# forgets the service's last run unless the timer is active.
describe_upgrades() {
  local ended=0 state pattern='EnterTimestamp=@([1-9][0-9]{0,14})'
  local show=(timeout 3 systemctl show --timestamp=unix --property=ActiveState)
  local PATH=$PATH:$running_system/sw/bin
  attempt "${show[@]}" --property=InactiveEnterTimestamp nixos-upgrade.service || return 0
  state=$output
  [[ $state == *ActiveState=inactive* || $state == *ActiveState=failed* ]] || return 0
  [[ ! $state =~ $pattern ]] || ended=${BASH_REMATCH[1]}
  attempt "${show[@]}" --property=ActiveEnterTimestamp nixos-upgrade.timer || return 0
  if [[ $output == *ActiveState=active* && $output =~ $pattern ]] && ((ended == 0)); then
    ended=${BASH_REMATCH[1]}
  fi
  ((ended == 0)) || json+=',"no_upgrade_since_s":'$ended
}

# Sets `label` if the current folder is a system that has one.
read_label() {
  if [[ -f nixos-version ]]; then
    { read -r -n 200 label <nixos-version; } 2>/dev/null
  elif [[ -f darwin-version.json ]]; then
    label=$(sed -n 's/.*"darwinLabel" *: *"\([^"]*\)".*/\1/p' darwin-version.json 2>/dev/null)
  fi
}

# A full file system shows in no permission, so `status` looks for it.
check_room() {
  local usage dir=$run_dir
  [[ -d $dir ]] || dir=${dir%/*}
  attempt df -Pk "$dir" || return 0
  # shellcheck disable=SC2206 # only the free blocks are used
  usage=(${output##*$'\n'})
  if [[ ${usage[1]} != 0 && ${usage[3]} == 0 ]]; then
    cannot_lock="$dir: No space left on device"
  fi
}
