//! Swings, the closes that break them, and the trend that they make.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{ClosedBars, MarketAnalysis, check_window, keep_last};
use super::side::MarketSide;
use crate::reply::time_as_text;

/// A swing must pass this many bars on each side, so it is confirmed this many bars later.
const SWING_BARS: usize = 3;
/// After this many bars a swing is no longer compared or broken, and a direction expires.
const MEMORY_BARS: usize = 500;
/// The bars that a scan reads before its first. A bar's direction comes from an event up to `MEMORY_BARS` earlier,
/// and that event from a swing up to `MEMORY_BARS` before it, which needs its own neighbours.
const WARM_UP: usize = 2 * MEMORY_BARS + 2 * SWING_BARS;
const RANGE_BARS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Swing {
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// `None` when there is no earlier swing to compare it with.
    pub label: Option<SwingLabel>,
    pub price: f64,
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
    #[serde(skip)]
    pub side: MarketSide,
    /// The index of the bar that confirmed the swing.
    #[serde(skip)]
    pub confirmed_index: usize,
}

/// Higher high, lower high, higher low or lower low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum SwingLabel {
    HH,
    LH,
    HL,
    LL,
}

/// The first close beyond the latest swing high or low.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StructureBreak {
    /// `BOS` (break of structure) if it continues the current direction, or else `CHoCH` (change of character).
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub direction: MarketSide,
    pub level: f64,
    #[serde(serialize_with = "time_as_text")]
    pub swing_time: i64,
    pub close: f64,
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trend {
    Bullish,
    BullishBias,
    Neutral,
    BearishBias,
    Bearish,
}

impl Trend {
    fn from_labels(high: Option<SwingLabel>, low: Option<SwingLabel>) -> Option<Self> {
        Some(match (high, low) {
            (None, None) => return None,
            (Some(SwingLabel::HH), Some(SwingLabel::HL)) => Self::Bullish,
            (Some(SwingLabel::LH), Some(SwingLabel::LL)) => Self::Bearish,
            (Some(SwingLabel::HH), _) => Self::BullishBias,
            (_, Some(SwingLabel::LL)) => Self::BearishBias,
            _ => Self::Neutral,
        })
    }

    pub fn side(self) -> Option<MarketSide> {
        match self {
            Self::Bullish | Self::BullishBias => Some(MarketSide::Bullish),
            Self::Bearish | Self::BearishBias => Some(MarketSide::Bearish),
            Self::Neutral => None,
        }
    }
}

/// The swings and breaks confirmed from a given bar on, and the trend at the last bar.
pub struct StructureScan {
    pub swings: Vec<Swing>,
    pub breaks: Vec<StructureBreak>,
    pub trend: Option<Trend>,
}

/// Finds the swings and breaks confirmed on the bar `from` or later.
pub fn scan(chart: &ClosedBars, from: usize) -> StructureScan {
    let mut state = ScanState::default();
    let (mut swings, mut breaks) = (Vec::new(), Vec::new());
    for index in from.saturating_sub(WARM_UP)..chart.bars.len() {
        state.expire(index);
        let confirmed = MarketSide::BOTH.map(|side| state.confirm_swing(chart, index, side));
        let broken = MarketSide::BOTH.map(|side| state.try_break(chart, index, side));
        if index >= from {
            swings.extend(confirmed.into_iter().flatten());
            breaks.extend(broken.into_iter().flatten());
        }
    }
    let [high, low] = state.latest.map(|latest| latest?.swing.label);
    StructureScan { swings, breaks, trend: Trend::from_labels(high, low) }
}

#[derive(Default)]
struct ScanState {
    /// The latest swing high and swing low, indexed by [`MarketSide`].
    latest: [Option<LatestSwing>; 2],
    /// The current direction, and the index of the bar that set it.
    direction: Option<(MarketSide, usize)>,
}

#[derive(Clone, Copy)]
struct LatestSwing {
    swing: Swing,
    is_broken: bool,
}

