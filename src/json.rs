//! One-line JSON with no raw control characters.

use serde::Serialize;

/// The escapes must never change: hosts compare holders in this encoded form.
pub fn line(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("our maps have string keys");
    let mut safe = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // serde_json escapes only the controls below a space.
            '\u{7f}'..='\u{9f}' => safe += &format!("\\u{:04x}", character as u32),
            _ => safe.push(character),
        }
    }
    safe
}
