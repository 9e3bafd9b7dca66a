//! What became known after a given time.

use serde::Serialize;

use super::closed_bars::{DEFAULT_WINDOW, Findings, Tape};
use super::divergence::{self, Divergence};
use super::structure::{self, Break, Scan, Swing};
use super::volume::Volume;

const DEFAULT_BARS: usize = 20;
pub const MOST_BARS: usize = 500;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    pub new_bars: usize,
    /// Whether older changes were left out.
    pub truncated: bool,
    pub swings: Vec<Swing>,
    pub events: Vec<Break>,
    pub divergences: Vec<Divergence>,
    /// Of the last closed bar, if that is new.
    pub volume_anomaly: Option<Volume>,
}

/// A poll that passes the `as_of` of the one before it sees each event once.
pub fn recent_changes(tape: &Tape, since: Option<i64>) -> Findings<Changes> {
    let mut warnings = Vec::new();
    let oldest = tape.start_of_last(if since.is_some() { MOST_BARS } else { DEFAULT_BARS });
    let is_old = |index: usize| since.is_some_and(|since| tape.close_time(index) <= since);
    let from = (oldest..tape.bars.len()).rfind(|&index| is_old(index)).map_or(oldest, |index| index + 1);
    let truncated = since.is_some() && from > 0 && !is_old(from - 1);
    if truncated {
        warnings.push(format!("only the changes of the last {MOST_BARS} bars are listed"));
    }
    if since.is_some_and(|since| since > tape.as_of()) {
        warnings
            .push("no bar has closed since that time; to miss nothing, pass the last reply's `asOf`".into());
    }
    let new_bars = tape.bars.len() - from;
    let Scan { swings, breaks: events, .. } = structure::scan(tape, from);
    let volume = Volume::new(tape, DEFAULT_WINDOW).map_err(|cause| warnings.push(cause)).ok();
    let changes = Changes {
        new_bars,
        truncated,
        swings,
        events,
        divergences: divergence::last(tape, from, usize::MAX),
        volume_anomaly: volume.filter(|volume| volume.anomaly && new_bars > 0),
    };
    tape.findings(changes, warnings)
}
