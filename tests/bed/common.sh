# shellcheck shell=bash disable=SC2034
# Sourced by the scripts that run on the real machine.

scripts=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
project=${scripts%/tests/bed}
cache=${BED_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/deploy-guard-bed}

# The bed hides /nix and the home folders, so only programs found here are of use inside it.
system_path=/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin

say() {
    printf 'bed: %s\n' "$*" >&2
}

die() {
    say "$@"
    exit 1
}

on_system() {
    local found
    found=$(PATH=$system_path type -P "$1") || return
    [[ $(realpath "$found") == /@(usr|bin|sbin)/* ]]
}
