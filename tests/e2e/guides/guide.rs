//! Runs a page of the manual as it is printed. `UPDATE_DOCS=1` rewrites output that has changed.

use std::collections::VecDeque;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::bed::{Output, Workspace};

/// Stands for deploy-rs's own lines, and for progress that depends on timing.
const LEFT_OUT: &str = "...";
/// deploy-rs puts this before each line that a host prints.
const FROM_HOST: &str = "📠 ";
const ASK_STATUS: &str = "echo $?";

/// A page whose `console` and `sh` blocks have to be used in order, and all of them.
pub struct Guide {
    path: PathBuf,
    text: String,
    blocks: VecDeque<Range<usize>>,
    /// What the bed calls a thing, and what the page calls it.
    names: Vec<(String, String)>,
    variables: Vec<(&'static str, String)>,
    corrections: Vec<(Range<usize>, String)>,
}

impl Guide {
    pub fn open(page: &str, names: Vec<(String, String)>) -> Self {
        let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(page);
        let text = fs::read_to_string(&path).unwrap();
        let block = Regex::new(r"(?s)```(?:console|sh)\n(.*?)```").unwrap();
        let blocks = block.captures_iter(&text).map(|it| it.get(1).unwrap().range()).collect();
        Self { path, text, blocks, names, variables: Vec::new(), corrections: Vec::new() }
    }

    /// Sets a variable for the blocks that follow.
    pub fn export(&mut self, name: &'static str, value: &str) {
        self.variables.push((name, value.to_owned()));
    }

