# Widens deploy-rs's evaluation of the node `asked` to all of `names`, so that they share its cost.
#
# `evaluate` is deploy-rs's own function, which reads only the node of that name. Each of the others
# goes through it under that name.
{ asked, names }:
evaluate: deploy:
let
  only = name: evaluate (deploy // { nodes = { ${asked} = deploy.nodes.${name}; }; });
  entry = name: { inherit name; value = (only name).nodes.${asked}; };
in
only asked // { nodes = builtins.listToAttrs (map entry names); }
