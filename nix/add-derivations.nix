# Adds each profile's `drvPath` to what deploy-rs evaluates, as deploy-rs 1.0.0 does by itself.
deploy:
let
  inherit (builtins) mapAttrs;
  add = _: profile: profile // { drvPath = profile.drvPath or profile.path.drvPath or null; };
in
deploy // { nodes = mapAttrs (_: node: node // { profiles = mapAttrs add node.profiles; }) deploy.nodes; }
