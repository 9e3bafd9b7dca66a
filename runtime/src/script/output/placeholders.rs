//! The `{{placeholders}}` in the message of an `alertcondition`.

use super::events::MAX_BYTES;
use super::{Plot, Recorded};
use crate::base::market::{Bar, Frame, Ticker};
use crate::base::time::civil;

/// Gives each bar on which a condition held the message that TradingView would send, the newest first.
pub fn fill_messages(recorded: &mut Recorded, frame: &Frame) {
    let share = MAX_BYTES / recorded.alert_conditions.len().max(1);
    for condition in &mut recorded.alert_conditions {
        let mut bytes = 0;
        for moment in condition.bars.iter_mut().rev() {
            let message =
                filled(&condition.message, |name| value(name, moment.bar_index, frame, &recorded.plots));
            bytes += message.len();
            if bytes > share {
                break;
            }
            moment.message = Some(message);
        }
    }
}

/// A name without a value stays as it is written, and a value is not searched again.
fn filled(mut template: &str, value: impl Fn(&str) -> Option<String>) -> String {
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

fn value(name: &str, index: usize, frame: &Frame, plots: &[Plot]) -> Option<String> {
    let (instrument, Bar { time, open, high, low, close, volume }) =
        (&frame.feed.instrument, frame.feed.bars[index]);
    let instant = |time| civil::date_time(time).strftime("%Y-%m-%dT%H:%M:%SZ").to_string();
    Some(match name {
        "ticker" => Ticker::parse(&instrument.tickerid).name().into(),
        "exchange" => Ticker::parse(&instrument.tickerid).prefix().into(),
        "interval" => frame.feed.timeframe.to_string(),
        "open" => open.to_string(),
        "high" => high.to_string(),
        "low" => low.to_string(),
        "close" => close.to_string(),
        "volume" => volume.to_string(),
        "time" => instant(time),
        "timenow" => instant(frame.close_of(index)),
        "syminfo.currency" => instrument.currency.clone(),
        "syminfo.basecurrency" => instrument.base_currency.clone(),
        _ => plot(name, plots)?.values.get(index)?.to_string(),
    })
}

/// The plot that `plot_0` or `plot("Title")` names.
fn plot<'a>(name: &str, plots: &'a [Plot]) -> Option<&'a Plot> {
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
            filled(r#"{"x":{"y":{{a}}}} {{b}} {{{a}}} {{"#, value),
            r#"{"x":{"y":{{a}}!}} {{b}} {{{a}}!} {{"#
        );
    }
}
