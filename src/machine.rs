//! What the machine that the guard runs on is called, and who runs it.

/// The account that the guard runs as, which is also deploy-rs's default login.
pub fn account_name() -> String {
    let id = nix::unistd::geteuid();
    let known = nix::unistd::User::from_uid(id).ok().flatten().map(|user| user.name);
    known.or_else(|| std::env::var("USER").ok()).unwrap_or_else(|| id.to_string())
}

/// Without the domain, which changes with the network that a laptop is on.
pub fn name() -> String {
    let name = nix::unistd::gethostname().unwrap_or_default();
    name.to_string_lossy().split('.').next().unwrap_or_default().to_owned()
}
