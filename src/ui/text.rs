//! Small pieces of wording: durations, commands to paste, and text that is safe on a terminal.

use std::ffi::OsStr;
use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

/// Writes control and invisible characters as escapes, such as `\n` and `\u{200b}`.
pub fn printable(text: &str) -> String {
    escape(text, |character| character.escape_default().collect())
}

/// The same for finished output, which may be JSON: uses JSON's escapes, and leaves line breaks
/// and colour codes alone.
pub(super) fn printable_output(output: &str) -> String {
    escape(output, |character| match character {
        '\n' | '\x1b' => character.into(),
        _ => character.encode_utf16(&mut [0; 2]).iter().map(|u| format!("\\u{u:04x}")).collect(),
    })
}

fn escape(text: &str, spell: fn(char) -> String) -> String {
    if !text.contains(|character| character != '\n' && is_unprintable(character)) {
        return text.replace('\n', &spell('\n'));
    }
    let mut safe = String::with_capacity(text.len());
    for grapheme in text.graphemes(true) {
        for (index, character) in grapheme.char_indices() {
            if is_unprintable(character) && !shapes_emoji(grapheme, index) {
                safe += &spell(character);
            } else {
                safe.push(character);
            }
        }
    }
    safe
}

/// Control characters, direction marks, and characters that take no room on screen. They can
/// rewrite the screen, reorder a line, or make two different names look the same.
fn is_unprintable(character: char) -> bool {
    // Unicode's Default_Ignorable_Code_Point, the line separators and the annotation marks.
    character.is_control()
        || matches!(character,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}'..='\u{1160}' | '\u{17b4}'..='\u{17b5}'
            | '\u{180b}'..='\u{180f}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
            | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1bca0}'..='\u{1bca3}'
            | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
}

/// Whether the character at `index` is a joiner or a variation selector inside an emoji.
fn shapes_emoji(grapheme: &str, index: usize) -> bool {
    let (before, mut after) = (&grapheme[..index], grapheme[index..].chars());
    match after.next() {
        Some('\u{200d}') => grapheme.width() == 2 && after.as_str().width() > 0,
        Some(selector @ ('\u{fe0e}' | '\u{fe0f}')) => {
            // A selector that has an effect changes the width. Digits take one only in a keycap.
            let has_effect = before.width() != format!("{before}{selector}").width();
            let is_joined = before.contains('\u{200d}') && !before.ends_with(is_unprintable);
            (has_effect || is_joined) && (!before.is_ascii() || after.next() == Some('\u{20e3}'))
        }
        _ => false,
    }
}

/// Such as `45s`, `60m`, `3h20m` or `2d4h`. It is rounded down, but days to the nearest hour.
pub fn roughly(duration: Duration) -> String {
    let two_units = |count: u64, per: u64, large: &str, small: &str| match count % per {
        0 => format!("{}{large}", count / per),
        rest => format!("{}{large}{rest}{small}", count / per),
    };
    match duration.as_secs() {
        seconds @ 0..120 => format!("{seconds}s"),
        seconds @ 120..7200 => format!("{}m", seconds / 60),
        seconds @ 7200..172_800 => two_units(seconds / 60, 60, "h", "m"),
        seconds => two_units(seconds.saturating_add(1800) / 3600, 24, "d", "h"),
    }
}

/// How long ago a stored time was.
pub fn age_of(ms: u64) -> String {
    roughly(Duration::from_millis(crate::clock::now_ms().saturating_sub(ms)))
}

/// A TTL, shown exactly.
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

/// Such as `1 lease` or `2 leases`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A few names of units, and a count of the rest.
pub fn some_units(names: &[String]) -> String {
    const MOST_NAMED: usize = 3;
    match names.split_at_checked(MOST_NAMED - 1) {
        Some((first, rest)) if names.len() > MOST_NAMED => {
            format!("{} and {}", first.join(", "), counted(rest.len(), "more unit"))
        }
        _ => names.join(", "),
    }
}

/// A store path with its hash cut short.
pub fn short_path(path: &str) -> String {
    let name = path.trim_start_matches("/nix/store/");
    name.split_once('-').map_or(name.to_owned(), |(hash, rest)| format!("{hash:.7}-{rest}"))
}

/// `ACTUAL, not EXPECTED`, with as much of each path as tells them apart.
pub fn unlike(actual: &str, expected: &str) -> String {
    fn parts(path: &str) -> Option<(&str, &str)> {
        let (hash, name) = path.strip_prefix("/nix/store/")?.split_once('-')?;
        Some((hash, name.trim_start_matches("activatable-")))
    }
    let has_same_name = parts(actual).unzip().1 == parts(expected).unzip().1;
    let shown = |path: &str| match parts(path) {
        None if path.is_empty() => "nothing".to_owned(),
        None => path.to_owned(),
        Some((hash, _)) if has_same_name => format!("/nix/store/{hash:.7}…"),
        Some(_) => short_path(path),
    };
    let joint = if expected.is_empty() { "in place of" } else { "not" };
    format!("{}, {joint} {}", shown(actual), shown(expected))
}

