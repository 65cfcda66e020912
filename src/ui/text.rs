//! Small pieces of wording: durations, commands to paste, and text that is safe on a terminal.

use std::ffi::OsStr;
use std::time::Duration;

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Spells out control characters, and the ones that reorder text on screen.
pub fn printable(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unprintable(character) {
            true => safe.extend(character.escape_default()),
            false => safe.push(character),
        }
    }
    safe
}

fn is_unprintable(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Such as `45s`, `60m`, `3h20m` or `2d4h`, rounded down.
pub fn roughly(duration: Duration) -> String {
    let two_units = |count: u64, per: u64, large: &str, small: &str| match count % per {
        0 => format!("{}{large}", count / per),
        rest => format!("{}{large}{rest}{small}", count / per),
    };
    match duration.as_secs() {
        seconds @ 0..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => two_units(seconds / 60, 60, "h", "m"),
        seconds => two_units(seconds / 3600, 24, "d", "h"),
    }
}

/// As it was given, so never rounded.
pub fn ttl(seconds: Option<u64>) -> String {
    match seconds {
        None => "never".to_owned(),
        Some(seconds @ 0..120) => format!("{seconds}s"),
        Some(seconds @ 120..7200) if seconds % 60 == 0 => format!("{}m", seconds / 60),
        Some(seconds) => {
            let parts = [(seconds / 3600, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
            let parts = parts.iter().filter(|(count, _)| *count > 0);
            parts.map(|(count, unit)| format!("{count}{unit}")).collect()
        }
    }
}

/// What a profile points to, which may be nothing.
pub fn or_nothing(target: &str) -> &str {
    if target.is_empty() { "nothing" } else { target }
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A command line that means the same in bash, zsh and fish.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn command_of(command: &std::process::Command) -> String {
    command_line([command.get_program()].into_iter().chain(command.get_args()))
}

fn quoted(word: &OsStr) -> String {
    let Some(text) = word.to_str().filter(|text| !text.contains(is_unprintable)) else {
        let bytes = word.as_encoded_bytes().iter().map(|&byte| match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b' ' | b'=' => char::from(byte).to_string(),
            _ => format!("\\{byte:03o}"),
        });
        return format!("\"$(printf '{}')\"", bytes.collect::<String>());
    };
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-./:=@,+#".contains(c);
    if text.chars().all(is_plain) && !text.is_empty() && !text.starts_with(['#', '=']) {
        return text.to_owned();
    }
    // Inside single quotes fish reads \\ and \', and bash does not, so both stay outside.
    format!("'{}'", text.replace('\'', "'\"'\"'").replace('\\', "'\\\\'"))
}

/// Cuts the middle out, since the end of a holder is what tells it from the next.
pub fn fit(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.to_owned();
    }
    let head = width.saturating_sub(1) / 2;
    let tail: String = within(text.chars().rev(), width.saturating_sub(head + 1)).collect();
    within(text.chars(), head).chain(['…']).chain(tail.chars().rev()).collect()
}

/// Breaks at spaces where it can.
pub fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    while text.width() > width {
        let room: usize = within(text.chars(), width).map(char::len_utf8).sum();
        let end = text[..room].rfind(' ').filter(|&space| space > room / 2).unwrap_or(room);
        lines.push(&text[..end]);
        text = text[end..].trim_start();
    }
    lines.push(text);
    lines
}

fn within(characters: impl Iterator<Item = char>, mut width: usize) -> impl Iterator<Item = char> {
    characters.take_while(move |c| {
        width.checked_sub(c.width().unwrap_or(0)).map(|left| width = left).is_some()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_read_at_a_glance() {
        let shown =
            [0, 90, 720, 3600, 7200, 12_000, 187_200].map(|s| roughly(Duration::from_secs(s)));
        assert_eq!(shown, ["0s", "90s", "12m", "60m", "2h", "3h20m", "2d4h"]);
    }

    #[test]
    fn a_ttl_is_shown_exactly() {
        let shown = [90, 150, 3600, 9000, 259_200].map(|seconds| ttl(Some(seconds)));
        assert_eq!(shown, ["90s", "2m30s", "60m", "2h30m", "72h"]);
    }

    #[test]
    fn wide_letters_count_double_when_text_is_cut_or_wrapped() {
        assert_eq!(fit("ops@laptop:blue-green", 11), "ops@l…green");
        assert_eq!(fit("日本語日本語", 7), "日…語");
        assert_eq!(wrap("日本語日本語", 7), ["日本語", "日本語"]);
        assert_eq!(wrap("one two three", 9), ["one two", "three"]);
    }
}
