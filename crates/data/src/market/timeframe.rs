//! Parses timeframes as people write them.

use pineforge_base::error::{Result, invalid};
use pineforge_runtime::market::Timeframe;

/// Reads Pine's `15`, `1D` and `1M` (a month), as well as `15m`, `1h`, `4 hours` and MetaTrader's `H4`.
pub fn parse_timeframe(text: &str) -> Result<Timeframe> {
    let refuse =
        || invalid("timeframe", format!("`{text}` is not a timeframe such as 15, 15m, 4h, 1D, 1W or 1M"));
    let text = text.trim();
    let (count, unit) = match text.find(|c: char| c.is_ascii_digit()) {
        None => ("1", text),
        Some(0) => text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())),
        Some(at) => (&text[at..], if &text[..at] == "M" { "m" } else { &text[..at] }),
    };
    let count = u64::from(count.parse::<u32>().map_err(|_| refuse())?);
    let in_minutes = |minutes: u64| match minutes % 1440 {
        0 => format!("{}D", minutes / 1440),
        _ => minutes.to_string(),
    };
    let pine = match (unit.trim(), &*unit.trim().to_ascii_lowercase()) {
        ("M", _) | (_, "mo" | "mn" | "month" | "months" | "monthly") => format!("{count}M"),
        (_, "s" | "sec" | "second" | "seconds") if count % 60 == 0 => in_minutes(count / 60),
        (_, "s" | "sec" | "second" | "seconds") => format!("{count}S"),
        (_, "" | "m" | "min" | "mins" | "minute" | "minutes") if !text.is_empty() => in_minutes(count),
        (_, "h" | "hr" | "hour" | "hours" | "hourly") => in_minutes(count * 60),
        (_, "d" | "day" | "days" | "daily") => format!("{count}D"),
        (_, "w" | "wk" | "week" | "weeks" | "weekly") => format!("{count}W"),
        _ => return Err(refuse()),
    };
    pine.parse().map_err(|_| refuse())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_spellings() {
        for (text, pine) in [
            ("15", "15"),
            ("15m", "15"),
            ("M15", "15"),
            ("1h", "60"),
            ("4 hours", "240"),
            ("H4", "240"),
            ("24h", "1D"),
            ("D", "1D"),
            ("1w", "1W"),
            ("1M", "1M"),
            ("30s", "30S"),
        ] {
            assert_eq!(parse_timeframe(text).unwrap().to_string(), pine, "{text}");
        }
        for text in ["", "0", "15M", "1.5h", "-1", "99999999999", "fortnight"] {
            assert!(parse_timeframe(text).is_err(), "{text}");
        }
    }
}
