//! Swings, the closes that break them, and the trend that they make.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{Findings, Tape, last_of, window};
use super::side::Side;
use crate::reply::time_as_text;

/// The bars on each side of a swing.
const REACH: usize = 3;
/// After this many bars a swing is no longer compared or broken, and a direction lapses.
const MEMORY: usize = 500;
/// The direction on a bar comes from an event in memory, and that from a swing in its own.
const WARM_UP: usize = 2 * MEMORY + 2 * REACH;
const RANGE_BARS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Swing {
    #[serde(rename = "type")]
    pub kind: &'static str,
    /// `None` when there is no earlier swing to compare it with.
    pub label: Option<Label>,
    pub price: f64,
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
    #[serde(skip)]
    pub side: Side,
    /// The index of the bar that confirmed it.
    #[serde(skip)]
    pub confirmed: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Label {
    HH,
    LH,
    HL,
    LL,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Break {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub direction: Side,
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
    fn of(high: Option<Label>, low: Option<Label>) -> Option<Self> {
        Some(match (high, low) {
            (None, None) => return None,
            (Some(Label::HH), Some(Label::HL)) => Self::Bullish,
            (Some(Label::LH), Some(Label::LL)) => Self::Bearish,
            (Some(Label::HH), _) => Self::BullishBias,
            (_, Some(Label::LL)) => Self::BearishBias,
            _ => Self::Neutral,
        })
    }

    pub fn side(self) -> Option<Side> {
        match self {
            Self::Bullish | Self::BullishBias => Some(Side::Bullish),
            Self::Bearish | Self::BearishBias => Some(Side::Bearish),
            Self::Neutral => None,
        }
    }
}

/// Everything that became known from one bar on.
pub struct Scan {
    pub swings: Vec<Swing>,
    pub breaks: Vec<Break>,
    pub trend: Option<Trend>,
}

pub fn scan(tape: &Tape, from: usize) -> Scan {
    let mut state = State::default();
    let (mut swings, mut breaks) = (Vec::new(), Vec::new());
    for index in from.saturating_sub(WARM_UP)..tape.bars.len() {
        state.forget(index);
        let confirmed = Side::BOTH.map(|side| state.confirm(tape, index, side));
        let broken = Side::BOTH.map(|side| state.try_break(tape, index, side));
        if index >= from {
            swings.extend(confirmed.into_iter().flatten());
            breaks.extend(broken.into_iter().flatten());
        }
    }
    let [high, low] = state.latest.map(|latest| latest?.swing.label);
    Scan { swings, breaks, trend: Trend::of(high, low) }
}

#[derive(Default)]
struct State {
    /// The high and the low.
    latest: [Option<Latest>; 2],
    /// With the index of the bar that set it.
    direction: Option<(Side, usize)>,
}

#[derive(Clone, Copy)]
struct Latest {
    swing: Swing,
    is_broken: bool,
}

impl State {
    fn forget(&mut self, index: usize) {
        for latest in &mut self.latest {
            latest.take_if(|latest| index - latest.swing.confirmed > MEMORY);
        }
        self.direction.take_if(|(_, set)| index - *set > MEMORY);
    }

    fn confirm(&mut self, tape: &Tape, index: usize, side: Side) -> Option<Swing> {
        let at = index.checked_sub(REACH).filter(|&at| side.is_swing(tape.bars, at, REACH))?;
        let (price, latest) = (side.extreme(&tape.bars[at]), &mut self.latest[side as usize]);
        let label = latest.map(|previous| match price > previous.swing.price {
            true => side.pick(Label::HH, Label::HL),
            false => side.pick(Label::LH, Label::LL),
        });
        match label {
            Some(Label::HH | Label::LL) => self.direction = Some((side, index)),
            Some(Label::LH | Label::HL) => _ = self.direction.take_if(|(running, _)| *running == side),
            None => {}
        }
        let (kind, time, known_at) = (side.pick("high", "low"), tape.bars[at].time, tape.close_time(index));
        let swing = Swing { kind, label, price, time, known_at, side, confirmed: index };
        *latest = Some(Latest { swing, is_broken: false });
        Some(swing)
    }

    fn try_break(&mut self, tape: &Tape, index: usize, side: Side) -> Option<Break> {
        let (bar, latest) = (&tape.bars[index], self.latest[side as usize].as_mut()?);
        if latest.is_broken || !side.is_beyond(bar.close, latest.swing.price) {
            return None;
        }
        latest.is_broken = true;
        let continues = self.direction.replace((side, index)).is_some_and(|(running, _)| running == side);
        Some(Break {
            kind: if continues { "BOS" } else { "CHoCH" },
            direction: side,
            level: latest.swing.price,
            swing_time: latest.swing.time,
            close: bar.close,
            time: bar.time,
            known_at: tape.close_time(index),
        })
    }
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Structure {
    pub trend: Option<Trend>,
    pub swings: Vec<Swing>,
    pub events: Vec<Break>,
    pub last_event: Option<Break>,
    pub range: Range,
}

#[derive(Debug, Serialize)]
pub struct Range {
    pub bars: usize,
    pub high: f64,
    pub low: f64,
    pub mid: f64,
    pub position: &'static str,
}

impl Structure {
    pub fn new(tape: &Tape, scan: Scan, warnings: &mut Vec<String>) -> Self {
        if scan.trend.is_none() {
            let bars = tape.bars.len().min(MEMORY);
            warnings
                .push(format!("no trend: it takes two swing highs or lows, which the last {bars} bars lack"));
        }
        Self {
            trend: scan.trend,
            swings: last_of(6, scan.swings),
            last_event: scan.breaks.last().copied(),
            events: last_of(5, scan.breaks),
            range: range(tape),
        }
    }
}

fn range(tape: &Tape) -> Range {
    let bars = tape.tail(RANGE_BARS);
    let high = bars.iter().map(|bar| bar.high).fold(f64::MIN, f64::max);
    let low = bars.iter().map(|bar| bar.low).fold(f64::MAX, f64::min);
    let mid = tape.price((high + low) / 2.0);
    let position = if tape.last().close >= mid { "premium" } else { "discount" };
    Range { bars: bars.len(), high, low, mid, position }
}

pub fn detect_structure(tape: &Tape, count: usize) -> Result<Findings<Structure>> {
    let mut warnings = Vec::new();
    let structure = Structure::new(tape, scan(tape, tape.start_of_last(window(count)?)), &mut warnings);
    Ok(tape.findings(structure, warnings))
}
