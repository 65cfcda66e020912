//! Picks the line that names the cause out of a failed program's stderr.

use serde_json::Value;

/// Nix ends a trace with the error that matters, and the place where it arose.
pub fn cause_in(stderr: &str) -> String {
    let stderr = stderr.lines().filter_map(decode).collect::<Vec<_>>().join("\n");
    let stderr = anstream::adapter::strip_str(&stderr).to_string();
    let last_error = stderr.rsplit("error:").next().unwrap_or_default();
    let mut lines = last_error.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    match lines.next().filter(|line| line.starts_with("at /")) {
        Some(place) => format!("{first} {}", place.trim_end_matches(':')),
        None => first.to_owned(),
    }
}

/// Under `--log-format internal-json` each line is an event, of which only messages are kept.
fn decode(line: &str) -> Option<String> {
    match line.strip_prefix("@nix ").and_then(|json| serde_json::from_str::<Value>(json).ok()) {
        Some(event) => event["msg"].as_str().map(str::to_owned),
        None => Some(line.to_owned()),
    }
}
