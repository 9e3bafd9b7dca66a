//! Lets a request that is a signal run ahead of the main script.

use std::mem;
use std::ops::Range;

use super::run::{SliceResults, requested_frame};
use super::{Query, VisibleBars};
use crate::base::failure;
use crate::base::market::Frame;
use crate::base::site::SiteId;
use crate::base::value::Value;
use crate::script::context::{Context, Script};
use crate::script::deferred::Problem;

/// Finds the bars that `query` asks for. What is missing or doubtful is reported when the script reaches the call.
pub fn visible_bars_ahead(query: &Query, cx: &mut Context) -> Option<VisibleBars> {
    let reported = (mem::take(&mut cx.requests.missing), mem::take(&mut cx.requests.warnings));
    let frame = requested_frame(query, query.visibility(), cx);
    let missing = mem::replace(&mut cx.requests.missing, reported.0).into_iter().map(Problem::MissingData);
    let warnings = mem::replace(&mut cx.requests.warnings, reported.1).into_iter().map(Problem::Warning);
    warnings.chain(missing).for_each(|problem| cx.deferred.add(0, problem));
    frame.map(|frame| VisibleBars::new(frame, query.visibility(), &cx.frame))
}

/// Runs `slice`, which makes no request itself, over the `bars` of `frame`, and appends each bar's results to `values`.
/// If it fails, `frame` is left on that bar.
pub fn run_ahead(
    slice: &mut dyn Script,
    frame: &mut Frame,
    bars: Range<usize>,
    values: &mut Vec<Value>,
    cx: &mut Context,
) -> Result<(), (String, SiteId)> {
    let outer = mem::replace(
        &mut cx.requests.results,
        SliceResults { values: mem::take(values), keeps_every_bar: true, reads_bar_state: false },
    );
    let mut outcome = Ok(());
    cx.with_requested_frame(frame, bars.end, |cx| {
        outcome =
            failure::catch(|| cx.run_until_pause(slice, bars.start)).map_err(|message| (message, cx.site));
    });
    *values = mem::replace(&mut cx.requests.results, outer).values;
    outcome
}
