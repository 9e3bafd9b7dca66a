//! The `{{placeholders}}` of alert messages, apart from those about an order.

use super::Recorded;
use super::events::MAX_TEXT_BYTES;
use crate::base::market::{Bar, Feed, Frame, Ticker};
use crate::base::time::civil;

/// Gives each bar on which a condition held the message that TradingView would send. It works from the newest
/// bar back, until the condition has used its share of the limit on text.
pub(super) fn fill_messages(recorded: &mut Recorded, frame: &Frame) {
    let bytes_per_condition = MAX_TEXT_BYTES / recorded.alert_conditions.len().max(1);
    for condition in &mut recorded.alert_conditions {
        let mut bytes = 0;
        for bar in condition.bars.iter_mut().rev() {
            let (index, titles) = (bar.bar_index, recorded.plots.iter().map(|plot| &*plot.title));
            let message = fill_template(&condition.message, |name| match find_plot(name, titles.clone()) {
                Some(plot) => Some(recorded.plots[plot].values.get(index)?.to_string()),
                None => bar_value(name, &frame.feed, &frame.feed.bars[index], frame.close_of(index)),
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

/// The value of a placeholder about the `chart`, or about its `bar` at the time `now`.
pub fn bar_value(name: &str, chart: &Feed, bar: &Bar, now: i64) -> Option<String> {
    let (instrument, &Bar { time, open, high, low, close, volume }) = (&chart.instrument, bar);
    let format_time = |time| civil::date_time(time).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Some(match name {
        "ticker" => Ticker::parse(&instrument.tickerid).name().into(),
        "exchange" => Ticker::parse(&instrument.tickerid).prefix().into(),
        "interval" => chart.timeframe.to_string(),
        "open" => open.to_string(),
        "high" => high.to_string(),
        "low" => low.to_string(),
        "close" => close.to_string(),
        "volume" => volume.to_string(),
        "time" => format_time(time),
        "timenow" => format_time(now),
        "syminfo.currency" => instrument.currency.clone(),
        "syminfo.basecurrency" => instrument.base_currency.clone(),
        _ => return None,
    })
}

/// The position of the plot that `plot_0` or `plot("Title")` names, among those with these `titles`.
pub fn find_plot<'a>(name: &str, mut titles: impl ExactSizeIterator<Item = &'a str>) -> Option<usize> {
    if let Some(number) = name.strip_prefix("plot_") {
        return number.parse().ok().filter(|&number| number < titles.len());
    }
    let wanted = name.strip_prefix("plot(")?.strip_suffix(')')?.trim_matches(['"', '\'']);
    titles.position(|title| title == wanted)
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
