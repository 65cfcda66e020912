# shellcheck shell=bash disable=SC2154
# Programs of Debian 13, made to run on any machine by pointing them at their own libraries.

# extract_debian_13 FOLDER PACKAGES [APT_SOURCE...]: the packages are joined by commas.
extract_debian_13() {
    local mode=root
    borrow mmdebstrap patchelf
    ((EUID == 0)) || mode=chrootless
    mmdebstrap --quiet --mode="$mode" --variant=extract --include="$2" trixie "$1" "${@:3}"
}

# use_libraries FOLDER_IN_BED FILE...
# They need their own libc, and a wrapper script around the loader would break Nix's build hook.
use_libraries() {
    local file loader
    for file in "${@:2}"; do
        if loader=$(patchelf --print-interpreter "$file" 2>/dev/null); then
            patchelf --set-interpreter "$1/${loader##*/}" "$file"
        fi
        patchelf --force-rpath --set-rpath "$1" "$file"
    done
}

# A current systemd, sudo and sudo-rs, and an sshd that can load that systemd's PAM module.
fetch_current_host() (
    local tree=$staging/current-tree to=$staging/current-host
    extract_debian_13 "$tree" systemd,libpam-systemd,sudo,sudo-rs,openssh-server

    mkdir -p "$to"/{bin,libexec,sudo,share}
    mv "$tree"/usr/bin/{busctl,journalctl,loginctl,systemctl,systemd-{inhibit,notify,run}} "$to/bin"
    mv "$tree"/usr/lib/systemd/systemd{,-executor,-logind,-user-runtime-dir} "$to/libexec"
    mv "$tree"/usr/{sbin/sshd,lib/openssh/sshd-{session,auth}} "$to/libexec"
    install -m 755 "$tree"/usr/{bin/sudo{,-rs},libexec/sudo/sudoers.so} "$to/sudo"
    mv "$tree"/usr/{share/dbus-1,lib/systemd/user} "$to/share"
    mv "$(dirname "$tree"/usr/lib/*/libc.so.6)" "$to/lib"
    mv "$to"/lib/systemd/* "$tree"/usr/libexec/sudo/libsudo_util.so* "$to/lib"
    use_libraries /bed/cache/current-host/lib "$to"/{bin,libexec,sudo}/* \
        "$to"/lib/{libsystemd-{core,shared}-*.so,libsudo_util.so,security/pam_systemd.so}
    rm -rf "$cache/current-host"
    mv "$to" "$cache/current-host"
)
