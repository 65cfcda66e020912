//! The room in /boot, and a pinned boot entry. Each host mounts its own /boot and /sys.

use super::Scene;

const OLD: &str = "kernelSize = 300000; initrdSize = 100000;";
const NEW: &str = r#"kernel = "6.18"; kernelSize = 300000; initrdSize = 100000;"#;

/// A /boot of 1000 KiB, with copies of the running kernel and initrd in `folder`.
fn with_boot(folder: &str) -> Scene {
    let scene = Scene::running(OLD);
    scene.host.sh(format!(
        "mkdir -p /boot; mount -t tmpfs -o size=1000k tmpfs /boot; mkdir -p /boot/{folder}
         for part in kernel initrd; do
           file=$(readlink /run/current-system/$part); name=${{file#/nix/store/}}
           cat $file >/boot/{folder}/${{name//\\//-}}.efi
         done"
    ));
    scene
}

fn fill(scene: &Scene, file: &str) {
    scene.host.sh(format!("head -c 400000 /dev/zero >/boot/{file}"));
}

#[test]
fn a_kernel_that_cannot_fit_is_refused_unless_the_installer_would_first_free_enough() {
    let scene = with_boot("EFI/nixos");
    fill(&scene, "other");
    scene.refuses(NEW, "boot-space").says("need 390 KiB").says("configurationLimit");

    // No generation has this kernel any more.
    scene.host.sh("mv /boot/other /boot/EFI/nixos/collected-linux-6.6-bzImage.efi");
    scene.workspace.guard("-s").succeeds().never_says("room");
}

#[test]
fn grub_frees_nothing_first_and_a_test_installs_nothing() {
    let scene = with_boot("kernels");
    fill(&scene, "kernels/collected-linux-6.6-bzImage");
    scene.refuses(NEW, "boot-space");
    scene.workspace.guard("-s --test").succeeds().never_says("room");
}

#[test]
fn a_boot_folder_that_is_no_mount_point_needs_room_only_under_extlinux() {
    let scene = with_boot("nixos");
    fill(&scene, "other");
    // The hosts share their root, so this one's /boot only passes for a part of that.
    scene.host.write("/tmp/df", "#!/bin/sh\n/tmp/real-df \"$@\" | sed 's| /boot$| /|'\n");
    scene
        .host
        .sh("cp /usr/bin/df /tmp/real-df; chmod +x /tmp/df; mount --bind /tmp/df /usr/bin/df");
    scene.refuses(NEW, "boot-space").says("need 390 KiB");

    // GRUB reads the kernel from the store.
    scene.host.sh("mv /boot/nixos /boot/grub");
    scene.workspace.guard("-s").succeeds().never_says("room");
}

#[test]
fn a_full_boot_folder_does_not_matter_to_the_same_kernel() {
    let scene = with_boot("EFI/nixos");
    fill(&scene, "other");
    scene.offer(OLD).guard("-s").succeeds().never_says("room");
}

#[test]
fn the_installers_limit_decides_whether_an_old_generation_makes_room() {
    let scene = with_boot("EFI/nixos");
    fill(&scene, "other");
    let limited = |limit: u32| {
        let installer = format!(r#"CONFIGURATION_LIMIT = int(\"{limit}\")"#);
        format!(r#"{NEW} bootInstaller = builtins.toFile "systemd-boot" "{installer}";"#)
    };
    scene.refuses(&limited(2), "boot-space");
    scene.offer(&limited(1)).guard("-s").succeeds().never_says("room");
}

#[test]
fn a_pinned_entry_is_a_warning_while_it_exists() {
    let scene = with_boot("loader/entries");
    scene.host.sh(r"mkdir -p /sys; mount -t tmpfs tmpfs /sys; mkdir -p /sys/firmware/efi/efivars
        { printf '\7\0\0\0'; printf 'nixos-generation-1.conf\0' | iconv -t UTF-16LE; } \
          >/sys/firmware/efi/efivars/LoaderEntryDefault-4a67b082-0a4c-41cf-b6c7-440b29bb8c4f");
    scene.offer(OLD).guard("-s").succeeds().never_says("pinned");

    scene.host.write("/boot/loader/entries/nixos-generation-1.conf", "options init=/old/init");
    scene.offer(NEW).guard("-s").succeeds().says("pinned to nixos-generation-1.conf");
}