    /// The next block, without the marks of a quotation, for the test to run itself.
    pub fn script(&mut self) -> String {
        let block = self.blocks.pop_front().expect("no block is left");
        self.text[block]
            .lines()
            .map(|line| line.trim_start_matches("> "))
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// The page's first `nix` block that has `word` in it.
    pub fn nix(&self, word: &str) -> &str {
        let blocks = self.text.split("```nix\n").skip(1).filter_map(|it| it.split("```").next());
        blocks.into_iter().find(|block| block.contains(word)).expect("no such block")
    }

    /// Runs each `$ ` line of the next block. One that fails has to be followed by `echo $?`.
    #[track_caller]
    pub fn run(&mut self, workspace: &Workspace) {
        let block = self.blocks.pop_front().expect("no block is left");
        let steps = steps(&self.text, block);
        let mut status = 0;
        for (index, (command, printed)) in steps.iter().enumerate() {
            let shown = if command == ASK_STATUS {
                format!("{status}\n")
            } else {
                let output = self.execute(workspace, command);
                status = output.status.code().expect("no signal");
                let is_asked = steps.get(index + 1).is_some_and(|(next, _)| next == ASK_STATUS);
                assert!(status == 0 || is_asked, "{output}");
                self.as_printed(&output)
            };
            self.compare(command, printed.clone(), shown);
        }
    }

    fn execute(&self, workspace: &Workspace, command: &str) -> Output {
        let names = self.names.iter();
        let command = names.fold(command.to_owned(), |text, (bed, page)| text.replace(page, bed));
        let call = workspace.shell("bash", &format!("exec 2>&1\n{command}"));
        self.variables.iter().fold(call, |call, (name, value)| call.env(name, value)).run()
    }

    /// Where deploy-rs has run, only the guard's messages are kept.
    fn as_printed(&self, output: &Output) -> String {
        let is_progress = |line: &str| line.contains(" to come back, ") || line.ends_with("settle");
        let is_mixed = output.stdout.contains("[deploy]");
        let (mut lines, mut is_ours) = (Vec::new(), false);
        for line in output.stdout.lines() {
            let text = line.trim_start_matches(FROM_HOST);
            let continues = text.is_empty() || text.starts_with(' ');
            let is_plan = text.contains("   ") && text.contains(" -> ");
            let begins = !is_mixed || is_plan || text.starts_with("deploy-guard: ");
            is_ours = (begins && !is_progress(line)) || (is_ours && continues);
            lines.push(if is_ours { line } else { LEFT_OUT });
        }
        lines.dedup_by(|one, next| one == next && *one == LEFT_OUT);
        let text: String = lines.iter().map(|line| format!("{}\n", line.trim_end())).collect();
        self.names.iter().fold(text, |text, (bed, page)| {
            let whole_word = Regex::new(&format!(r"{}\b", regex::escape(bed))).unwrap();
            whole_word.replace_all(&text, page).into_owned()
        })
    }

    #[track_caller]
    fn compare(&mut self, command: &str, printed: Range<usize>, shown: String) {
        if comparable(&self.text[printed.clone()]) != comparable(&shown) {
            assert!(
                std::env::var_os("UPDATE_DOCS").is_some(),
                "{} is stale; UPDATE_DOCS=1 rewrites it.\n$ {command}\n--- printed\n{}--- real\n{shown}",
                self.path.display(),
                &self.text[printed],
            );
            self.corrections.push((printed, shown));
        }
    }
}

impl Drop for Guide {
    fn drop(&mut self) {
        if std::thread::panicking() {
            return;
        }
        assert!(self.blocks.is_empty(), "{} has blocks that were not run", self.path.display());
        if !self.corrections.is_empty() {
            for (printed, shown) in self.corrections.iter().rev() {
                self.text.replace_range(printed.clone(), shown);
            }
            fs::write(&self.path, &self.text).unwrap();
        }
    }
}

/// Each command of a block, and where its output stands in `text`.
fn steps(text: &str, block: Range<usize>) -> Vec<(String, Range<usize>)> {
    let prompt = Regex::new(r"(?m)^\$ ((?:.*\\\n)*.*)\n").unwrap();
    let prompts: Vec<_> = prompt.captures_iter(&text[block.clone()]).collect();
    let whole = |prompt: &Captures| prompt.get(0).unwrap().range();
    assert!(prompts.first().is_some_and(|first| whole(first).start == 0), "{}", &text[block]);
    let ends = prompts.iter().skip(1).map(|next| whole(next).start).chain([block.len()]);
    let step = |(prompt, end): (&Captures, usize)| {
        (prompt[1].to_owned(), block.start + whole(prompt).end..block.start + end)
    };
    prompts.iter().zip(ends).map(step).collect()
}

/// Without what differs between runs: times, ages, hashes, and so the widths of columns.
fn comparable(text: &str) -> String {
    static VARYING: LazyLock<Regex> = LazyLock::new(|| {
        let patterns = [
            r"(?<setting>ttl |kept for |healthy for )?\b(\d+[dhms])+\b",
            r"\d{4}-\d\d-\d\d \d\d:\d\d(:\d\dZ| \S+)",
            r"\b(\w{7}|\w{32})-(activatable|nixos)|/nix/store/\w{7}…",
            r"\b[0-9a-f]{7,40}\b",
            r#"_s": ?\d+"#,
            r"/tmp/bed-\w{6}|/home/\w+",
        ];
        Regex::new(&patterns.join("|")).unwrap()
    });
    let masked = VARYING.replace_all(text, |found: &Captures| match found.name("setting") {
        Some(_) => found[0].to_owned(),
        None => "*".to_owned(),
    });
    masked.lines().filter(|line| *line != LEFT_OUT).flat_map(str::split_whitespace).collect()
}

#[test]
fn ages_and_hashes_may_differ_from_the_page_but_words_and_settings_may_not() {
    let page = comparable("web  ann, 48m left  9c01b2e Fix\n...\nkept for 60m\n");
    assert_eq!(page, comparable("web ann, 1h2m left 0a1b2c3 Fix\nkept for 60m\n"));
    assert_ne!(page, comparable("web bob, 48m left 9c01b2e Fix\nkept for 60m\n"));
    assert_ne!(page, comparable("web ann, 48m left 9c01b2e Fix\nkept for 20m\n"));
    assert_ne!(page, comparable("web ann, 48m left 9c01b2e Fix\nwarning\nkept for 60m\n"));
}
