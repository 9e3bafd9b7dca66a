//! What a run did on each bar, and where two runs part.

use std::collections::{BTreeMap, BTreeSet};

use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::significant;
use pineforge_runtime::broker::{Side, TracedOrder};
use pineforge_runtime::engine::Outcome;
use pineforge_runtime::output::Recorded;

pub struct Difference {
    pub bar: usize,
    pub kind: &'static str,
    pub name: String,
    pub whole: String,
    pub short: String,
}

/// What happened, by its bar, its kind and its name.
type Events<'a> = BTreeMap<(usize, &'static str, &'a str), Vec<String>>;

/// The earliest difference up to the bar `end`. The traces of both are of the bar after it.
pub fn first_difference(whole: &Outcome, short: &Outcome, end: usize) -> Option<Difference> {
    // The list of alerts keeps only the latest, so it no longer starts where the shorter one does.
    let has_alerts = whole.outputs.alerts_dropped == 0;
    let [one, other] = [whole, short].map(|outcome| events(outcome, end, has_alerts));
    let changed = one.keys().chain(other.keys()).filter(|key| one.get(key) != other.get(key)).min();
    let event = changed.map(|key @ &(bar, kind, name)| {
        let [whole, short] =
            [&one, &other].map(|all| all.get(key).map_or("absent".into(), |it| it.join(" and ")));
        Difference { bar, kind, name: name.into(), whole, short }
    });
    let values = series(&whole.outputs).filter_map(|(kind, name, place, one)| {
        let same = |other: &(_, _, _, _)| (other.0, other.1, other.2) == (kind, name, place);
        let (.., other) = series(&short.outputs).find(same)?;
        let pairs = one.iter().zip(other).take(end + 1);
        let (bar, (a, b)) = pairs.enumerate().find(|(_, (a, b))| a != b && !(a.is_nan() && b.is_nan()))?;
        Some(Difference { bar, kind, name: name.into(), whole: number(*a), short: number(*b) })
    });
    event.into_iter().chain(values).min_by_key(|difference| difference.bar)
}

/// The bars on which signals arose. For a fill, that is usually the bar before it.
pub fn bars(outcome: &Outcome) -> BTreeSet<usize> {
    let events = events(outcome, usize::MAX, true).into_keys().filter(|&(_, kind, _)| kind != "color");
    events.map(|(bar, kind, _)| bar.saturating_sub(usize::from(kind == "fill"))).collect()
}

/// What the test cannot see.
pub fn findings(outcome: &Outcome) -> Vec<Finding> {
    let Recorded { plots, shapes, candles, .. } = &outcome.outputs;
    let placed = plots.iter().map(|plot| (&plot.title, &plot.placement));
    let placed = placed.chain(shapes.iter().map(|shape| (&shape.title, &shape.placement)));
    let shifted = placed.filter(|(_, placement)| placement.offset < 0).map(|(title, _)| {
        format!("\"{title}\" has a negative offset, so the chart shows it before it was known")
    });
    let is_silent = plots.is_empty() && candles.is_empty() && events(outcome, usize::MAX, true).is_empty();
    shifted
        .chain(is_silent.then(|| "the script gave no signal on these bars, so none was compared".into()))
        .map(|message| Code::NotCompared.warning(message))
        .collect()
}

/// Each with its kind, its title and its place among those of its kind.
fn series(outputs: &Recorded) -> impl Iterator<Item = (&'static str, &str, usize, &[f64])> {
    let plots = outputs.plots.iter().enumerate();
    let candles = outputs.candles.iter().flat_map(|candles| {
        [&candles.open, &candles.high, &candles.low, &candles.close].map(|prices| (&*candles.title, prices))
    });
    (plots.map(|(place, plot)| ("plot", &*plot.title, place, &plot.values[..])))
        .chain(candles.enumerate().map(|(place, (title, prices))| ("candle", title, place, &prices[..])))
}

fn events<'a>(outcome: &'a Outcome, end: usize, has_alerts: bool) -> Events<'a> {
    let (Outcome { results, outputs, .. }, mut events) = (outcome, Events::new());
    let mut add = |bar: usize, kind, name: &'a str, text: &dyn Fn() -> String| {
        if bar <= end {
            events.entry((bar, kind, name)).or_default().push(text());
        }
    };
    for fill in &results.alerts {
        let text = || format!("{} of {} at {}", deal(fill.side), rounded(fill.qty), rounded(fill.price));
        add(fill.bar_index as usize, "fill", &fill.id, &text);
    }
    for order in results.trace.iter().flat_map(|trace| &trace.orders) {
        add(end, "order", &order.id, &|| describe(order));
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

/// Leaves out the quantity, which may be settled only by the next bar's open.
fn describe(order: &TracedOrder) -> String {
    let prices = [("limit", order.limit), ("stop", order.stop), ("trail from", order.trail_activation)];
    let prices = prices.into_iter().filter_map(|(name, price)| Some(format!(", {name} {}", rounded(price?))));
    format!("{} ({}{})", deal(order.side), order.kind, prices.collect::<String>())
}

fn deal(side: Side) -> &'static str {
    if side == Side::Long { "a buy" } else { "a sale" }
}

fn rounded(value: f64) -> String {
    significant(value, 12)
}

fn number(value: f64) -> String {
    if value.is_nan() { "na".into() } else { value.to_string() }
}
