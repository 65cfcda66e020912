# `lib.gate`: gives each profile of a `deploy` an `activate-rs` that obeys the host's lease.
#
# A gated profile is a copy of the original's links, built with the original's own shell and tools.
# So it needs no `pkgs`, and is built wherever the original is.
let
  inherit (builtins)
    any
    attrValues
    concatStringsSep
    isAttrs
    mapAttrs
    match
    ;

  script = builtins.toFile "deploy-guard-gate" (
    concatStringsSep "\n" (
      [ ''arguments=("$@"); set --'' ]
      ++ map builtins.readFile [
        ../remote/paths.sh
        ../remote/base.sh
        ../remote/clock.sh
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

  revocation = builtins.toFile "deploy-guard-revocation" ''
    ${builtins.readFile ../remote/revocation.sh}
    "$@"
  '';

  helperFiles = builtins.concatLists (
    builtins.filter builtins.isList (
      builtins.split "\"([a-z_]+[.]sh)\"" (builtins.readFile ../remote/helper.rs)
    )
  );

  # Without comments and indentation, as the guard sends it. The first line names the release.
  helper =
    let
      text = concatStringsSep "\n" (map (name: builtins.readFile (../remote + "/${name}")) helperFiles);
      code = line: if builtins.isString line then match " *([^# ].*)" line else null;
      lines = builtins.filter builtins.isList (map code (builtins.split "\n" text));
      compact = concatStringsSep "\n" (builtins.concatLists lines) + "\n";
    in
    builtins.toFile "deploy-guard-helper" "#${builtins.hashString "sha256" compact}\n${compact}";

  startHelper = builtins.toFile "deploy-guard-start-helper" ''
    closure=$1; set --
    ${builtins.readFile ../remote/paths.sh}
    ${builtins.readFile ./gate-helper.sh}
  '';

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
        inherit
          original
          script
          revocation
          helper
          startHelper
          ;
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
    if original ? hasDeployGuardGate && original.hasDeployGuardGate == original.drvPath then
      original
    else if !(original ? builder && original ? system) then
      leaveOpen "is not a derivation" original
    else if original ? stdenv.initialPath || tools != [ ] then
      original // gated // { hasDeployGuardGate = gated.drvPath; }
    else
      leaveOpen "is built with neither a stdenv nor a PATH" original;

  leaveOpen =
    why: original: warn "${original.name or (baseNameOf original)} gets no gate, since it ${why}" original;

  warn = text: builtins.trace "deploy-guard: warning: ${text}";

  # Whatever is missing or malformed is left for deploy-rs to complain of.
  update = name: f: set: if set ? ${name} then set // { ${name} = f set.${name}; } else set;

  # Applies `f` to what is inside mkIf, mkMerge, mkOverride, mkOrder and mkDefinition, without forcing it.
  inside =
    f: value:
    {
      "if" = update "content" (inside f) value;
      override = update "content" (inside f) value;
      order = update "content" (inside f) value;
      definition = update "value" (inside f) value;
      merge = update "contents" (map (inside f)) value;
    }
    .${value._type or ""} or (f value);

  # Whether `test` holds for `value`, or for any part of a merge. It forces no condition, since the
  # module system may be in the middle of working that out.
  holds =
    test: value:
    if value._type or "" == "merge" then
      any (holds test) value.contents
    else if value ? _type then
      holds test (value.content or value.value or { })
    else
      isAttrs value && test value;

  # Gates `value` by `f`, and warns if it fails `test`. The parts of a merge are tested together.
  expecting =
    test: complaint: f: value:
    let
      check = part: if test part || holds test value then f part else warn complaint (f part);
    in
    inside (part: if isAttrs part then check part else warn complaint part) value;

  elsewhere = "Put lib.gate around the finished `deploy`; docs/gate.md shows that for flake-parts";
  noNodes = "lib.gate was given no nodes, and gates nothing. ${elsewhere}";
  each = f: inside (set: if isAttrs set then mapAttrs f set else set);

  gateProfile =
    name:
    expecting (profile: profile ? path) "lib.gate sees no path in the profile '${name}'. ${elsewhere}" (
      update "path" (inside gatePath)
    );

  gateNode =
    name:
    expecting (node: node ? profiles) "lib.gate sees no profiles in '${name}'. ${elsewhere}" (
      update "profiles" (each gateProfile)
    );

  # It may be given `deploy`, its `nodes`, or one node.
  gateAny =
    set:
    if set ? nodes then
      update "nodes" (expecting (nodes: nodes != { }) noNodes (mapAttrs gateNode)) set
    else if set ? profiles then
      update "profiles" (each gateProfile) set
    else
      mapAttrs (name: value: if isAttrs value then gateNode name value else value) set;

  mayBeNode = value: !(builtins.tryEval (!isAttrs value)).value;
  hasNodes = set: set ? nodes || any mayBeNode (attrValues set);
in
expecting hasNodes noNodes gateAny
