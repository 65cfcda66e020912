# What `activate-rs --deploy-guard-helper` runs: the guard's helper, as it was built into `closure`.
# gate.nix puts remote/paths.sh ahead of this file, and remote/gate_login.sh is the other end.
#
# Only a sudo rule that leaves the arguments open allows that call, and such a rule already lets its
# account activate anything. Stdin is read as requests, never as code, and no permission is changed.
# shellcheck shell=bash disable=SC2154

((EUID == 0)) && cd / || exit 1
PATH=$PATH:/run/current-system/sw/bin:/usr/bin:/bin
# shellcheck disable=SC1091 # built by gate.nix
source "$closure/.deploy-guard/helper" || exit 1
# It has all of the helper already, and passes over the parts that the guard sends.
load() { is_number "$1" && IFS= read -r -d '' -n "$1" _; }

# Should this closure never reach its profile, `release` still has to find it.
if [[ ! $closure -ef $profiles_dir/system && ! $closure -ef $run_dir/gate ]] && may_write "$run_dir"; then
  open_directory "$run_dir" && rm -rf "$run_dir/gate" && ln -sn "$closure" "$run_dir/gate"
fi >/dev/null 2>&1
serve
