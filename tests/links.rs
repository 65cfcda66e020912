//! Every relative link in the README and in docs/ leads to a file, and to a heading in it.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

#[test]
fn every_link_resolves_and_the_readme_lists_every_page() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (readme, docs) = (root.join("README.md"), pages_in(&root.join("docs")));
    let mut faults = Vec::new();
    for page in docs.iter().chain([&readme]) {
        let dead = links_in(page).into_iter().filter(|link| !resolves(page, link));
        faults.extend(dead.map(|link| format!("{}: {link} leads nowhere", page.display())));
    }
    let listed: Vec<_> = links_in(&readme).iter().map(|link| root.join(link)).collect();
    let unlisted = docs.iter().filter(|page| !listed.contains(page));
    faults.extend(unlisted.map(|page| format!("{} is not in the README", page.display())));
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

fn pages_in(path: &Path) -> Vec<PathBuf> {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().flat_map(|it| pages_in(&it.unwrap().path())).collect();
    }
    Vec::from_iter(path.extension().is_some_and(|it| it == "md").then(|| path.to_owned()))
}

/// The page without its code blocks.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

fn links_in(page: &Path) -> Vec<String> {
    let link = Regex::new(r"\]\(([^):]+)\)").unwrap();
    link.captures_iter(&prose(page)).map(|found| found[1].to_owned()).collect()
}

fn resolves(page: &Path, link: &str) -> bool {
    let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
    let target = if file.is_empty() { page.to_owned() } else { page.with_file_name(file) };
    target.exists()
        && (anchor.is_empty() || prose(&target).lines().any(|it| has_anchor(it, anchor)))
}

/// Whether `line` is a heading that GitHub would give this anchor.
fn has_anchor(line: &str, anchor: &str) -> bool {
    let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    let kept = title.chars().filter(|it| it.is_alphanumeric() || "-_".contains(*it));
    line.starts_with('#') && kept.eq(anchor.chars())
}
