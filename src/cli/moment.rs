//! Points in time, as people type them after `--since`.

use std::time::SystemTime;

use anyhow::{Context, Result, ensure};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use super::values::duration;

/// From this many digits on, a bare number is more likely a date or a Unix time than a duration.
const DATE_DIGITS: usize = 8;

pub fn moment(text: &str) -> Result<SystemTime> {
    Ok(parse(text, &ZonedDateTime::now())?.try_into()?)
}

fn parse(text: &str, now: &ZonedDateTime) -> Result<Timestamp> {
    let words = text.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    if let Some(time) = day(&words, now).or_else(|| absolute(&words)) {
        return Ok(time);
    }
    let is_long_number = words.len() >= DATE_DIGITS && words.bytes().all(|b| b.is_ascii_digit());
    ensure!(
        !is_long_number,
        "'{text}' is not a date; write {text}s for that many seconds ago, or @{text} for a Unix time"
    );
    let length = words.strip_suffix(" ago").or(words.strip_prefix('-')).unwrap_or(&words);
    duration(length).ok().and_then(|ago| now.timestamp().checked_sub(ago).ok()).with_context(|| {
        format!(
            "'{text}' is not a duration, today, yesterday, a date such as 2026-07-10, \
             or a time such as 2026-07-10T14:00+02:00"
        )
    })
}

/// The start of a day by the local clock.
fn day(word: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let day = match word {
        "today" => now.clone(),
        "yesterday" => now.yesterday().ok()?,
        _ => return None,
    };
    Some(day.start_of_day().ok()?.timestamp())
}

/// A date or a time. With no offset it is in UTC, as the log prints it.
fn absolute(text: &str) -> Option<Timestamp> {
    if let Some(seconds) = text.strip_prefix('@') {
        return Timestamp::from_second(seconds.parse().ok()?).ok();
    }
    // git and date put a space before the offset.
    let text = text.replace(" +", "+").replace(" -", "-").replace(" utc", "z").replace('/', "-");
    let in_utc = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    // 10072026 is no date in the year 1007.
    text.parse().ok().or_else(in_utc).filter(|time| *time >= Timestamp::UNIX_EPOCH)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String> {
        let zone = TimeZone::fixed(jiff::tz::offset(2));
        let now = "2026-07-10T23:00:00Z".parse::<Timestamp>()?.to_zoned_datetime(zone);
        Ok(parse(text, &now)?.to_string())
    }

    #[test]
    fn dates_times_days_and_durations_mean_the_obvious_thing() {
        for (text, expected) in [
            ("2026-07-10", "2026-07-10T00:00:00Z"),
            ("2026/07/10", "2026-07-10T00:00:00Z"),
            ("20991231", "2099-12-31T00:00:00Z"),
            ("2026-07-10 14:05", "2026-07-10T14:05:00Z"),
            ("2026-07-10T14:05:09.5Z", "2026-07-10T14:05:09.5Z"),
            ("2026-07-10T14:05:09+02:00", "2026-07-10T12:05:09Z"),
            ("2026-07-10 14:05:09 -0700", "2026-07-10T21:05:09Z"),
            ("2026-07-10\u{a0}14:05 UTC", "2026-07-10T14:05:00Z"),
            ("@1783692300", "2026-07-10T14:05:00Z"),
            ("today", "2026-07-10T22:00:00Z"),
            ("Yesterday", "2026-07-09T22:00:00Z"),
            ("3600", "2026-07-10T22:00:00Z"),
            ("-2h", "2026-07-10T21:00:00Z"),
            ("2 days ago", "2026-07-08T23:00:00Z"),
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn what_could_mean_two_things_is_refused_by_name() {
        for text in ["20991331", "10071210", "1783692300", "01/02/2026", "2026-02-30", "14:05"] {
            assert!(read(text).unwrap_err().to_string().contains(text), "{text}");
        }
    }
}
