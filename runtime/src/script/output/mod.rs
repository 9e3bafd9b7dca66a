//! Records plots, shapes, alerts and logs. Nothing here can fail, or change what a script computes.

pub(crate) mod arguments;
mod events;
mod marks;
pub(crate) mod names;
pub mod placeholders;
mod plots;
mod recorded;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tints;

use arguments::{non_na, to_integer};
pub use events::{MAX_ALERTS, MAX_LOGS, alert, log};
pub use marks::{ArrowArgs, ShapeArgs};
pub use plots::{CandleArgs, HlineArgs, PlotArgs};
pub use recorded::*;
use serde::{Deserialize, Serialize};
pub use tints::{BarColorArgs, FillArgs};

use crate::base::color::Color;
use crate::base::site::SiteId;
use crate::base::value::{NA, Str};
use crate::script::context::Context;
use crate::script::drawing;

/// How much a run records. Each level includes the ones before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Level {
    #[default]
    Nothing,
    /// Each plot's and shape's value on the last bar, in memory that does not grow.
    LastValues,
    /// Each `plot`'s value on every bar.
    PlotValues,
    Everything,
}

/// Everything that a run has recorded so far.
#[derive(Default)]
pub struct Outputs {
    level: Level,
    recorded: Recorded,
    /// Each call site's position in its list. A rollback can reset the site's [`Recorder`], which then finds
    /// its entry here instead of adding a second one.
    registered: Vec<(SiteId, usize)>,
    events: events::AlertsAndLogs,
    /// Whether a live run takes the alerts and logs as they come.
    is_listening: bool,
    /// How often a true `alertcondition` is such an alert, if at all.
    condition_frequency: Option<Frequency>,
}

impl Outputs {
    pub fn new(level: Level) -> Self {
        Self { level, ..Self::default() }
    }

    /// Whether the run records anything. If not, generated code skips the work that only feeds outputs.
    #[inline]
    pub fn wanted(&self) -> bool {
        self.level != Level::Nothing
    }

    pub(crate) fn keeps_everything(&self) -> bool {
        self.level == Level::Everything
    }

    fn keeps_events(&self) -> bool {
        self.is_listening || self.keeps_everything()
    }

    /// Keeps alerts and logs from now on, for [`Self::take_events`].
    pub fn listen(&mut self, condition_frequency: Option<Frequency>) {
        (self.is_listening, self.condition_frequency) = (true, condition_frequency);
    }

    /// Takes the alerts and logs so far, if there are any. With `is_closed`, those that wait for the close count too.
    #[inline]
    pub fn take_events(&mut self, is_closed: bool) -> Option<(Vec<Alert>, Vec<Log>)> {
        self.events.take(is_closed)
    }

    pub fn condition_titles(&self) -> Vec<String> {
        self.recorded.alert_conditions.iter().map(|condition| condition.title.clone()).collect()
    }

    /// The title and the latest value of each plot.
    pub fn last_values(&self) -> Vec<(String, Option<f64>)> {
        self.recorded.plots.iter().map(|plot| (plot.title.clone(), plot.last)).collect()
    }

    /// The latest value of the plot called `title` in any letter case, if there is such a plot.
    pub fn last_value(&self, title: &str) -> Option<Option<f64>> {
        let plots = || self.recorded.plots.iter();
        let exact = plots().find(|plot| plot.title == title);
        exact.or_else(|| plots().find(|plot| plot.title.eq_ignore_ascii_case(title))).map(|plot| plot.last)
    }

    /// Ends an extra run of the script before the close of `bar_index`. The next run overwrites its plots. Its
    /// logs and alerts are kept, except for alerts that wait for the bar's close.
    pub fn rollback(&mut self, bar_index: usize) {
        self.events.rollback(bar_index);
    }
}

/// Takes the run's outputs, up to the current bar.
pub fn finish(cx: &mut Context) -> Recorded {
    let mut recorded = std::mem::take(&mut cx.outputs.recorded);
    std::mem::take(&mut cx.outputs.events).move_into(&mut recorded);
    if cx.outputs.keeps_everything() {
        recorded.drawings = drawing::resolve_drawings(cx);
        placeholders::fill_messages(&mut recorded, &cx.frame);
    }
    recorded
}

/// The state of a call of `plot`, `fill` or the like: the position of its entry, once it has one. These calls
/// run on every bar, so their entries are in source order.
#[derive(Clone, Default)]
pub struct Recorder(Option<usize>);

impl Recorder {
    /// Returns the position of this call's entry in `list`, and the entry. The first call creates it with
    /// `describe`.
    fn entry<'a, T>(
        &mut self,
        site: SiteId,
        list: fn(&mut Recorded) -> &mut Vec<T>,
        describe: impl FnOnce(&Context) -> T,
        cx: &'a mut Context,
    ) -> (usize, &'a mut T) {
        let index = *self.0.get_or_insert_with(|| {
            if let Some(&(_, index)) =
                cx.outputs.registered.iter().find(|registration| registration.0 == site)
            {
                return index;
            }
            let entry = describe(cx);
            let list = list(&mut cx.outputs.recorded);
            cx.outputs.registered.push((site, list.len()));
            list.push(entry);
            list.len() - 1
        });
        (index, &mut list(&mut cx.outputs.recorded)[index])
    }
}

fn placement(display: f64, offset: f64, show_last: f64, force_overlay: bool) -> Placement {
    // An na `display` means everywhere, and -1 has every bit set.
    let bits = non_na(display).map_or(-1, |bits| bits as i64);
    let shown = names::DISPLAYS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    Placement {
        display: shown.map(|(_, &name)| name.into()).collect(),
        offset: offset as i64,
        show_last: to_integer(show_last).filter(|&bars| bars > 0),
        force_overlay,
    }
}

fn text_or(text: Str, default: &str, cx: &Context) -> String {
    if text.is_na() { default } else { cx.heap.text(text) }.to_owned()
}

/// Sets the value of a bar, replacing any from an earlier run on that bar. Skipped bars are na.
fn put_value(column: &mut Vec<f64>, bar_index: usize, value: f64) {
    column.resize(bar_index, NA);
    column.push(non_na(value).unwrap_or(NA));
}

/// Records the colour of a bar if it differs from the previous bar's, replacing any from an earlier run on that
/// bar.
fn put_color(changes: &mut Vec<ColorChange>, bar_index: usize, color: Color) {
    changes.pop_if(|change| change.bar_index == bar_index);
    if changes.last().map_or(Color::NA, |change| change.color) != color {
        changes.push(ColorChange { bar_index, color });
    }
}
