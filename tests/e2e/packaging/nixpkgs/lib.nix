with builtins;
rec {
  cleanSource = source: path { path = source; name = "source"; };
  genAttrs = names: f: listToAttrs (map (name: { inherit name; value = f name; }) names);
  getExe = package: getExe' package package.meta.mainProgram;
  getExe' = package: name: "${package}/bin/${name}";
  importTOML = file: fromTOML (readFile file);
  makeBinPath = packages: concatStringsSep ":" (map (package: "${package}/bin") packages);
  optionalAttrs = condition: set: if condition then set else { };
  optionalString = condition: text: if condition then text else "";

  licenses.mit = "MIT";
  platforms.unix = [ ];
  trivial.release = "26.05";

  mkEnableOption = _: { default = false; };
  mkOption = option: option;
  mkIf = condition: value: if condition then value else null;
  types = { listOf = _: null; str = null; };
}
