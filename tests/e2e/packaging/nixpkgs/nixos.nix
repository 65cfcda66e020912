# A system of one module and its settings. Building it writes what the module defines, as JSON.
lib: pkgsFor:
{ modules }:
let
  settings = builtins.elemAt modules 1;
  pkgs = pkgsFor settings.nixpkgs.hostPlatform;
  defaults = builtins.mapAttrs (_: option: option.default) module.options.services.deploy-guard;
  config = {
    services.deploy-guard = defaults // settings.services.deploy-guard or { };
    system.autoUpgrade.enable = settings.system.autoUpgrade.enable or false;
  };
  module = import (builtins.head modules) { inherit config lib pkgs; };
in
{
  config.system.build.toplevel = pkgs.writeText "system.json" (builtins.toJSON module.config);
}
