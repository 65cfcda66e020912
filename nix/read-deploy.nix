# Reads what the guard needs from a flake's `deploy`, for the selected nodes only.
#
# `targets` is a list of { node, profile }, where null means all. `detail` says what to read of
# each profile: its "settings", which never force `path`, its "name", "derivation" or "path".
{ targets, detail }:
deploy:
let
  inherit (builtins) elem filter intersectAttrs listToAttrs mapAttrs;

  pick = names: set:
    if elem null names then
      set
    else
      intersectAttrs (listToAttrs (map (name: { inherit name; value = null; }) names)) set;

  settingsOf = intersectAttrs {
    groups = null;
    guard = null;
    hostname = null;
    interactiveSudo = null;
    profilePath = null;
    sshOpts = null;
    sshUser = null;
    sudo = null;
    user = null;
  };

  readProfile = {
    settings = settingsOf;
    name = profile: profile.path.name or (baseNameOf profile.path);
    derivation = profile: profile.path.drvPath or "${profile.path}";
    path = profile: "${profile.path}";
  }.${detail};

  readNode = name: node:
    let
      wanted = filter (target: target.node == null || target.node == name) targets;
      profiles = pick (map (target: target.profile) wanted) (node.profiles or { });
    in
    settingsOf node // { profiles = mapAttrs (_: readProfile) profiles; };
in
settingsOf deploy // {
  nodes = mapAttrs readNode (pick (map (target: target.node) targets) deploy.nodes);
}
