//! Holds one feed's bars between their arrival and their release, and lets each time through only once.

use std::collections::{BTreeSet, VecDeque};

use pineforge_base::error::Result;
use pineforge_data::bars::cells::format_time;
use pineforge_data::market::calendar;
use pineforge_data::market::record::Snapshot;
use pineforge_data::market::treatment::TreatedRows;
use pineforge_runtime::market::{Bar, Calendar, Feed, Timeframe};

use super::revisions::{Revisions, split_error};
use super::schedule::next_open;
use super::tail::TAIL_BARS;

/// The milliseconds by which a source's clock may be ahead of ours.
pub const CLOCK_MARGIN: i64 = 5000;

/// Rows from a source, with the facts that decide how far they are trusted.
#[derive(Default)]
pub struct Rows {
    pub treated: TreatedRows,
    /// Whether the prices allow for the splits among the rows.
    pub is_adjusted: bool,
    /// Whether the rows replace earlier ones, and so should begin no later than the run's next bar.
    pub should_reach_back: bool,
    /// Whether the rows are an exchange's candles, whose stream reports its own gaps.
    pub are_candles: bool,
    /// The moment of the reading, if the last row may be unfinished.
    pub snapshot: Option<Snapshot>,
}

/// The kind of data in a queue. Values are held as flat bars.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Bars,
    /// The daily closes of a currency.
    Rates,
    /// Figures that are final as soon as they are published.
    Figures,
}

pub struct BarQueue {
    pub name: String,
    pub calendar: Calendar,
    pub timeframe: Timeframe,
    pub content: Content,
    /// The latest released bars, and then the `pending` ones.
    bars: VecDeque<Bar>,
    pending: usize,
    /// The extra columns of the pending bars, row by row.
    pub columns: VecDeque<f64>,
    /// An unfinished last row and its extra columns. A row of the same time replaces it, and a later one confirms it.
    held: Option<(Bar, Vec<f64>)>,
    /// The times of the rows that have been reported as revised or too late.
    reported: BTreeSet<i64>,
    /// Whether a row that opens inside the bar before it has been reported.
    has_overlap: bool,
    /// The time of the last split that the run's prices allow for.
    last_split: i64,
}

impl BarQueue {
    /// Makes a queue for a run that already has the bars of `tail`.
    pub fn new(name: String, tail: Feed, content: Content) -> Result<Self> {
        Ok(Self {
            name,
            calendar: calendar(&tail.instrument)?,
            timeframe: tail.timeframe,
            content,
            bars: tail.bars.into(),
            pending: 0,
            columns: VecDeque::new(),
            held: None,
            reported: BTreeSet::new(),
            has_overlap: false,
            last_split: i64::MIN,
        })
    }

    pub fn pending(&self) -> usize {
        self.pending
    }

    /// Returns the pending bar at `index`.
    pub fn get(&self, index: usize) -> Option<Bar> {
        self.bars.get(self.bars.len() - self.pending + index).copied()
    }

    pub fn first_time(&self) -> Option<i64> {
        self.bars.front().map(|bar| bar.time)
    }

    /// Returns the latest closed bar, whether or not it has been released.
    pub fn last(&self) -> Option<Bar> {
        self.bars.back().copied()
    }

    pub fn held(&self) -> Option<Bar> {
        self.held.as_ref().map(|(bar, _)| *bar)
    }

    /// Releases the first pending bar, of which there must be one.
    pub fn pop(&mut self) {
        self.pending -= 1;
        if self.bars.len() - self.pending > 2 * TAIL_BARS {
            self.bars.drain(..TAIL_BARS);
        }
    }

    /// The scheduled close of `bar`.
    pub fn close_of(&self, bar: Bar) -> i64 {
        match self.content {
            Content::Bars => self.calendar.bar_close(&[bar], 0, self.timeframe),
            Content::Rates | Content::Figures => bar.time + self.timeframe.millis(),
        }
    }

    /// The scheduled open of the bar after `bar`.
    pub fn open_after(&self, bar: Bar) -> i64 {
        next_open(&self.calendar, self.timeframe, self.close_of(bar))
    }

