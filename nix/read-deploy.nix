# Reads what the guard needs from a flake's `deploy`, for the selected nodes only.
#
# `nodes` maps each selected node to a list of its selected profiles. Null means all, in either
# place. `detail` says what to read of each profile: its "settings", which never force `path`, its
# "name", "derivation" or "path". With "whole", the result is `deploy` less what is not selected.
# Nothing of an `excluded` node is forced, so it may be broken.
{ nodes, detail, excluded ? [ ] }:
deploy:
let
  inherit (builtins) attrNames intersectAttrs listToAttrs mapAttrs;

  pick = names: set:
    if names == null then
      set
    else
      intersectAttrs (listToAttrs (map (name: { inherit name; value = null; }) names)) set;

  included = removeAttrs deploy.nodes excluded;
  selected = pick (if nodes == null then null else attrNames nodes) included;
  selectedProfiles = name: pick (nodes.${name} or null);

  settingsOf = intersectAttrs {
    groups = null;
    guard = null;
    hostname = null;
    interactiveSudo = null;
    profilePath = null;
    profilesOrder = null;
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
      profiles = node.profiles or { };
    in
    settingsOf node // {
      profileNames = attrNames profiles;
      profiles = mapAttrs (_: readProfile) (selectedProfiles name profiles);
    };

  narrowNode = name: node: node // { profiles = selectedProfiles name node.profiles; };
in
if detail == "whole" then
  deploy // { nodes = mapAttrs narrowNode selected; }
else
  settingsOf deploy // {
    isPure = !(builtins ? currentTime);
    nodeNames = attrNames deploy.nodes;
    nodes = mapAttrs readNode selected;
  }
