//! Warnings. Each is printed once and kept, so that `--json` has whatever a person was told.
//!
//! A warning is about the host that its headline begins with, as in `'web' is frozen`, or else about
//! those that it names in quotes. One that names none is about all hosts of the call.

use std::cell::RefCell;

use serde::Serialize;

use super::say_block;

/// A warning or a refusal, as JSON has it.
#[derive(Clone, PartialEq, Serialize)]
pub struct Remark {
    pub check: &'static str,
    pub detail: String,
}

/// What a message is about, where its headline does not tell all of that.
pub struct Topic {
    check: &'static str,
    /// Of nodes or hosts. Empty if the headline names them.
    names: Vec<String>,
}

struct Told {
    topic: Topic,
    headline: String,
    detail: String,
}

thread_local!(static TOLD: RefCell<Vec<Told>> = RefCell::default());

pub fn warn(message: impl AsRef<str>) {
    warn_block(message, []);
}

pub fn warn_block(headline: impl AsRef<str>, body: impl IntoIterator<Item = String>) {
    Topic::of("other").warn(headline, body);
}

impl Topic {
    /// `check` is its name in JSON.
    pub fn of(check: &'static str) -> Self {
        Self { check, names: Vec::new() }
    }

    pub fn on(self, names: impl IntoIterator<Item = String>) -> Self {
        Self { names: names.into_iter().collect(), ..self }
    }

    pub fn warn(self, headline: impl AsRef<str>, body: impl IntoIterator<Item = String>) {
        self.tell("warning: ", headline.as_ref(), body.into_iter().collect());
    }

    /// For what fails the call, though it may go on with other hosts.
    pub fn error(self, headline: impl AsRef<str>) {
        self.tell("error: ", headline.as_ref(), Vec::new());
    }

    /// For bad news that a person does not get as a warning, such as the cause of a failure.
    pub fn say(self, headline: impl AsRef<str>, body: impl IntoIterator<Item = String>) {
        self.tell("", headline.as_ref(), body.into_iter().collect());
    }

    /// For a failure whose `cause` a person has just read in a program's own words.
    pub fn say_after(self, cause: &str, headline: String) {
        say_block(&headline, []);
        let detail = one_line([&*headline, cause]);
        TOLD.with_borrow_mut(|all| all.push(Told { topic: self, headline, detail }));
    }

    /// For what a person is told in other words, such as in a banner.
    pub fn keep(self, detail: String) {
        TOLD.with_borrow_mut(|all| {
            all.push(Told { topic: self, headline: detail.clone(), detail })
        });
    }

    fn tell(self, prefix: &str, headline: &str, body: Vec<String>) {
        let detail = one_line([headline].into_iter().chain(body.iter().map(String::as_str)));
        if TOLD.with_borrow(|all| all.iter().all(|told| told.detail != detail)) {
            say_block(format!("{prefix}{headline}"), body);
        }
        let told = Told { topic: self, headline: headline.to_owned(), detail };
        TOLD.with_borrow_mut(|all| all.push(told));
    }
}

impl Told {
    /// Those of `names` that it is about.
    fn about(&self, names: &[String]) -> Vec<String> {
        if !self.topic.names.is_empty() {
            return self.topic.names.clone();
        }
        let at = |name: &String| self.headline.find(&format!("'{name}'"));
        // What follows the subject may be a holder or a profile with the name of another node.
        match names.iter().find(|name| at(name) == Some(0)) {
            Some(subject) => vec![subject.clone()],
            None => names.iter().filter(|name| at(name).is_some()).cloned().collect(),
        }
    }
}

/// The warnings so far, to be looked up by host.
pub struct Warnings(Vec<(Remark, Vec<String>)>);

impl Warnings {
    /// `names` has every name by which a message may know a host of this call.
    pub fn among(names: &[String]) -> Self {
        let with_names = |told: &Told| {
            let remark = Remark { check: told.topic.check, detail: told.detail.clone() };
            (remark, told.about(names))
        };
        Self(TOLD.with_borrow(|all| all.iter().map(with_names).collect()))
    }

    /// Those about the host that has these `names`.
    pub fn of(&self, names: &[String]) -> Vec<Remark> {
        let mut own = Vec::new();
        for (remark, about) in &self.0 {
            let applies = about.is_empty() || about.iter().any(|name| names.contains(name));
            if applies && !own.contains(remark) {
                own.push(remark.clone());
            }
        }
        own
    }
}

/// The lines of a message, as one.
pub fn one_line<'a>(lines: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for line in lines.into_iter().map(str::trim).filter(|line| !line.is_empty()) {
        if !text.is_empty() {
            text += if text.ends_with([':', '.', ',', ';']) { " " } else { "; " };
        }
        text += line;
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_about_the_hosts_that_it_names_or_else_about_all() {
        warn_block("'web' is odd:", ["one".into(), "  two".into()]);
        warn("'web2' is leased by 'db'");
        warn("'web2' is leased by 'db'");
        warn("no lease is taken");
        Topic::of("drift").on(["web".into(), "db".into()]).warn("2 hosts differ from 'web2'", []);

        let warnings = Warnings::among(&["web", "web2", "db"].map(String::from));
        let of = |name: &str| {
            let own = warnings.of(&[name.into()]).into_iter();
            own.map(|it| format!("{}: {}", it.check, it.detail)).collect::<Vec<_>>()
        };
        let (all, some) = ("other: no lease is taken", "drift: 2 hosts differ from 'web2'");
        assert_eq!(of("web"), ["other: 'web' is odd: one; two", all, some]);
        assert_eq!(of("web2"), ["other: 'web2' is leased by 'db'", all]);
        assert_eq!(of("db"), [all, some]);
    }
}