/// A command line that means the same in bash, zsh and fish.
pub fn command_line(words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> String {
    words.into_iter().map(|word| quoted(word.as_ref())).collect::<Vec<_>>().join(" ")
}

pub fn command_of(command: &std::process::Command) -> String {
    command_line([command.get_program()].into_iter().chain(command.get_args()))
}

fn quoted(word: &OsStr) -> String {
    let Some(text) = word.to_str().filter(|text| printable(text) == *text) else {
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

/// How many terminal columns `text` takes. Everything that cuts or pads text measures by this.
pub fn width_of(text: &str) -> usize {
    text.graphemes(true).map(UnicodeWidthStr::width).sum()
}

/// Shortens `text` to `width` by cutting out the middle, since holders differ most at their ends.
pub fn fit(text: &str, width: usize) -> String {
    if width_of(text) <= width {
        return text.to_owned();
    }
    let Some(room) = width.checked_sub(1) else { return String::new() };
    let head = bytes_within(text.graphemes(true), room / 2);
    let tail = bytes_within(text.graphemes(true).rev(), room - room / 2);
    format!("{}…{}", &text[..head], &text[text.len() - tail..])
}

/// Shortens `text` to `width` by cutting off its end.
pub fn truncate(text: &str, width: usize) -> String {
    match width.checked_sub(1) {
        _ if width_of(text) <= width => text.to_owned(),
        Some(room) => format!("{}…", &text[..bytes_within(text.graphemes(true), room)]),
        None => String::new(),
    }
}

/// Shortens `text` to `width` by cutting off its start.
pub fn keep_end(text: &str, width: usize) -> String {
    let tail = |room| &text[text.len() - bytes_within(text.graphemes(true).rev(), room)..];
    match width.checked_sub(1) {
        _ if width_of(text) <= width => text.to_owned(),
        Some(room) => format!("…{}", tail(room)),
        None => String::new(),
    }
}

/// Breaks `text` into lines of at most `width`, at spaces where it can. A single character that is
/// wider than that gets a line to itself.
pub fn wrap(mut text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    loop {
        let first = text.graphemes(true).next().unwrap_or_default();
        let room = bytes_within(text.graphemes(true), width).max(first.len());
        if room == text.len() {
            lines.push(text);
            return lines;
        }
        let space = text[..room].grapheme_indices(true).rfind(|(_, grapheme)| *grapheme == " ");
        let end = space.map(|(index, _)| index).filter(|&index| index > room / 2).unwrap_or(room);
        lines.push(&text[..end]);
        text = text[end..].trim_start();
        if text.is_empty() {
            return lines;
        }
    }
}

/// The length in bytes of as many of `graphemes` as fit in `width`.
fn bytes_within<'a>(graphemes: impl Iterator<Item = &'a str>, width: usize) -> usize {
    let mut used = 0;
    let fitting = graphemes.take_while(|grapheme| {
        used += grapheme.width();
        used <= width
    });
    fitting.map(str::len).sum()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::properties::{awkward_text, seeded};

    proptest! {
        #![proptest_config(seeded(500))]

        #[test]
        fn cut_text_is_never_too_wide(text in awkward_text(), width in 0..40usize) {
            for text in [printable(&text), text] {
                prop_assert!(width_of(&fit(&text, width)) <= width);
            }
        }

        #[test]
        fn wrapped_text_fits_and_loses_only_spaces(text in awkward_text(), width in 0..40usize) {
            let lines = wrap(&text, width);
            for line in &lines {
                prop_assert!(width_of(line) <= width || line.graphemes(true).count() == 1);
            }
            let ink = |text: &str| text.replace(char::is_whitespace, "");
            prop_assert_eq!(ink(&lines.concat()), ink(&text));
        }
    }

    #[test]
    fn invisible_characters_in_json_are_escaped_and_read_back_unchanged() {
        let text = "é\u{202e}\u{200b}\u{e0041}";
        let json = printable_output(&crate::json::line(&text));
        assert_eq!(json, r#""é\u202e\u200b\udb40\udc41""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }

    #[test]
    fn an_emoji_is_never_cut_in_half() {
        assert_eq!(fit(&"❤\u{fe0f}".repeat(30), 6), "❤\u{fe0f}…❤\u{fe0f}");
        assert_eq!(fit(&"👨‍👩‍👧".repeat(30), 5), "👨‍👩‍👧…👨‍👩‍👧");
    }

    #[test]
    fn invisible_characters_are_spelled_out_unless_they_shape_an_emoji() {
        for code in [0x200b, 0x200c, 0x200d, 0x200e, 0x200f, 0x61c, 0x2060, 0xfeff, 0xfe0f, 0xe0041]
        {
            let hidden = char::from_u32(code).unwrap();
            for visible in ["a", "1", "日"] {
                let shown = printable(&format!("{visible}{hidden}b"));
                assert_eq!(shown, format!("{visible}\\u{{{code:x}}}b"));
            }
        }
        for text in ["👨‍👩‍👧", "❤\u{fe0f}", "1\u{fe0f}\u{20e3}", "🏃\u{200d}♀\u{fe0f}", "e\u{301}"]
        {
            assert_eq!(printable(text), text);
        }
    }

    #[test]
    fn durations_read_at_a_glance() {
        let shown = [0, 90, 720, 3600, 7200, 12_000, 187_200, 259_199]
            .map(|s| roughly(Duration::from_secs(s)));
        assert_eq!(shown, ["0s", "90s", "12m", "60m", "2h", "3h20m", "2d4h", "3d"]);
    }

    #[test]
    fn a_ttl_is_shown_exactly() {
        let shown = [90, 150, 3600, 9000, 259_200].map(|seconds| ttl(Some(seconds)));
        assert_eq!(shown, ["90s", "2m30s", "60m", "2h30m", "72h"]);
    }

    #[test]
    fn wide_letters_count_double_when_text_is_cut_or_wrapped() {
        assert_eq!(fit("ops@laptop:blue-green", 11), "ops@l…green");
        assert_eq!(keep_end("ops@laptop:agent-1", 9), "…:agent-1");
        assert_eq!(fit("日本語日本語", 7), "日…語");
        assert_eq!(wrap("日本語日本語", 7), ["日本語", "日本語"]);
        assert_eq!(wrap("one two three", 9), ["one two", "three"]);
    }
}
