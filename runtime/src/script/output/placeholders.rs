//! Fills in the `{{placeholders}}` in the message of an `alertcondition`.

use super::events::MAX_TEXT_BYTES;
use super::{Plot, Recorded};
use crate::base::market::{Bar, Frame, Ticker};
use crate::base::time::civil;

/// Gives each bar on which a condition held the message that TradingView would send. It works from the newest
/// bar back, until the condition has used its share of the limit on text.
pub fn fill_messages(recorded: &mut Recorded, frame: &Frame) {
    let bytes_per_condition = MAX_TEXT_BYTES / recorded.alert_conditions.len().max(1);
    for condition in &mut recorded.alert_conditions {
        let mut bytes = 0;
        for bar in condition.bars.iter_mut().rev() {
            let message = fill_template(&condition.message, |name| {
                placeholder_value(name, bar.bar_index, frame, &recorded.plots)
            });
            bytes += message.len();
            if bytes > bytes_per_condition {
                break;
            }
            bar.message = Some(message);
        }
    }
}

/// Replaces each `{{name}}` by its `value`. A name without a value stays as written, and placeholders inside a
/// value are not replaced.
fn fill_template(mut template: &str, value: impl Fn(&str) -> Option<String>) -> String {
    let mut message = String::new();
    while let Some(close) = template.find("}}") {
        let name = template[..close].rfind("{{").map(|open| (open, &template[open + 2..close]));
        match name.and_then(|(open, name)| Some((open, value(name)?))) {
            Some((open, value)) => message.extend([&template[..open], &value]),
            None => message += &template[..close + 2],
        }
        template = &template[close + 2..];
    }
    message + template
}

fn placeholder_value(name: &str, index: usize, frame: &Frame, plots: &[Plot]) -> Option<String> {
    let (instrument, Bar { time, open, high, low, close, volume }) =
        (&frame.feed.instrument, frame.feed.bars[index]);
    let format_time = |time| civil::date_time(time).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Some(match name {
        "ticker" => Ticker::parse(&instrument.tickerid).name().into(),
        "exchange" => Ticker::parse(&instrument.tickerid).prefix().into(),
        "interval" => frame.feed.timeframe.to_string(),
        "open" => open.to_string(),
        "high" => high.to_string(),
        "low" => low.to_string(),
        "close" => close.to_string(),
        "volume" => volume.to_string(),
        "time" => format_time(time),
        "timenow" => format_time(frame.close_of(index)),
        "syminfo.currency" => instrument.currency.clone(),
        "syminfo.basecurrency" => instrument.base_currency.clone(),
        _ => find_plot(name, plots)?.values.get(index)?.to_string(),
    })
}

/// The plot that `plot_0` or `plot("Title")` names.
fn find_plot<'a>(name: &str, plots: &'a [Plot]) -> Option<&'a Plot> {
    if let Some(number) = name.strip_prefix("plot_") {
        return plots.get(number.parse::<usize>().ok()?);
    }
    let title = name.strip_prefix("plot(")?.strip_suffix(')')?.trim_matches(['"', '\'']);
    plots.iter().find(|plot| plot.title == title)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_names_are_replaced_and_only_once() {
        let value = |name: &str| (name == "a").then(|| "{{a}}!".to_owned());
        assert_eq!(
            fill_template(r#"{"x":{"y":{{a}}}} {{b}} {{{a}}} {{"#, value),
            r#"{"x":{"y":{{a}}!}} {{b}} {{{a}}!} {{"#
        );
    }
}
