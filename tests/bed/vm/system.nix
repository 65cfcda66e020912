# Turns `system` of profiles.nix into a system that the emulated machine can boot.
# It takes the arguments of that function, and three more.
profiles:
{
  # "panic", "hang", "initrd", "no-network" or "none". It shows only at boot.
  fault ? "none",
  # Without panic=N, a kernel that has panicked stays as it is.
  kernelParams ? if fault == "panic" then [ "panic=1" ] else [ ],
  # How this system names all loader entries: by "generation" number, or by "hash" as NixOS lately does.
  entryNames ? "generation",
  ...
}@arguments:
assert builtins.elem fault [
  "none"
  "panic"
  "hang"
  "initrd"
  "no-network"
];
assert entryNames == "generation" || entryNames == "hash";
let
  base =
    (profiles.system (
      removeAttrs arguments [
        "fault"
        "kernelParams"
        "entryNames"
      ]
    )).toplevel;

  # Leaves out checks that are slow when emulated. Fixed addresses let qemu reuse translated code.
  fast = "loglevel=3 mitigations=off nokaslr norandmaps cryptomgr.notests no_timer_check tsc=reliable lsm=capability audit=0 init_on_alloc=0";
  console = "console=ttyS0 systemd.log_target=console systemd.log_level=notice systemd.show_status=no";

  toplevel =
    profiles.build base.name
      {
        inherit entryNames;
        params = toString ([ console fast ] ++ kernelParams);
        init = ''
          #!/usr/bin/busybox sh
          exec /bed/scripts/vm/stage-2 @out@ ${fault}
        '';
      }
      ''
        cp -a ${base} $out
        chmod -R u+w $out
        cp $entryNamesPath $out/entry-names
        cp $paramsPath $out/kernel-params
        sed "s|@out@|$out|" $initPath >$out/init
        sed -i "s|${base}|$out|" $out/bin/switch-to-configuration
        chmod +x $out/init
      '';
in
# As deploy-rs's `activate.nixos`, which deletes the default after a switch and not under --boot.
profiles.activatable toplevel ''
  action=switch
  [[ ''${TEST:-} != 1 ]] || action=test
  [[ ''${BOOT:-} != 1 ]] || action=boot
  [[ ''${DRY_ACTIVATE:-} != 1 ]] || action=dry-activate
  ${toplevel}/bin/switch-to-configuration $action
  [[ $action != switch ]] || sed -i '/^default /d' /boot/loader/loader.conf
''
// {
  inherit toplevel;
}
