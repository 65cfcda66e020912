//! A plan: what a deploy would do on each host, and what stands in its way.

use std::io::{self, IsTerminal};

use super::text::{counted, printable, truncate, width_of, wrap};
use super::{print, say_block};
use crate::group::group_values;
use crate::model::changes::{Changes, Commits, UnitChanges};

const LABEL_WIDTH: usize = "  packages  ".len();
const WIDEST_NAME_COLUMN: usize = 24;
const MOST_COMMITS: usize = 8;
const MOST_LINES_OF_A_LIST: usize = 4;
/// The starts of the names of units that carry a login.
const CONNECTION_UNITS: [&str; 8] = [
    "sshd.",
    "ssh.",
    "systemd-networkd.",
    "NetworkManager.",
    "dhcpcd.",
    "network-addresses-",
    "tailscaled.",
    "wg-quick-",
];

/// What a plan says of one host. Hosts for which it is the same are told together.
#[derive(PartialEq, Eq, Hash)]
pub struct HostPlan {
    /// Such as `777163b -> 9c01b2e`.
    pub revisions: Option<String>,
    /// Or why they are unknown.
    pub changes: Result<Changes, String>,
    /// What the call is going to do about a reboot, if anything.
    pub will_reboot: bool,
    /// Each with its label, such as `refused`.
    pub obstacles: Vec<(&'static str, String)>,
}

impl HostPlan {
    /// For a host that `--skip-unchanged` leaves out.
    pub fn left_out() -> Self {
        let changes = Ok(Changes::default());
        Self { revisions: None, changes, will_reboot: false, obstacles: Vec::new() }
    }
}

/// How much room there is. Nothing is left out, except on a terminal.
#[derive(Clone, Copy)]
struct Page {
    width: usize,
    cuts: bool,
}

pub fn to_stdout(hosts: &[(String, HostPlan)]) {
    let page = Page { width: super::terminal::stdout_width(), cuts: io::stdout().is_terminal() };
    page.lines(hosts).iter().for_each(print);
}

/// Ahead of a question.
pub fn to_stderr(hosts: &[(String, HostPlan)]) {
    let terminal = terminal_size::terminal_size_of(io::stderr());
    let width = terminal.map_or(usize::MAX, |(width, _)| usize::from(width.0).saturating_sub(2));
    say_block("the plan:", Page { width, cuts: terminal.is_some() }.lines(hosts));
}

impl Page {
    fn lines(self, hosts: &[(String, HostPlan)]) -> Vec<String> {
        let groups = group_values(hosts.iter().map(|(name, plan)| (plan, printable(name))));
        let widths = groups.iter().map(|(_, names)| width_of(&names.join(", ")));
        let column = widths.filter(|width| *width <= WIDEST_NAME_COLUMN).max().unwrap_or(0);
        groups.iter().flat_map(|(plan, names)| self.block(names, column, plan)).collect()
    }

    fn block(self, names: &[String], column: usize, plan: &HostPlan) -> Vec<String> {
        let (mut title, mut rows) = (names.join(", "), Vec::new());
        if width_of(&title) > column && names.len() > 1 {
            title = counted(names.len(), "host");
            rows.push(("hosts", self.list(names)));
        }
        let padding = " ".repeat(column.saturating_sub(width_of(&title)));
        let headline = printable(&format!("{title}{padding}   {}", headline(plan)));
        let mut lines = Vec::from_iter(wrap(&headline, self.width).into_iter().map(String::from));
        rows.extend(plan.changes.iter().flat_map(|changes| self.rows(changes, plan.will_reboot)));
        rows.extend(plan.obstacles.iter().map(|(label, text)| (*label, self.wrapped(text))));
        for (label, texts) in rows {
            let labels = [label].into_iter().chain(std::iter::repeat(""));
            lines.extend(labels.zip(texts).map(|(label, text)| format!("  {label:<10}{text}")));
        }
        lines
    }

