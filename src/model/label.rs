//! System labels, such as `26.05.20260710.8f0500b`: release, nixpkgs date, nixpkgs revision.
//! nix-darwin's are alike, but mostly have no date.

/// The version in a label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub text: String,
    release: (u8, u8),
    date: Option<u32>,
}

/// Which part of a label is older.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Older {
    NixosRelease,
    DarwinRelease,
    Nixpkgs,
}

/// What follows `nixos-system-` or `darwin-system-` in a store path: a host's name, and a label.
pub struct SystemText<'a> {
    pub text: &'a str,
    pub is_darwin: bool,
}

impl<'a> SystemText<'a> {
    /// Returns `None` if `store_name` is not that of a system.
    pub fn of(store_name: &'a str) -> Option<Self> {
        let after =
            |kind, is_darwin| Some(Self { text: store_name.split_once(kind)?.1, is_darwin });
        after("nixos-system-", false).or_else(|| after("darwin-system-", true))
    }
}

/// The label of a system that is about to be deployed.
pub struct Candidate {
    pub label: Label,
    is_darwin: bool,
}

impl Candidate {
    /// From a profile's name. Returns `None` unless it is a system with a version in its label.
    pub fn of(name: &str) -> Option<Self> {
        let SystemText { text, is_darwin } = SystemText::of(name)?;
        Some(Self { is_darwin, ..Self::of_label(text)? })
    }

    pub fn of_label(label: &str) -> Option<Self> {
        // In doubt, take the reading that does not refuse.
        let label = versions_in(label).max_by_key(|label| (label.release, label.date))?;
        Some(Self { label, is_darwin: false })
    }

    /// Returns `None` unless this is certainly older.
    pub fn older_than(&self, host: &Label) -> Option<Older> {
        let own = &self.label;
        if own.release < host.release {
            return Some(if self.is_darwin { Older::DarwinRelease } else { Older::NixosRelease });
        }
        (own.release == host.release && own.date? < host.date?).then_some(Older::Nixpkgs)
    }
}

impl Label {
    /// From the label that a host reports.
    pub fn of_host(label: &str) -> Option<Self> {
        // In doubt, take the reading that does not refuse.
        versions_in(label).min_by_key(|label| (label.release, label.date))
    }

    /// Such as `26.05`. Releases sort as these texts do.
    pub fn release(&self) -> &str {
        &self.text[.."26.05".len()]
    }

    fn parse(text: &str) -> Option<Self> {
        let (year, rest) = text.split_once('.')?;
        let (month, rest) = rest.split_at_checked(2)?;
        let is_release = year.len() == 2 && ["03", "05", "09", "11"].contains(&month);
        if !is_release || rest.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        // A channel has a commit count in place of the date, and Nix writes 1970 if it knows none.
        let date = rest.strip_prefix('.').and_then(|rest| rest.split('.').next()?.parse().ok());
        Some(Self {
            text: text.to_owned(),
            release: (year.parse().ok()?, month.parse().ok()?),
            date: date.filter(|date| (20_000_101..30_000_101).contains(date)),
        })
    }

    /// The version in one part of a label, where it may follow a prefix such as `v` or `prod_`.
    fn find_in(part: &str) -> Option<Self> {
        let is_digit = |c: char| c.is_ascii_digit();
        let behind_prefix = |(start, _): (usize, &str)| {
            let (prefix, label) = (&part[..start], Self::parse(&part[start..])?);
            // Such as the end of `1.25.11`, or the whole of `mariadb10.11`.
            let is_other_number =
                prefix.trim_end_matches('.').ends_with(is_digit) || label.release.0 < 20;
            (label.date.is_some() || !is_other_number).then_some(label)
        };
        Self::parse(part).or_else(|| part.match_indices(is_digit).find_map(behind_prefix))
    }

