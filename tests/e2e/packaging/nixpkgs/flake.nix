{
  description = "A stand-in for the little of nixpkgs that deploy-guard's flake uses";

  outputs =
    { self }:
    let
      lib = import ./lib.nix;
      pkgsFor = import ./pkgs.nix lib;
    in
    {
      lib = lib // {
        nixosSystem = import ./nixos.nix lib pkgsFor;
      };
      legacyPackages = lib.genAttrs [
        "aarch64-darwin"
        "aarch64-linux"
        "x86_64-darwin"
        "x86_64-linux"
      ] pkgsFor;
    };
}