    fn rows(self, changes: &Changes, will_reboot: bool) -> Vec<(&'static str, Vec<String>)> {
        let mut rows = Vec::new();
        if changes.changed {
            rows.extend(changes.commits.iter().map(|commits| ("commits", self.commits(commits))));
            let packages = match (&changes.packages, &changes.error) {
                (Some(all), _) if all.is_empty() => self.wrapped("the same: configuration only"),
                (Some(all), _) => self.list(&Vec::from_iter(all.iter().map(ToString::to_string))),
                (None, why) => {
                    self.wrapped(&format!("not read: {}", why.as_deref().unwrap_or("?")))
                }
            };
            rows.push(("packages", packages));
        }
        if let Some(UnitChanges { stop, restart, reload, start }) = &changes.units {
            rows.push(("stops", self.list(&unit_names(stop, true))));
            rows.push(("restarts", self.list(&unit_names(restart, true))));
            rows.push(("reloads", self.list(&unit_names(reload, false))));
            rows.push(("starts", self.list(&unit_names(start, false))));
        }
        let left = changes.specialisation.iter().map(|name| format!("the specialisation '{name}'"));
        rows.extend(left.map(|text| ("leaves", self.wrapped(&text))));
        let reasons = changes.reboot_reasons.join(", ");
        let reboot = match (will_reboot, reasons.is_empty()) {
            (true, true) => "yes, as asked".to_owned(),
            (true, false) => format!("yes, needed: {reasons}"),
            (false, false) => format!("needed: {reasons}"),
            (false, true) => return rows,
        };
        rows.push(("reboot", self.wrapped(&reboot)));
        rows
    }

    fn commits(self, Commits { gained, lost }: &Commits) -> Vec<String> {
        let mut lines = Vec::new();
        for (sign, commits) in [('+', gained), ('-', lost)] {
            let shown = if self.cuts { MOST_COMMITS.min(commits.len()) } else { commits.len() };
            for commit in &commits[..shown] {
                let line = printable(&format!("{sign} {:.7} {}", commit.id, commit.subject));
                lines.push(if self.cuts { truncate(&line, self.room()) } else { line });
            }
            let rest = commits.len() - shown;
            lines.extend((rest > 0).then(|| format!("{sign} and {rest} more")));
        }
        lines
    }

    /// Breaks only between items.
    fn list(self, items: &[String]) -> Vec<String> {
        let (mut lines, mut used): (Vec<String>, usize) = (Vec::new(), 0);
        for (index, item) in items.iter().enumerate() {
            let item = printable(item) + if index + 1 < items.len() { "," } else { "" };
            used += 1 + width_of(&item);
            let is_full = self.cuts && lines.len() >= MOST_LINES_OF_A_LIST;
            match lines.last_mut() {
                Some(line) if used <= self.room() => line.extend([" ", &item]),
                _ if is_full => {
                    lines.push(format!("and {} more", items.len() - index));
                    break;
                }
                _ => {
                    used = width_of(&item);
                    lines.extend(self.wrapped(&item));
                }
            }
        }
        lines
    }

    fn wrapped(self, text: &str) -> Vec<String> {
        wrap(&printable(text), self.room()).into_iter().map(String::from).collect()
    }

    fn room(self) -> usize {
        self.width.saturating_sub(LABEL_WIDTH)
    }
}

fn headline(plan: &HostPlan) -> String {
    let changes = match &plan.changes {
        Err(why) => return format!("unknown: {why}"),
        Ok(changes) if !changes.changed => return "no change".to_owned(),
        Ok(changes) => changes,
    };
    let revisions = plan.revisions.clone().unwrap_or("changes".to_owned());
    [revisions]
        .into_iter()
        .chain(super::changes::commit_counts(changes))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Those that may drop a connection come first, since a long list gets cut.
fn unit_names(units: &[String], interrupts: bool) -> Vec<String> {
    let is_risky =
        |unit: &&String| interrupts && CONNECTION_UNITS.iter().any(|it| unit.starts_with(it));
    let (risky, others): (Vec<_>, Vec<_>) = units.iter().partition(is_risky);
    let short = |unit: &String| unit.strip_suffix(".service").unwrap_or(unit).to_owned();
    let risky = risky.into_iter().map(|unit| short(unit) + " (your connection may drop)");
    risky.chain(others.into_iter().map(short)).collect()
}
