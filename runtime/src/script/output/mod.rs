//! Plots, shapes, alerts and logs. Nothing here can fail, or change what a script computes.

pub(crate) mod arguments;
mod events;
mod marks;
pub(crate) mod names;
mod placeholders;
mod plots;
mod recorded;
#[cfg(test)]
pub(crate) mod testing;
#[cfg(test)]
mod tests;
mod tints;

use arguments::{known, whole};
pub use events::{MAX_ALERTS, MAX_LOGS, alert, log};
pub use marks::{ArrowArgs, ShapeArgs};
pub use plots::{CandleArgs, HlineArgs, PlotArgs};
pub use recorded::*;
use serde::{Deserialize, Serialize};
pub use tints::{FillArgs, TintArgs};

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

#[derive(Default)]
pub struct Outputs {
    level: Level,
    recorded: Recorded,
    /// Each call site's position in its list, for when rollback has made its [`Recorder`] forget.
    registered: Vec<(SiteId, usize)>,
    events: events::Events,
}

impl Outputs {
    pub fn new(level: Level) -> Self {
        Self { level, ..Self::default() }
    }

    #[inline]
    pub fn wanted(&self) -> bool {
        self.level != Level::Nothing
    }

    pub(crate) fn keeps_everything(&self) -> bool {
        self.level == Level::Everything
    }

    /// Ends an extra run that came before the close of `bar_index`. The next run overwrites its
    /// plots; its logs and alerts stand, but for those that wait for the close.
    pub fn rollback(&mut self, bar_index: usize) {
        self.events.rollback(bar_index);
    }
}

/// Takes what the run recorded, up to the bar that `cx` stands on.
pub fn finish(cx: &mut Context) -> Recorded {
    let mut recorded = std::mem::take(&mut cx.outputs.recorded);
    std::mem::take(&mut cx.outputs.events).move_into(&mut recorded);
    if cx.outputs.keeps_everything() {
        recorded.drawings = drawing::drawn(cx);
        placeholders::fill_messages(&mut recorded, &cx.frame);
    }
    recorded
}

/// A call of `plot` or its kin. These run on every bar, so they register in source order.
#[derive(Clone, Default)]
pub struct Recorder(Option<usize>);

impl Recorder {
    /// This call's entry in `list` and its position, which the first call makes with `describe`.
    fn entry<'a, T>(
        &mut self,
        site: SiteId,
        list: fn(&mut Recorded) -> &mut Vec<T>,
        describe: impl FnOnce(&Context) -> T,
        cx: &'a mut Context,
    ) -> (usize, &'a mut T) {
        let index = *self.0.get_or_insert_with(|| {
            if let Some(&(_, index)) = cx.outputs.registered.iter().find(|known| known.0 == site) {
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
    let bits = known(display).map_or(-1, |bits| bits as i64);
    let shown = names::DISPLAYS.iter().enumerate().filter(|(bit, _)| bits >> bit & 1 == 1);
    Placement {
        display: shown.map(|(_, &name)| name.into()).collect(),
        offset: offset as i64,
        show_last: whole(show_last).filter(|&bars| bars > 0),
        force_overlay,
    }
}

fn text_or(text: Str, default: &str, cx: &Context) -> String {
    if text.is_na() { default } else { cx.heap.text(text) }.to_owned()
}

/// Like [`put_color`], this replaces what an earlier run on the same bar left.
fn put_value(column: &mut Vec<f64>, bar_index: usize, value: f64) {
    column.resize(bar_index, NA);
    column.push(known(value).unwrap_or(NA));
}

fn put_color(changes: &mut Vec<ColorChange>, bar_index: usize, color: Color) {
    changes.pop_if(|change| change.bar_index == bar_index);
    if changes.last().map_or(Color::NA, |change| change.color) != color {
        changes.push(ColorChange { bar_index, color });
    }
}
