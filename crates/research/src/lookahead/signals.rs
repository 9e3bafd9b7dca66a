//! Lists the signals of a run bar by bar, and finds the first one that differs between two runs.

use std::collections::{BTreeMap, BTreeSet};

use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::significant;
use pineforge_runtime::broker::{FillAlert, Side, TracedOrder};
use pineforge_runtime::engine::JobOutput;
use pineforge_runtime::output::Recorded;

pub struct SignalDifference {
    pub bar: usize,
    pub kind: &'static str,
    pub name: String,
    /// The signal in the run on the whole history, in words.
    pub whole: String,
    /// The signal in the shortened run, in words.
    pub short: String,
}

/// Descriptions of a run's events, keyed by bar index, kind and name.
type EventsByBar<'a> = BTreeMap<(usize, &'static str, &'a str), Vec<String>>;

/// Returns the earliest difference up to the bar `end`. Both runs' order traces must be of the bar after `end`.
pub fn first_difference(whole: &JobOutput, short: &JobOutput, end: usize) -> Option<SignalDifference> {
    // A full list of alerts drops its oldest, and then cannot be compared with the shortened run's.
    let has_alerts = whole.outputs.alerts_dropped == 0;
    let equal_fills = count_equal_fills(&whole.results.alerts, &short.results.alerts);
    let [one, other] = [whole, short].map(|outcome| events(outcome, equal_fills, end, has_alerts));
    let changed = one.keys().chain(other.keys()).filter(|key| one.get(key) != other.get(key)).min();
    let event = changed.map(|key @ &(bar, kind, name)| {
        let [whole, short] =
            [&one, &other].map(|all| all.get(key).map_or("absent".into(), |texts| texts.join(" and ")));
        SignalDifference { bar, kind, name: name.into(), whole, short }
    });
    let values = output_series(&whole.outputs).filter_map(|(kind, name, index, one)| {
        let same = |other: &(_, _, _, _)| (other.0, other.1, other.2) == (kind, name, index);
        let (.., other) = output_series(&short.outputs).find(same)?;
        let pairs = one.iter().zip(other).take(end + 1);
        let (bar, (a, b)) = pairs.enumerate().find(|(_, (a, b))| a != b && !(a.is_nan() && b.is_nan()))?;
        Some(SignalDifference { bar, kind, name: name.into(), whole: number(*a), short: number(*b) })
    });
    event.into_iter().chain(values).min_by_key(|difference| difference.bar)
}

/// Returns the bars on which signals arose. A fill counts for the bar before it, where its order was usually
/// placed.
pub fn signal_bars(outcome: &JobOutput) -> BTreeSet<usize> {
    let events = events(outcome, 0, usize::MAX, true).into_keys().filter(|&(_, kind, _)| kind != "color");
    events.map(|(bar, kind, _)| bar.saturating_sub(usize::from(kind == "fill"))).collect()
}

/// Warns of gaps in the test: outputs with a negative offset, and a run with no signal to compare.
pub fn blind_spot_warnings(outcome: &JobOutput) -> Vec<Finding> {
    let Recorded { plots, shapes, candles, .. } = &outcome.outputs;
    let placements = plots.iter().map(|plot| (&plot.title, &plot.placement));
    let placements = placements.chain(shapes.iter().map(|shape| (&shape.title, &shape.placement)));
    let shifted = placements.filter(|(_, placement)| placement.offset < 0).map(|(title, _)| {
        format!("\"{title}\" has a negative offset, so the chart shows it before it was known")
    });
    let is_silent = plots.is_empty() && candles.is_empty() && events(outcome, 0, usize::MAX, true).is_empty();
    shifted
        .chain(is_silent.then(|| "the script gave no signal on these bars, so none was compared".into()))
        .map(|message| Code::NotCompared.warning(message))
        .collect()
}

/// Returns each plot and candle series as its kind, its title, its index within that kind, and its values.
fn output_series(outputs: &Recorded) -> impl Iterator<Item = (&'static str, &str, usize, &[f64])> {
    let plots = outputs.plots.iter().enumerate();
    let candles = outputs.candles.iter().flat_map(|candles| {
        [&candles.open, &candles.high, &candles.low, &candles.close].map(|prices| (&*candles.title, prices))
    });
    (plots.map(|(index, plot)| ("plot", &*plot.title, index, &plot.values[..])))
        .chain(candles.enumerate().map(|(index, (title, prices))| ("candle", title, index, &prices[..])))
}

/// Counts the fills before the first bar on which two runs' fills differ. They need not be put into words.
fn count_equal_fills(one: &[FillAlert], other: &[FillAlert]) -> usize {
    let equal = one.iter().zip(other).take_while(|(one, other)| one == other).count();
    let bar = one.get(equal).into_iter().chain(other.get(equal)).map(|fill| fill.bar_index).min();
    one[..equal].partition_point(|fill| bar.is_none_or(|bar| fill.bar_index < bar))
}

fn events<'a>(outcome: &'a JobOutput, skipped_fills: usize, end: usize, has_alerts: bool) -> EventsByBar<'a> {
    let (JobOutput { results, outputs, .. }, mut events) = (outcome, EventsByBar::new());
    let mut add = |bar: usize, kind, name: &'a str, text: &dyn Fn() -> String| {
        if bar <= end {
            events.entry((bar, kind, name)).or_default().push(text());
        }
    };
    for fill in &results.alerts[skipped_fills..] {
        let text =
            || format!("{} of {} at {}", side_in_words(fill.side), rounded(fill.qty), rounded(fill.price));
        add(fill.bar_index as usize, "fill", &fill.id, &text);
    }
    for order in results.trace.iter().flat_map(|trace| &trace.orders) {
        add(end, "order", &order.id, &|| describe_order(order));
    }
    for shape in &outputs.shapes {
        let text = |value| if value == 1.0 { "shown".into() } else { format!("shown for {}", number(value)) };
        shape.marks.iter().for_each(|mark| add(mark.bar_index, "shape", &shape.title, &|| text(mark.value)));
    }
    let tints = outputs.backgrounds.iter().chain(&outputs.bar_colors).map(|tint| (&tint.title, &tint.colors));
    for (title, colors) in tints.chain(outputs.plots.iter().map(|plot| (&plot.title, &plot.colors))) {
        colors
            .iter()
            .for_each(|to| add(to.bar_index, "color", title, &|| format!("changed to {}", to.color)));
    }
    for condition in &outputs.alert_conditions {
        condition
            .bars
            .iter()
            .for_each(|at| add(at.bar_index, "alert", &condition.title, &|| "raised".into()));
    }
    for alert in outputs.alerts.iter().filter(|_| has_alerts) {
        add(alert.bar_index, "alert", "", &|| format!("\"{}\"", alert.message));
    }
    events
}

/// Describes an order without its quantity, which may depend on the next bar's open.
fn describe_order(order: &TracedOrder) -> String {
    let prices = [("limit", order.limit), ("stop", order.stop), ("trail from", order.trail_activation)];
    let prices = prices.into_iter().filter_map(|(name, price)| Some(format!(", {name} {}", rounded(price?))));
    format!("{} ({}{})", side_in_words(order.side), order.kind, prices.collect::<String>())
}

fn side_in_words(side: Side) -> &'static str {
    if side == Side::Long { "a buy" } else { "a sale" }
}

fn rounded(value: f64) -> String {
    significant(value, 12)
}

fn number(value: f64) -> String {
    if value.is_nan() { "na".into() } else { value.to_string() }
}
