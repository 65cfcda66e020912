# `lib.gate`: gives each profile of a `deploy` an `activate-rs` that obeys the host's lease.
#
# A gated profile is a copy of the original's links, built with the original's own shell and tools.
# So it needs no `pkgs`, and is built wherever the original is.
let
  inherit (builtins) concatStringsSep mapAttrs match;

  script = builtins.toFile "deploy-guard-gate" (
    concatStringsSep "\n" (
      [ ''arguments=("$@"); set --'' ]
      ++ map builtins.readFile [
        ../remote/paths.sh
        ../remote/base.sh
        ../remote/durable.sh
        ../remote/lease.sh
        ../remote/kept.sh
        ../remote/freeze.sh
        ../remote/pass.sh
        ./show.sh
        ./gate.sh
      ]
    )
  );

  # Reading the name of the result forces no derivation.
  gatePath =
    original:
    let
      builder = toString original.builder;
      isInStore = match "${builtins.storeDir}/.*" builder != null;
      tools =
        map (package: "${package}/bin") (original.stdenv.initialPath or [ ])
        ++ (if original ? PATH then [ (toString original.PATH) ] else [ ])
        ++ (if isInStore then [ ] else [ "/usr/bin:/bin" ]);
      shell = if match ".*/(ba|da|a)?sh" builder != null then builder else "/bin/sh";

      gated = derivation {
        inherit (original) name system;
        inherit original script;
        builder = original.stdenv.shell or shell;
        args = [
          "-e"
          (builtins.toFile "build-gate" (builtins.readFile ./build-gate.sh))
        ];
        PATH = concatStringsSep ":" tools;
        outputs = [ "out" ];
        preferLocalBuild = true;
        # A cache is asked for it only if it would be for the original.
        allowSubstitutes = original.allowSubstitutes or true;
      };
    in
    if !(original ? builder && original ? system) then
      leaveOpen "is not a derivation" original
    else if original ? stdenv.initialPath || tools != [ ] then
      original // gated
    else
      leaveOpen "is built with neither a stdenv nor a PATH" original;

  leaveOpen =
    why: original:
    builtins.trace "deploy-guard: warning: ${
      original.name or (baseNameOf original)
    } gets no gate, since it ${why}" original;

  # Whatever is missing or malformed is left for deploy-rs to complain of.
  update = name: f: set: if set ? ${name} then set // { ${name} = f set.${name}; } else set;
  updateEach = name: f: update name (mapAttrs (_: f));
in
updateEach "nodes" (updateEach "profiles" (update "path" gatePath))
