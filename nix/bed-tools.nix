# What tests/bed/common.sh asks for. deploy-rs is left to cargo, since nixpkgs' is older than 1.0.0.
pkgs: [
  pkgs.bashInteractive
  pkgs.coreutils
  pkgs.dbus
  pkgs.diffutils
  pkgs.doas
  pkgs.findutils
  pkgs.fish
  pkgs.gawk
  pkgs.git
  pkgs.gnugrep
  pkgs.gnused
  pkgs.gnutar
  pkgs.iproute2
  pkgs.jujutsu
  pkgs.linux-pam
  pkgs.netcat-openbsd
  pkgs.nix
  pkgs.openssh
  pkgs.perl
  pkgs.procps
  pkgs.sshpass
  pkgs.sudo
  pkgs.systemd
  pkgs.tcsh
  pkgs.util-linux
  pkgs.zsh
  # Last, because it has lesser versions of many of the others.
  pkgs.busybox
]
