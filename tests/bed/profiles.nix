# Profiles that deploy-rs can deploy in the bed, with no nixpkgs.
let
  build =
    name: files: script:
    derivation (
      files
      // {
        inherit name;
        system = "bed-linux";
        builder = "/bin/sh";
        PATH = "/usr/bin:/bin";
        passAsFile = builtins.attrNames files;
        args = [
          "-ec"
          # Nix may kill a builder that the shell has replaced by its last command.
          "${script}\nexit"
        ];
      }
    );

  # Like deploy-rs's `activate.custom`: links to all of `base`, and the two programs that it calls.
  activatable =
    base: activation:
    build "activatable-${base.name}"
      {
        activate = ''
          #!/bin/sh
          exec /bed/cache/deploy-rs/bin/activate "$@"
        '';
        activation = ''
          #!/bin/bash
          set -euo pipefail
          ${activation}
        '';
      }
      ''
        mkdir $out
        ln -s ${base}/* $out
        install $activatePath $out/activate-rs
        install $activationPath $out/deploy-rs-activate
      '';

  each = list: f: builtins.concatStringsSep "\n" (map f list);

  # Shell that adds one unit to the current folder, as NixOS lays it out.
  installUnit =
    name:
    {
      text ? null,
      enable ? true,
      wantedBy ? [ ],
      requiredBy ? [ ],
      aliases ? [ ],
    }:
    let
      addFile =
        if !enable then
          "ln -s /dev/null './${name}'"
        else if text != null then
          "cp ${builtins.toFile "unit" text} './${name}'"
        else
          "";
      linkIn = kind: unit: "mkdir -p '${unit}.${kind}'; ln -s '../${name}' '${unit}.${kind}'";
    in
    ''
      ${addFile}
      ${each wantedBy (linkIn "wants")}
      ${each requiredBy (linkIn "requires")}
      ${each aliases (alias: "ln -s './${name}' '${alias}'")}
    '';
in
rec {
  # A unit that multi-user.target wants, from the lines of its [Service] section.
  service = lines: {
    text = "[Service]\n${lines}\n";
    wantedBy = [ "multi-user.target" ];
  };

  # A whole system, switched as NixOS does it. Its `toplevel` is the same without deploy-rs's files.
  system =
    {
      generation,
      name ? generation,
      # With none, it does not claim to be NixOS.
      label ? null,
      configurationRevision ? null,
      # Bash, run by a switch once the system is the current one.
      activation ? "",
      # Systems with the same version share their kernel, initrd and kernel-modules.
      kernel ? "6.12",
      # The rest matters only on a host with systemd.
      # Names of services that just run, and that a switch to another generation restarts.
      services ? [ ],
      # As NixOS's `systemd.units`. An instance of a template needs no `text`.
      units ? { },
      # Units that a switch to this system leaves stopped, without a word. A boot starts them.
      leaveStopped ? [ ],
    }:
    let
      version = {
        nixosVersion = label;
      }
      // (if configurationRevision == null then { } else { inherit configurationRevision; });

      idle = service "Environment=GENERATION=${generation}\nExecStart=/usr/bin/sleep infinity";
      allUnits =
        builtins.listToAttrs (
          map (name: {
            name = "${name}.service";
            value = idle;
          }) services
        )
        // units;

      files = {
        inherit generation;
        activate = ''
          #!/bin/bash
          set -euo pipefail
          ${activation}
        '';
        leftStopped = builtins.concatStringsSep "\n" leaveStopped;
      };
      script = ''
        mkdir -p $out/bin $out/etc/systemd/system
        cp $generationPath $out/generation
        cp $leftStoppedPath $out/left-stopped
        install $activatePath $out/activate
        printf '#!/bin/sh\nexec /bed/scripts/switch-to-configuration %s "$@"\n' $out >$out/bin/switch-to-configuration
        chmod +x $out/bin/switch-to-configuration
        ${each [ "kernel" "initrd" "kernel-modules" ] (
          part: "ln -s ${builtins.toFile "${part}-${kernel}" kernel} $out/${part}"
        )}
        cd $out/etc/systemd/system
        ${each (builtins.attrNames allUnits) (name: installUnit name allUnits.${name})}
      '';

      toplevel =
        if label == null then
          build "system-${name}" files script
        else
          build "nixos-system-${name}-${label}"
            (
              files
              // {
                inherit label;
                program = ''
                  #!/bin/sh
                  if [ "$1" = --json ]; then echo '${builtins.toJSON version}'; else echo '${label}'; fi
                '';
              }
            )
            ''
              ${script}
              install -Dm644 $labelPath $out/nixos-version
              install -D $programPath $out/sw/bin/nixos-version
            '';
    in
    activatable toplevel ''
      action=switch
      [[ ''${TEST:-} != 1 ]] || action=test
      [[ ''${BOOT:-} != 1 ]] || action=boot
      [[ ''${DRY_ACTIVATE:-} != 1 ]] || action=dry-activate
      exec ${toplevel}/bin/switch-to-configuration $action
    ''
    // {
      inherit toplevel;
    };

  # A profile beside the system, such as a service or a home; any account can activate it.
  app =
    {
      generation,
      activation ? "",
    }:
    let
      base = build "app-${generation}" {
        inherit generation;
      } "install -Dm644 $generationPath $out/generation";
    in
    activatable base ''
      [[ ''${DRY_ACTIVATE:-} != 1 ]] || exit 0
      ${activation}
    '';
}
