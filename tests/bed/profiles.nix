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
          [[ ''${DRY_ACTIVATE:-} != 1 ]] || exit 0
          ${activation}
        '';
      }
      ''
        mkdir $out
        ln -s ${base}/* $out
        install $activatePath $out/activate-rs
        install $activationPath $out/deploy-rs-activate
      '';
in
{
  # A whole system, switched as NixOS does it. With no `label` it does not claim to be NixOS.
  # `activation` is bash, run once the system is the current one.
  system =
    {
      generation,
      name ? generation,
      label ? null,
      configurationRevision ? null,
      activation ? "",
    }:
    let
      version = {
        nixosVersion = label;
      }
      // (if configurationRevision == null then { } else { inherit configurationRevision; });

      toplevel =
        if label == null then
          build "system-${name}" { inherit generation; } "install -Dm644 $generationPath $out/generation"
        else
          build "nixos-system-${name}-${label}"
            {
              inherit generation label;
              program = ''
                #!/bin/sh
                if [ "$1" = --json ]; then echo '${builtins.toJSON version}'; else echo '${label}'; fi
              '';
            }
            ''
              install -Dm644 $generationPath $out/generation
              install -Dm644 $labelPath $out/nixos-version
              install -D $programPath $out/sw/bin/nixos-version
            '';
    in
    activatable toplevel ''
      [[ ''${TEST:-} == 1 ]] || ln -sfn ${toplevel} /var/lib/boot-default
      [[ ''${BOOT:-} != 1 ]] || exit 0
      ln -sfn ${toplevel} /run/current-system
      ${activation}
    '';

  # A profile beside the system, such as a service or a home; any account can activate it.
  app =
    {
      generation,
      activation ? "",
    }:
    activatable (build "app-${generation}" {
      inherit generation;
    } "install -Dm644 $generationPath $out/generation") activation;
}
