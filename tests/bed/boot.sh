# shellcheck shell=bash disable=SC2154
# What every kind of host does. The caller sets `disk`, the folder that outlasts the host's boots.

[[ -d /bed/hosts ]] || {
    echo "bed: a host runs only inside the bed; see tests/bed/enter" >&2
    exit 1
}

current=/bed/cache/current-host

# BED_HOST_HAS lists, between spaces, any of current-sudo, sudo-rs, current-systemd and logind.
has() {
    [[ " ${BED_HOST_HAS:-} " == *" $1 "* ]]
}

# Puts each program in the place of the machine's own of that name, on this host only.
replace_program() {
    local program
    for program; do
        mount --bind "$program" "$(type -P "${program##*/}")"
    done
}

# use_sudo NAME: a copy, because sudo and its plugin have to be root's, and the cache may not be.
use_sudo() {
    mkdir -p /usr/libexec/sudo
    mount -t tmpfs -o mode=755 tmpfs /usr/libexec/sudo
    install -m 644 "$current/sudo/sudoers.so" /usr/libexec/sudo
    install -m 4755 "$current/sudo/$1" /usr/libexec/sudo/sudo
    replace_program /usr/libexec/sudo/sudo
}

# It knows neither these settings nor patterns in a rule's arguments.
use_sudo_rs() {
    use_sudo sudo-rs
    sed 's/, !lecture, !fqdn//; s|, /usr/bin/rm .*|, /usr/bin/rm|' /etc/sudoers >/usr/libexec/sudo/sudoers
    chmod 440 /usr/libexec/sudo/sudoers
    mount --bind /usr/libexec/sudo/sudoers /etc/sudoers
}

# prepare_disk SSHD_CONFIG_LINE...
prepare_disk() {
    [[ -d $disk ]] || cp -a /bed/blank-disk "$disk"
    # The first value of an option wins, so the caller's lines lead.
    printf '%s\n' "$@" 'Include /etc/ssh/sshd_config' >"$disk/sshd_config"
}

# For process 1 of a new mount namespace: everything up to the start of the host's services.
mount_host() {
    local boot_id
    if [[ -e $disk/wipes-root ]]; then
        # The boot default stands for the boot loader, which is on no host's root file system.
        find "$disk/var-lib" -mindepth 1 ! -path "$disk/var-lib/boot-default" -delete
    fi

    cd /
    mount --bind "$disk" /bed/host
    mount --bind "$disk/var-lib" /var/lib
    mount --bind "$disk/home" /home
    mount --bind "$disk/root" /root
    # The store is shared, so its database and its daemon have to be.
    mount --bind /nix/var/nix/db "$disk/nix-var/nix/db"
    mount --bind /nix/var/nix/daemon-socket "$disk/nix-var/nix/daemon-socket"
    mount --rbind "$disk/nix-var" /nix/var
    mount -t tmpfs -o mode=755 tmpfs /run
    mount -t tmpfs tmpfs /tmp
    mkdir -p /var/tmp
    mount -t tmpfs tmpfs /var/tmp
    mkdir /run/sshd /run/lock
    ! has current-sudo || use_sudo sudo
    ! has sudo-rs || use_sudo_rs

    # Hosts share a name and a machine id, as clones of one image do.
    echo nixos >/proc/sys/kernel/hostname
    read -r boot_id </proc/sys/kernel/random/uuid
    echo "$boot_id" >"$disk/boot_id"
    mount --bind "$disk/boot_id" /proc/sys/kernel/random/boot_id

    if [[ -L $disk/boot-once ]]; then
        mv "$disk/boot-once" /run/booted-system
    elif [[ -L /var/lib/boot-default ]]; then
        cp -P /var/lib/boot-default /run/booted-system
    fi
    [[ ! -L /run/booted-system ]] || cp -P /run/booted-system /run/current-system
}
