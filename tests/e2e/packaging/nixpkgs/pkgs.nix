# Packages made of what the bed already has. Nothing is compiled.
lib: system:
let
  build = name: attributes: script: derivation (attributes // {
    inherit name;
    system = "bed-linux";
    builder = "/bin/bash";
    PATH = "/usr/bin:/bin";
    # Bash has to outlive the last command: Nix kills a builder once its output is closed.
    args = [ "-ec" "${script}\nexit" ];
  });
  linkTo = name: program: build name { } "mkdir -p $out/bin; ln -s ${program} $out/bin";

  pkgs = rec {
    inherit lib pkgs;
    stdenv.buildPlatform.canExecute = _: true;
    stdenv.hostPlatform.isLinux = builtins.match ".*-linux" system != null;

    callPackage = file: chosen:
      let package = import file;
      in package (builtins.intersectAttrs (builtins.functionArgs package) pkgs // chosen)
        // { override = callPackage file; };

    writeText = name: text: build name { inherit text; } ''printf %s "$text" >$out'';
    writeShellScript = name: text: build name { text = "#!/bin/bash\n${text}"; } ''
      printf %s "$text" >$out && chmod +x $out
    '';
    writeShellScriptBin = name: text:
      build name { } "install -D ${writeShellScript name text} $out/bin/${name}";
    mkShell = attributes: build "nix-shell" attributes "touch $out";

    rustPlatform.buildRustPackage = { pname, version, src, nativeBuildInputs, postInstall, meta, ... }:
      build "${pname}-${version}" { inherit src nativeBuildInputs; } ''
        for hook in $nativeBuildInputs; do source $hook; done
        install -D /bed/bin/deploy-guard $out/bin/deploy-guard
        cd $src
        ${postInstall}
      '' // { inherit meta; };
    installShellFiles = ./install-shell-files.sh;
    makeBinaryWrapper = ./make-wrapper.sh;

    coreutils = "/usr";
    deploy-rs = linkTo "deploy-rs" "/bed/cache/deploy-rs/bin/deploy";
    nix = linkTo "nix" "$(PATH=/usr/local/bin:$PATH type -P nix)*";
    openssh = linkTo "openssh" "/usr/bin/ssh";
  } // lib.genAttrs [
    "bashInteractive" "busybox" "clippy" "dbus" "diffutils" "doas" "findutils" "fish" "gawk" "git"
    "gnugrep" "gnused" "gnutar" "iproute2" "jujutsu" "netcat-openbsd" "perl" "procps" "rustfmt"
    "linux-pam" "shellcheck" "sshpass" "sudo" "systemd" "tcsh" "util-linux" "zsh"
  ] (name: name);
in
pkgs
