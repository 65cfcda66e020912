//! NixOS labels, such as `26.05.20260710.8f0500b`: release, nixpkgs date, nixpkgs revision.

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub text: String,
    release: (u8, u8),
    date: Option<u32>,
}

impl Label {
    /// From a label or a name that ends in one. Tags and host names are joined on with dashes.
    pub fn find(text: &str) -> Option<Self> {
        text.rsplit('-').find_map(Self::parse)
    }

    /// From a profile's name, if it is a NixOS system's.
    pub fn of_system(name: &str) -> Option<Self> {
        Self::find(name.split_once("nixos-system-")?.1)
    }

    fn parse(text: &str) -> Option<Self> {
        let (year, rest) = text.split_once('.')?;
        let (month, rest) = rest.split_at_checked(2)?;
        let is_release = year.len() == 2 && ["03", "05", "09", "11"].contains(&month);
        if !is_release || rest.starts_with(|c: char| c.is_ascii_digit()) {
            return None;
        }
        // Where a channel has a commit count, and where Nix knew no date, there is none.
        let date = rest.strip_prefix('.').and_then(|rest| rest.split('.').next()?.parse().ok());
        Some(Self {
            text: text.to_owned(),
            release: (year.parse().ok()?, month.parse().ok()?),
            date: date.filter(|date| (20_000_101..30_000_101).contains(date)),
        })
    }

    /// Why this is older than `other`, if it certainly is.
    pub fn older_than(&self, other: &Self) -> Option<&'static str> {
        let has_older_date =
            matches!((self.date, other.date), (Some(own), Some(theirs)) if own < theirs);
        if self.release < other.release {
            Some("the NixOS release is older")
        } else {
            (self.release == other.release && has_older_date).then_some("nixpkgs is older")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_older(name: &str, host: &str) -> bool {
        let both = Label::of_system(name).zip(Label::find(host));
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
}