    /// Whether a date, a revision or `pre` follows the release, as in the versions that Nix writes.
    fn is_complete(&self) -> bool {
        let rest = &self.text[self.release().len()..];
        rest.starts_with("pre") || rest.starts_with("beta") || rest.len() >= ".abcdef0".len()
    }
}

/// The parts of a label that can be its version. A host name, tags and any text of the user's are
/// joined to it with dashes, and may hold a release too, as in `upgrade-from-25.11`.
fn versions_in(label: &str) -> impl Iterator<Item = Label> {
    let versions: Vec<_> = label.split('-').filter_map(Label::find_in).collect();
    let has_complete = versions.iter().any(Label::is_complete);
    versions.into_iter().filter(move |version| version.is_complete() || !has_complete)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_older(name: &str, host: &str) -> bool {
        let both = Candidate::of(name).zip(Label::of_host(host));
        both.is_some_and(|(candidate, host)| candidate.older_than(&host).is_some())
    }

    #[test]
    fn only_what_is_certainly_older_is_older() {
        let host = "26.05.20260710.8f0500b";
        for (label, older) in [
            ("26.05.20260709.aaaaaaa", true),
            ("26.05.20260710.aaaaaaa", false),
            ("26.05.20260711.aaaaaaa", false),
            ("25.11.20261201.aaaaaaa", true),
            ("26.11.20260101.aaaaaaa", false),
            ("tag-26.05.20260101.dirty", true),
            ("26.05.19700101.dirty", false),
            ("25.11.19700101.dirty", true),
            ("26.05.7192.abcdef0", false),
            ("26.05pre-git", false),
            ("25.11pre-git", true),
            ("my-own-label", false),
            ("10.42", false),
            ("v26.05.20260709.aaaaaaa", true),
            ("v26.05.20260711.aaaaaaa", false),
            ("prod_25.11.20260101.aaaaaaa", true),
            ("build42.26.05.20260709.aaaaaaa", true),
            ("nixos.25.11", true),
            ("v26.05.20260711.aaaaaaa_from_25.11", false),
            ("app_1.25.11", false),
            ("2025.11.03", false),
            ("mariadb10.11", false),
            ("26.05.20260710.abc1234-upgrade-from-25.11", false),
            ("26.05.20260709.abc1234-before-26.11", true),
            ("26.05.20260711.abc1234-was-25.11.20260101.abc1234", false),
            ("26.05-upgrade-from-25.11", false),
            ("26.11-25.11.20260101.abc1234", true),
            ("26.05pre-git-from-25.11.1", false),
        ] {
            assert_eq!(
                is_older(&format!("activatable-nixos-system-web-01-{label}"), host),
                older,
                "{label}"
            );
        }
    }

    #[test]
    fn a_host_without_a_date_or_a_profile_that_is_no_system_tells_nothing() {
        assert!(!is_older("nixos-system-web-26.05.20260101.aaaaaaa", "26.05.7192.abcdef0"));
        assert!(!is_older("activatable-libreoffice-24.05.20240101.a", "26.05.20260710.8f0500b"));
    }

    #[test]
    fn a_release_in_the_hosts_own_text_is_not_its_version() {
        let name = "nixos-system-web-26.05.20260601.aaaaaaa";
        assert!(is_older(name, "26.05.20260710.abc1234-upgrade-from-25.11"));
        assert!(!is_older(name, "26.05.20260601.aaaaaaa-before-26.11"));
        assert!(!is_older(name, "26.05-before-26.11"));
        assert!(is_older(name, "prod:26.05.20260710.abc1234"));
    }

    #[test]
    fn nix_darwin_has_labels_too() {
        assert!(is_older("activatable-darwin-system-25.11.e04a388", "26.05.ff0e21a"));
        assert!(!is_older("activatable-darwin-system-26.05.e04a388", "26.05.ff0e21a"));
        let dated = |date| format!("24.11.{date}.abcdef0+darwin4.1234567");
        assert!(is_older(&format!("darwin-system-{}", dated(20240101)), &dated(20240102)));
    }
}
