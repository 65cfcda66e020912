{
  description = "A lease, a downgrade check and a journal around deploy-rs";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      systems = [
        "aarch64-darwin"
        "aarch64-linux"
        "x86_64-darwin"
        "x86_64-linux"
      ];
      eachSystem = f: lib.genAttrs systems (system: f system nixpkgs.legacyPackages.${system});
    in
    {
      overlays.default = final: _prev: { deploy-guard = final.callPackage ./nix/package.nix { }; };

      lib.gate = import ./nix/gate.nix;

      nixosModules.default = ./nix/module.nix;

      packages = eachSystem (
        _system: pkgs: rec {
          deploy-guard = pkgs.callPackage ./nix/package.nix { };
          default = deploy-guard;
        }
      );

      apps = eachSystem (
        system: _pkgs: {
          default = {
            type = "app";
            program = lib.getExe self.packages.${system}.default;
            meta.description = "Deploy with deploy-rs, under a lease";
          };
        }
      );

      devShells = eachSystem (
        system: pkgs: {
          default = pkgs.mkShell {
            inputsFrom = [ self.packages.${system}.default ];
            packages = [
              pkgs.clippy
              pkgs.rustfmt
              pkgs.shellcheck
            ];
            # The test bed's tools. On PATH they would hide the user's own sudo, ssh and nix.
            BED_PATH = lib.optionalString pkgs.stdenv.hostPlatform.isLinux (
              lib.makeBinPath (import ./nix/bed-tools.nix pkgs)
            );
          };
        }
      );

      checks = eachSystem (
        system: pkgs:
        let
          host = lib.nixosSystem {
            modules = [
              self.nixosModules.default
              {
                nixpkgs.hostPlatform = system;
                boot.isContainer = true;
                system.stateVersion = lib.trivial.release;
                system.autoUpgrade.enable = true;
                services.deploy-guard.enable = true;
              }
            ];
          };
        in
        {
          package = self.packages.${system}.default;
        }
        // lib.optionalAttrs pkgs.stdenv.hostPlatform.isLinux {
          module = host.config.system.build.toplevel;
        }
      );
    };
}
