# Reads what the guard needs from a flake's `deploy`, for the selected nodes only.
#
# `targets` is a list of { node, profile }, where null means all. `detail` says what to read of
# each profile: its "settings", which never force `path`, its "name" or its "derivation".
{ targets, detail }:
deploy:
let
  inherit (builtins) elem filter intersectAttrs listToAttrs mapAttrs;

  pick = kind: names: set:
    if elem null names then
      set
    else
      listToAttrs (
        map (name: {
          inherit name;
          value = set.${name} or (throw "there is no ${kind} named '${name}'");
        }) names
      );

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
  }.${detail};

  readNode = name: node:
    let
      wanted = filter (target: target.node == null || target.node == name) targets;
      profiles = pick "profile" (map (target: target.profile) wanted) (node.profiles or { });
    in
    settingsOf node // { profiles = mapAttrs (_: readProfile) profiles; };
in
settingsOf deploy // {
  nodes = mapAttrs readNode (pick "node" (map (target: target.node) targets) deploy.nodes);
}