    /// Queues the rows that are new, and adds notices of those that disagree with the run. If it fails, the rows
    /// before the fault are queued all the same.
    pub fn accept(&mut self, rows: &Rows, notices: &mut Vec<String>) -> Result<()> {
        let TreatedRows { bars, columns, splits, warnings, .. } = &rows.treated;
        notices.extend_from_slice(warnings);
        if rows.should_reach_back {
            notices.extend(bars.first().and_then(|first| self.lost_bars_notice(first)));
        }
        let unfinished = bars.last().zip(rows.snapshot).filter(|&(&last, snapshot)| {
            self.content != Content::Figures && snapshot.is_during(last.time, self.close_of(last))
        });
        let (mut revisions, old_last) = (Revisions::default(), self.last());
        let (mut is_checked, mut outcome) = (false, Ok(()));
        let mut split = None;
        for (index, bar) in bars.iter().enumerate() {
            if !self.is_new(bar) {
                self.compare(bar, &mut revisions);
                continue;
            }
            if !std::mem::replace(&mut is_checked, true) {
                self.check_for_split(&revisions, old_last)?;
                if rows.is_adjusted && (revisions.all_agree() || old_last.is_none()) {
                    self.last_split = splits.last().map_or(self.last_split, |&(time, _)| time);
                }
                let known = old_last.map_or(i64::MIN, |last| last.time).max(self.last_split);
                split = splits.iter().map(|&(time, _)| time).find(|&time| time > known);
            }
            // Adjusted rows before a split are no better than those after it.
            if let Some(time) = split.filter(|&time| rows.is_adjusted || time <= bar.time) {
                outcome = Err(split_error(format!("{} has a split at {}", self.name, format_time(time))));
                break;
            }
            let values = columns.iter().map(|values| values[index]);
            if let Some((held, values)) = self.held.take_if(|(held, _)| held.time <= bar.time)
                && held.time < bar.time
            {
                self.push(held, values);
            }
            if !rows.is_adjusted && self.opens_early(bar) && !std::mem::replace(&mut self.has_overlap, true) {
                let (name, time, timeframe) = (&self.name, format_time(bar.time), self.timeframe);
                notices.push(format!(
                    "{name} has a row of {time}, which is before the last bar's close; each row is run as a whole bar of {timeframe}"
                ));
            }
            // A file that was read again may hold the finished row below the unfinished one.
            let is_replaced =
                rows.is_adjusted && bars.get(index + 1).is_some_and(|next| next.time == bar.time);
            if is_replaced || unfinished.is_some() && index + 1 == bars.len() {
                self.held = Some((*bar, values.collect()));
            } else {
                self.push(*bar, values);
            }
        }
        if !is_checked {
            self.check_for_split(&revisions, old_last)?;
        }
        notices.extend(revisions.notices(&self.name, &mut self.reported));
        let first = self.first_time();
        self.reported.retain(|&time| Some(time) >= first);
        outcome
    }

    /// Forgets an unfinished row, because its source will send that bar again.
    pub fn drop_held(&mut self) -> Option<Bar> {
        self.held.take().map(|(bar, _)| bar)
    }

    fn push(&mut self, bar: Bar, values: impl IntoIterator<Item = f64>) {
        self.bars.push_back(bar);
        self.columns.extend(values);
        self.pending += 1;
    }

    /// A second row for one day, week or month is not new, though it may be stamped later than the first.
    fn is_new(&self, bar: &Bar) -> bool {
        let Some(last) = self.last() else { return true };
        let is_period = !self.timeframe.is_intraday() && self.timeframe.multiplier() == 1;
        bar.time > last.time
            && !(is_period && self.opens_early(bar) && self.close_of(*bar) <= self.close_of(last))
    }

    /// Whether `bar` opens well before the last one has closed. The margin allows for short days and months.
    fn opens_early(&self, bar: &Bar) -> bool {
        let is_early = |last: Bar| {
            bar.time - last.time < self.timeframe.millis() / 10 * 9 && bar.time < self.close_of(last)
        };
        self.content == Content::Bars && self.last().is_some_and(is_early)
    }

    fn compare(&self, row: &Bar, revisions: &mut Revisions) {
        if Some(row.time) >= self.first_time() {
            match self.bars.binary_search_by_key(&row.time, |bar| bar.time) {
                Ok(index) => revisions.compare(row, &self.bars[index]),
                Err(_) => revisions.add_unknown(row),
            }
        }
    }

    fn check_for_split(&self, revisions: &Revisions, last: Option<Bar>) -> Result<()> {
        let last = last.filter(|_| self.content == Content::Bars);
        last.and_then(|last| revisions.split_error(&self.name, &last)).map_or(Ok(()), Err)
    }

    /// Reports scheduled bars that are missing after `last`, and a row that has come before its close.
    pub fn doubts_after(&self, last: Bar, now: i64) -> impl Iterator<Item = String> {
        let new = self.bars.range(self.bars.partition_point(|bar| bar.time <= last.time)..);
        let is_gap = |(before, bar): &(&Bar, &Bar)| {
            bar.time - before.time > self.timeframe.millis()
                && self.close_of(Bar::flat(self.open_after(**before), 0.0)) <= bar.time
        };
        let mut gaps = [&last].into_iter().chain(new.clone()).zip(new.clone()).filter(is_gap);
        let gap = gaps.next().map(|(before, bar)| {
            let [from, to] = [self.open_after(*before), bar.time].map(format_time);
            let more = if gaps.next().is_some() { ", and later ones" } else { "" };
            format!("{} lacks the bars from {from} to {to}{more}, so the script runs without them", self.name)
        });
        let early = new.last().filter(|&&bar| self.close_of(bar) > now + CLOCK_MARGIN).map(|&bar| {
            let [open, close] = [bar.time, self.close_of(bar)].map(format_time);
            format!("{} gives the bar of {open} before its close at {close}; it is run as closed, and cannot be changed", self.name)
        });
        gap.into_iter().chain(early)
    }

    fn lost_bars_notice(&self, first: &Bar) -> Option<String> {
        let last = self.held().or(self.last()).filter(|_| self.content == Content::Bars)?;
        let next = self.open_after(last);
        (self.close_of(Bar::flat(next, 0.0)) <= first.time).then(|| {
            let [from, to] = [next, first.time].map(format_time);
            format!(
                "{} no longer reaches back to the run's last bar, so any bars from {from} to {to} are lost",
                self.name
            )
        })
    }
}
