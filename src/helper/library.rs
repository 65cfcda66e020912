//! Bash source as a set of functions, so that a host is sent only those that a call can reach.
//!
//! A function starts in the first column with `name() {`, and ends on that line or at the next `}`
//! in the first column. It counts as calling every function whose name is a word in it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::OnceLock;

pub struct Library<'a> {
    /// All that is outside the functions.
    pub statements: String,
    functions: BTreeMap<&'a str, Function<'a>>,
}

#[derive(Default)]
struct Function<'a> {
    code: String,
    /// Found on first use, since most calls reach few of the functions.
    callees: OnceLock<Vec<&'a str>>,
}

impl<'a> Library<'a> {
    pub fn new(files: &[&'a str]) -> Self {
        let (mut statements, mut functions) = (String::new(), BTreeMap::<_, Function>::new());
        let mut open = None;
        for line in files.iter().flat_map(|file| file.lines()).filter(|line| is_code(line)) {
            let name = open.or(name_defined_by(line));
            let is_last = if open.is_some() { line.starts_with('}') } else { !line.ends_with('{') };
            open = name.filter(|_| !is_last);
            let code = match name {
                Some(name) => &mut functions.entry(name).or_default().code,
                None => &mut statements,
            };
            code.extend([line.trim_start(), "\n"]);
        }
        Self { statements, functions }
    }

    /// The functions that `code` and the statements can reach through those that are `is_wanted`.
    pub fn reached_by(&self, code: &str, is_wanted: impl Fn(&str) -> bool) -> BTreeSet<&'a str> {
        let mut due = [self.named_in(code), self.named_in(&self.statements)].concat();
        let mut reached = BTreeSet::new();
        while let Some(name) = due.pop() {
            if is_wanted(name) && reached.insert(name) {
                let Function { code, callees } = &self.functions[name];
                due.extend(callees.get_or_init(|| self.named_in(code)));
            }
        }
        reached
    }

    fn named_in(&self, code: &str) -> Vec<&'a str> {
        let words = code.split(|letter| !is_in_name(letter)).filter(|word| !word.is_empty());
        words.filter_map(|word| Some(*self.functions.get_key_value(word)?.0)).collect()
    }

    pub fn definitions(&self, names: impl IntoIterator<Item = &'a str>) -> String {
        names.into_iter().map(|name| self.functions[name].code.as_str()).collect()
    }

    /// All that has to come before `code`.
    pub fn needed_by(&self, code: &str) -> String {
        self.definitions(self.reached_by(code, |_| true)) + &self.statements
    }
}

/// Strips comments and indentation.
pub fn compact(files: &[&str]) -> String {
    let lines = files.iter().flat_map(|file| file.lines()).filter(|line| is_code(line));
    lines.flat_map(|line| [line.trim_start(), "\n"]).collect()
}

fn is_code(line: &str) -> bool {
    line.trim_start().starts_with(|first| first != '#')
}

fn name_defined_by(line: &str) -> Option<&str> {
    line.split_once("() {").map(|(name, _)| name).filter(|name| name.chars().all(is_in_name))
}

fn is_in_name(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || letter == '_'
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    const SOURCE: &str = r#"
limit=3
# Mentions unused.
one() { two; }
two() {
  change=three
  { "$change"; }
} 2>/dev/null
three() { :; }
unused() { one; }
"#;

    #[test]
    fn a_call_gets_the_functions_that_it_can_reach_and_no_others() {
        let library = Library::new(&[SOURCE]);
        assert_eq!(library.needed_by("three"), "three() { :; }\nlimit=3\n");
        assert_eq!(library.reached_by("one", |_| true), ["one", "two", "three"].into());
        assert_eq!(library.reached_by("one", |name| name != "two"), ["one"].into());
    }

    #[test]
    fn bash_agrees_on_the_functions_of_every_script() {
        let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/remote/*.sh");
        let files: Vec<_> = glob::glob(folder).unwrap().map(Result::unwrap).collect();
        assert!(!files.is_empty());
        for file in files {
            let source = std::fs::read_to_string(&file).unwrap();
            let library = Library::new(&[&source]);
            assert!(!library.statements.contains("() "), "{file:?}: {}", library.statements);
            let each_alone = r#"for code; do eval "$code" || exit; done; compgen -A function"#;
            let codes = library.functions.values().map(|function| &function.code);
            let mut bash = Command::new("bash");
            let output = bash.env_clear().args(["-c", each_alone, "bash"]).args(codes).output();
            let defined = String::from_utf8(output.unwrap().stdout).unwrap();
            let defined: BTreeSet<_> = defined.lines().collect();
            assert_eq!(defined, library.functions.into_keys().collect(), "{file:?}");
        }
    }
}
