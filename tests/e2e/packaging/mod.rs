//! The flake, the NixOS module, help and completions.