impl ScanState {
    fn expire(&mut self, index: usize) {
        for latest in &mut self.latest {
            latest.take_if(|latest| index - latest.swing.confirmed_index > MEMORY_BARS);
        }
        self.direction.take_if(|(_, set_at)| index - *set_at > MEMORY_BARS);
    }

    /// Records the swing that the bar at `index` confirms, if any. A higher high or a lower low sets the direction.
    /// A lower high ends a bullish direction, and a higher low ends a bearish one.
    fn confirm_swing(&mut self, chart: &ClosedBars, index: usize, side: MarketSide) -> Option<Swing> {
        let at = index.checked_sub(SWING_BARS).filter(|&at| side.is_swing(chart.bars, at, SWING_BARS))?;
        let (price, latest) = (side.extreme(&chart.bars[at]), &mut self.latest[side as usize]);
        let label = latest.map(|previous| match price > previous.swing.price {
            true => side.pick(SwingLabel::HH, SwingLabel::HL),
            false => side.pick(SwingLabel::LH, SwingLabel::LL),
        });
        match label {
            Some(SwingLabel::HH | SwingLabel::LL) => self.direction = Some((side, index)),
            Some(SwingLabel::LH | SwingLabel::HL) => {
                _ = self.direction.take_if(|(current, _)| *current == side)
            }
            None => {}
        }
        let (kind, time, known_at) = (side.pick("high", "low"), chart.bars[at].time, chart.close_time(index));
        let swing = Swing { kind, label, price, time, known_at, side, confirmed_index: index };
        *latest = Some(LatestSwing { swing, is_broken: false });
        Some(swing)
    }

    fn try_break(&mut self, chart: &ClosedBars, index: usize, side: MarketSide) -> Option<StructureBreak> {
        let (bar, latest) = (&chart.bars[index], self.latest[side as usize].as_mut()?);
        if latest.is_broken || !side.is_beyond(bar.close, latest.swing.price) {
            return None;
        }
        latest.is_broken = true;
        let continues = self.direction.replace((side, index)).is_some_and(|(current, _)| current == side);
        Some(StructureBreak {
            kind: if continues { "BOS" } else { "CHoCH" },
            direction: side,
            level: latest.swing.price,
            swing_time: latest.swing.time,
            close: bar.close,
            time: bar.time,
            known_at: chart.close_time(index),
        })
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketStructure {
    pub trend: Option<Trend>,
    pub swings: Vec<Swing>,
    pub events: Vec<StructureBreak>,
    pub last_event: Option<StructureBreak>,
    pub range: PriceRange,
}

#[derive(Debug, Serialize)]
pub struct PriceRange {
    pub bars: usize,
    pub high: f64,
    pub low: f64,
    pub mid: f64,
    pub position: &'static str,
}

impl MarketStructure {
    pub fn new(chart: &ClosedBars, scan: StructureScan, warnings: &mut Vec<String>) -> Self {
        if scan.trend.is_none() {
            let bars = chart.bars.len().min(MEMORY_BARS);
            warnings
                .push(format!("no trend: it takes two swing highs or lows, which the last {bars} bars lack"));
        }
        Self {
            trend: scan.trend,
            swings: keep_last(6, scan.swings),
            last_event: scan.breaks.last().copied(),
            events: keep_last(5, scan.breaks),
            range: recent_range(chart),
        }
    }
}

fn recent_range(chart: &ClosedBars) -> PriceRange {
    let bars = chart.tail(RANGE_BARS);
    let high = bars.iter().map(|bar| bar.high).fold(f64::MIN, f64::max);
    let low = bars.iter().map(|bar| bar.low).fold(f64::MAX, f64::min);
    let mid = chart.round_price((high + low) / 2.0);
    let position = if chart.last().close >= mid { "premium" } else { "discount" };
    PriceRange { bars: bars.len(), high, low, mid, position }
}

pub fn detect_structure(chart: &ClosedBars, count: usize) -> Result<MarketAnalysis<MarketStructure>> {
    let mut warnings = Vec::new();
    let structure =
        MarketStructure::new(chart, scan(chart, chart.tail_start(check_window(count)?)), &mut warnings);
    Ok(chart.analysis(structure, warnings))
}
