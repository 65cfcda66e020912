{
  lib,
  pkgs,
  stdenv,
  rustPlatform,
  installShellFiles,
  makeBinaryWrapper,
  deploy-rs,
  git,
  nix,
  openssh,
}:
let
  crate = (lib.importTOML ../Cargo.toml).package;
  # deploy-rs's own overlay replaces the package with a set that holds it.
  deployRs = deploy-rs.deploy-rs or deploy-rs;
  deploy = lib.getExe' deployRs "deploy";

  # One that an override or an overlay chose beats PATH. nixpkgs' own may be older than the user's.
  isChosen = deployRs.outPath != pkgs.deploy-rs.outPath or null;
  variable = if isChosen then "DEPLOY_GUARD_DEPLOY_RS" else "DEPLOY_GUARD_PACKAGED_DEPLOY_RS";

  fallbacks = [
    nix
    openssh
  ];
in
rustPlatform.buildRustPackage {
  pname = crate.name;
  inherit (crate) version;

  src = lib.cleanSource ../.;
  cargoLock.lockFile = ../Cargo.lock;
  # The unit tests only: the test bed needs root.
  cargoTestFlags = [ "--bins" ];
  nativeCheckInputs = [ git ];

  nativeBuildInputs = [
    installShellFiles
    # A shell wrapper would lose the name that the guard was called by, which its messages repeat.
    makeBinaryWrapper
  ];

  postInstall = ''
    wrapProgram $out/bin/deploy-guard --set-default ${variable} ${deploy} \
      --suffix PATH : ${lib.makeBinPath fallbacks}
    ln -s deploy-guard $out/bin/deploy
    installManPage docs/deploy-guard.1
  ''
  + lib.optionalString (stdenv.buildPlatform.canExecute stdenv.hostPlatform) ''
    for program in deploy-guard deploy; do
      installShellCompletion --cmd $program \
        --bash <($out/bin/$program completions bash) \
        --fish <($out/bin/$program completions fish) \
        --zsh <($out/bin/$program completions zsh)
    done
  '';

  meta = {
    inherit (crate) description;
    license = lib.licenses.mit;
    mainProgram = "deploy-guard";
    platforms = lib.platforms.unix;
    # In a profile that also holds deploy-rs, `deploy` is the guard.
    priority = 4;
  };
}
