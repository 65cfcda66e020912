# shellcheck shell=bash disable=SC2154
# Downloads Debian packages without installing them. Needs no root, and writes only to the cache.

private_apt() {
    "$1" --config-file "$cache/apt/apt.conf" "${@:2}"
}

# Fetches package lists of our own, once a run: the machine's may be stale or absent.
update_package_lists() {
    [[ ! -e $staging/lists-updated ]] || return 0
    type -P apt-get >/dev/null ||
        die "fetching tools needs apt; without it, put the ones named above on PATH, as 'nix develop' does"
    mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial"
    cat >"$cache/apt/apt.conf" <<CONF
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
APT::Sandbox::User "$(id -un)";
Acquire::Retries "3";
Dir::Cache "$cache/apt";
Dir::Log "$cache/apt";
Dir::State::lists "$cache/apt/lists";
CONF
    private_apt apt-get -qq update || say "some package lists are missing; trying with the rest"
    touch "$staging/lists-updated"
}

offered_version() {
    update_package_lists
    LC_ALL=C private_apt apt-cache policy "$1" | awk '$1 == "Candidate:" && $2 ~ /^[0-9]/ { print $2 }'
}

# download_packages FOLDER PACKAGE...: those, and whatever they need that the machine lacks.
download_packages() {
    local folder=$1 plan packages
    shift
    update_package_lists
    plan=$(private_apt apt-get install --simulate --reinstall --no-install-recommends "$@")
    mapfile -t packages < <(awk '$1 == "Inst" { print $2 }' <<<"$plan")
    mkdir -p "$folder"
    (cd "$folder" && private_apt apt-get -qq download "${packages[@]}")
}
