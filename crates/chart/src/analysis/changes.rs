//! The swings, breaks and divergences that were confirmed after a given time.

use serde::Serialize;

use super::closed_bars::{ClosedBars, DEFAULT_WINDOW, MarketAnalysis};
use super::divergence::{self, Divergence};
use super::structure::{self, StructureBreak, StructureScan, Swing};
use super::volume::VolumeStats;

const DEFAULT_BARS: usize = 20;
pub const MAX_BARS: usize = 500;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RecentChanges {
    pub new_bars: usize,
    /// Whether older changes were left out.
    pub truncated: bool,
    pub swings: Vec<Swing>,
    pub events: Vec<StructureBreak>,
    pub divergences: Vec<Divergence>,
    /// The last closed bar's volume, if that bar is new and its volume is unusual.
    pub volume_anomaly: Option<VolumeStats>,
}

/// Lists the events confirmed after `since`, or else in the last `DEFAULT_BARS` bars. A caller that passes the
/// `as_of` of its previous reply sees each event once.
pub fn recent_changes(chart: &ClosedBars, since: Option<i64>) -> MarketAnalysis<RecentChanges> {
    let mut warnings = Vec::new();
    let oldest = chart.tail_start(if since.is_some() { MAX_BARS } else { DEFAULT_BARS });
    let is_old = |index: usize| since.is_some_and(|since| chart.close_time(index) <= since);
    let from = (oldest..chart.bars.len()).rfind(|&index| is_old(index)).map_or(oldest, |index| index + 1);
    let truncated = since.is_some() && from > 0 && !is_old(from - 1);
    if truncated {
        warnings.push(format!("only the changes of the last {MAX_BARS} bars are listed"));
    }
    if since.is_some_and(|since| since > chart.as_of()) {
        warnings
            .push("no bar has closed since that time; to miss nothing, pass the last reply's `asOf`".into());
    }
    let new_bars = chart.bars.len() - from;
    let StructureScan { swings, breaks: events, .. } = structure::scan(chart, from);
    let volume = VolumeStats::new(chart, DEFAULT_WINDOW).map_err(|cause| warnings.push(cause)).ok();
    let changes = RecentChanges {
        new_bars,
        truncated,
        swings,
        events,
        divergences: divergence::most_recent(chart, from, usize::MAX),
        volume_anomaly: volume.filter(|volume| volume.anomaly && new_bars > 0),
    };
    chart.analysis(changes, warnings)
}
