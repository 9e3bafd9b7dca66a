//! From the time column's cells to instants, oldest first.

use pineforge_base::error::Result;
use pineforge_runtime::market::Bar;

use super::cells::{DAY, DateOrder, DecimalMark, Spelling, Stamp, WallClock, format_time, is_year_first};
use super::layout::Layout;
use super::{Adjustment, Dialect, Tally, Times, unreadable};

/// What a bare number in the time column is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumericTime {
    /// Unix time, in the unit that its size suggests.
    Epoch,
    /// Unix milliseconds, though small enough to be seconds.
    EarlyMilliseconds,
    /// `20240201` or `202402010930`.
    Digits,
    /// `240201`, in any order.
    ShortDigits,
    /// A spreadsheet's day number.
    Serial,
}

impl NumericTime {
    pub fn detect<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Self {
        let cells: Vec<(&[u8], f64)> =
            cells.take(50).filter_map(|cell| Some((cell, number(cell)?))).collect();
        let all = |test: fn(&[u8], f64) -> bool| !cells.is_empty() && cells.iter().all(|&(c, n)| test(c, n));
        if all(|cell, _| matches!(cell.len(), 8 | 12 | 14) && Stamp::parse(cell).is_some()) {
            Self::Digits
        } else if all(|cell, _| cell.len() == 6 && short_date(cell).is_some()) {
            Self::ShortDigits
        } else if all(|_, number| (10_000.0..80_000.0).contains(&number)) {
            Self::Serial
        } else if all(|_, number| number % 1000.0 == 0.0) && cells[0].1.abs() < 1e8 && cells.len() > 1 {
            Self::EarlyMilliseconds
        } else {
            Self::Epoch
        }
    }

    /// Reads a cell of the time column. The unit is decided row by row, since joined files mix them.
    #[inline]
    pub fn read(&mut self, cell: &[u8]) -> Option<Stamp> {
        if *self == Self::Digits {
            return Stamp::parse(cell);
        }
        if *self == Self::ShortDigits {
            return short_date(cell);
        }
        if *self == Self::Serial {
            return number(cell).map_or_else(|| Stamp::parse(cell), Stamp::from_serial);
        }
        let Some((whole, fraction)) = epoch(cell) else { return Stamp::parse(cell) };
        // R writes a time so too where that loses nothing, and then it is a whole minute.
        self.of_epoch(whole, fraction).filter(|stamp| stamp.wall % 60_000 == 0 || !is_rounded(cell))
    }

    pub fn is_epoch(self) -> bool {
        matches!(self, Self::Epoch | Self::EarlyMilliseconds)
    }

    #[inline]
    pub fn of_epoch(&mut self, whole: i64, fraction: f64) -> Option<Stamp> {
        // A history in milliseconds that comes near 1970 goes on with numbers as small as seconds.
        if (10_000_000_000..100_000_000_000).contains(&whole.unsigned_abs()) {
            *self = Self::EarlyMilliseconds;
        }
        let time = match whole.unsigned_abs() {
            ..10_000_000_000 if *self == Self::Epoch => whole * 1000 + (fraction * 1000.0 + 0.5) as i64,
            ..10_000_000_000_000 => whole,
            10_000_000_000_000..100_000_000_000_000 => return None,
            100_000_000_000_000..10_000_000_000_000_000 => whole / 1000,
            10_000_000_000_000_000..100_000_000_000_000_000 => return None,
            _ => whole / 1_000_000,
        };
        Some(Stamp::utc(time))
    }
}

fn short_date(cell: &[u8]) -> Option<Stamp> {
    let &[a, b, c, d, e, f] = cell else { return None };
    Stamp::parse(&[a, b, b'/', c, d, b'/', e, f])
}

fn number(cell: &[u8]) -> Option<f64> {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell))
}

/// A number's whole part and fraction.
#[inline]
fn epoch(cell: &[u8]) -> Option<(i64, f64)> {
    let length = cell.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(cell.len());
    if length == cell.len() && (1..=19).contains(&length) {
        let whole = cell.iter().fold(0_u64, |value, digit| value * 10 + u64::from(digit - b'0'));
        return Some((whole.try_into().ok()?, 0.0));
    }
    let is_date = length > 0 && matches!(cell.get(length), Some(b'-' | b'/'));
    if is_date || cell.contains(&b':') {
        return None;
    }
    number(cell)
        .filter(|number| number.abs() < 9e18 && (number.abs() >= 1e8 || number.fract() == 0.0))
        .map(|number| (number as i64, number.fract()))
}

/// Whether an epoch is shortened to something like `1.72937E+12`, with no digit for the second.
pub fn is_rounded(cell: &[u8]) -> bool {
    cell.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')).is_some_and(|at| at < 11)
        && number(cell).is_some()
}

/// Where a bar came from, and the rest of its `Stamp`, whose `wall` is in the bar.
#[derive(Clone, Copy)]
pub struct Origin {
    pub line: u32,
    /// `NO_OFFSET` if there is none, which keeps this at eight bytes for millions of rows.
    offset: i16,
    has_clock: bool,
    spelling: Spelling,
}

impl Origin {
    const NO_OFFSET: i16 = i16::MIN;

    fn new(line: u32, stamp: Stamp) -> Self {
        let offset = stamp.offset.unwrap_or(Self::NO_OFFSET);
        Self { line, offset, has_clock: stamp.has_clock, spelling: stamp.spelling }
    }

    fn stamp(self, wall: i64) -> Stamp {
        let offset = (self.offset != Self::NO_OFFSET).then_some(self.offset);
        Stamp { wall, offset, has_clock: self.has_clock, spelling: self.spelling, has_short_year: false }
    }
}

/// The rows of one file, in its order, with their times as written.
#[derive(Default)]
pub struct Timeline {
    pub bars: Vec<Bar>,
    pub origins: Vec<Origin>,
    /// Empty if the file has no such columns.
    pub adjustments: Vec<Adjustment>,
    has_long_years: bool,
}

impl Timeline {
    #[inline]
    pub fn push(&mut self, bar: Bar, stamp: Stamp, line: u32) {
        self.bars.push(bar);
        self.origins.push(Origin::new(line, stamp));
        self.has_long_years |= !stamp.has_short_year;
    }

    pub fn is_in_order(&self) -> bool {
        self.bars.windows(2).all(|pair| pair[0].time < pair[1].time)
    }

    /// Makes every time an instant, and turns a file round whose newest bar comes first.
    pub fn settle(
        &mut self,
        layout: &Layout,
        dialect: &Dialect,
        warnings: &mut Vec<String>,
    ) -> Result<Times> {
        self.settle_dates(dialect.date_order, layout.date_order)?;
        let steps =
            |test: fn(i64, i64) -> bool| self.bars.windows(2).filter(|w| test(w[0].time, w[1].time)).count();
        let falls = steps(|before, after| after < before);
        if falls > 0 && falls > steps(|before, after| after > before) {
            self.bars.reverse();
            self.origins.reverse();
            self.adjustments.reverse();
        }
        let zone = dialect.zone.as_ref().filter(|_| !layout.utc);
        if layout.has_local_epochs {
            self.origins.iter_mut().for_each(|origin| origin.offset = Origin::NO_OFFSET);
        }
        let times = self.kind(zone.is_some(), layout.utc);
        if times == Times::Absolute && dialect.zone.is_some() {
            warnings.push(
                "`--bars-timezone` is not applied, since these are Unix times or state their own zone".into(),
            );
        }
        self.apply_zones(zone.filter(|_| times != Times::Dates))?;
        Ok(times)
    }

    /// The times at which the written offset changes, each with the new offset in milliseconds.
    pub fn offsets(&self) -> Vec<(i64, i64)> {
        let (mut changes, mut next) = (Vec::new(), 0);
        while let Some(&Origin { offset, .. }) = self.origins.get(next) {
            let minutes = if offset == Origin::NO_OFFSET { 0 } else { offset };
            changes.push((self.bars[next].time, i64::from(minutes) * 60_000));
            let later = &self.origins[next..];
            next += later.iter().position(|origin| origin.offset != offset).unwrap_or(later.len());
        }
        changes
    }

    fn settle_dates(&mut self, chosen: Option<DateOrder>, usual: Option<DateOrder>) -> Result<()> {
        if !self.has_long_years {
            let stamps = self.bars.iter().zip(&self.origins).map(|(bar, origin)| origin.stamp(bar.time));
            let unclear = || {
                let message =
                    format!("row {}: the dates could have the year first or last", self.origins[0].line);
                unreadable("value", message).hint(DateOrder::HINT)
            };
            if chosen
                .map(|order| order == DateOrder::YearFirst)
                .or_else(|| is_year_first(stamps))
                .ok_or_else(unclear)?
            {
                return self.bars.iter_mut().zip(&self.origins).try_for_each(|(bar, origin)| {
                    let fault = || {
                        unreadable(
                            "value",
                            format!("row {}: the date does not have the year first", origin.line),
                        )
                    };
                    origin.stamp(bar.time).year_first().map(|stamp| bar.time = stamp.wall).ok_or_else(fault)
                });
            }
        }
        let chosen = chosen.filter(|&order| order != DateOrder::YearFirst);
        let Some(first) = self.origins.iter().find(|origin| origin.spelling != Spelling::Plain) else {
            return Ok(());
        };
        let proof = self.origins.iter().find_map(|origin| match origin.spelling {
            Spelling::Proves(order) => Some((order, origin.line)),
            _ => None,
        });
        let order = chosen.or(proof.map(|(order, _)| order)).or(usual).ok_or_else(|| {
            let message = format!("row {}: the dates could have the day or the month first", first.line);
            unreadable("value", message).hint(DateOrder::HINT)
        })?;
        for (bar, origin) in self.bars.iter_mut().zip(&self.origins) {
            bar.time = origin.stamp(bar.time).in_order(order).map(|stamp| stamp.wall).ok_or_else(|| {
                let first = if order == DateOrder::DayFirst { "day" } else { "month" };
                let reason = match proof.filter(|_| chosen.is_none()) {
                    Some((_, line)) => format!("as in row {line}"),
                    None => "as `--date-order` says".into(),
                };
                unreadable(
                    "value",
                    format!("row {}: the date does not have the {first} first, {reason}", origin.line),
                )
            })?;
        }
        Ok(())
    }

    fn kind(&self, zone_given: bool, utc: bool) -> Times {
        // Many programs write a date as its midnight.
        let is_date = |(bar, origin): (&Bar, &Origin)| {
            origin.offset == Origin::NO_OFFSET && (!origin.has_clock || (!zone_given && bar.time % DAY == 0))
        };
        if self.bars.iter().zip(&self.origins).all(is_date) {
            Times::Dates
        } else if !utc && self.origins.iter().any(|origin| origin.offset == Origin::NO_OFFSET) {
            Times::Zoneless
        } else {
            Times::Absolute
        }
    }

    fn apply_zones(&mut self, zone: Option<&WallClock>) -> Result<()> {
        let mut previous = i64::MIN;
        for (bar, origin) in self.bars.iter_mut().zip(&self.origins) {
            let wall = bar.time;
            bar.time = match (origin.stamp(wall).instant(), zone) {
                (Some(instant), _) => instant,
                (None, None) => wall,
                (None, Some(zone)) => {
                    let (earlier, later) = zone.instants(wall).ok_or_else(|| {
                        let shown = format_time(wall).replace(" UTC", "");
                        unreadable("value", format!("row {}: clocks in that zone skip {shown}", origin.line))
                            .hint("check `--bars-timezone`; for a clock without summer time give an offset such as UTC-5")
                    })?;
                    if earlier > previous { earlier } else { later }
                }
            };
            previous = bar.time;
        }
        Ok(())
    }

    /// Puts the oldest bar first, and leaves one for each time.
    pub fn sort(&mut self, warnings: &mut Vec<String>) -> Result<()> {
        if self.is_in_order() {
            return Ok(());
        }
        if let Some(at) = self.bars.windows(2).position(|pair| pair[1].time < pair[0].time) {
            let (before, after) = (self.origins[at].line, self.origins[at + 1].line);
            warnings.push(format!(
                "row {after}: the time is earlier than in row {before}, so the rows were sorted"
            ));
            let mut order: Vec<usize> = (0..self.bars.len()).collect();
            order.sort_unstable_by_key(|&at| (self.bars[at].time, self.origins[at].line));
            self.reorder(&order);
        }
        let bits =
            |bar: Bar| (bar.time, [bar.open, bar.high, bar.low, bar.close, bar.volume].map(f64::to_bits));
        let is_copy = |&at: &usize| at > 0 && bits(self.bars[at]) == bits(self.bars[at - 1]);
        let (copies, kept): (Vec<_>, Vec<_>) = (0..self.bars.len()).partition(is_copy);
        let mut skipped = Tally::default();
        copies.into_iter().for_each(|at| skipped.add(self.origins[at].line));
        warnings.extend(skipped.warning("skipped as a copy of another row"));
        self.reorder(&kept);

        let mut repeats = (1..self.bars.len()).filter(|&at| self.bars[at].time == self.bars[at - 1].time);
        let Some(at) = repeats.next() else { return Ok(()) };
        let (one, other) = (self.origins[at - 1], self.origins[at]);
        let mut message = format!(
            "row {}: duplicate time {}, also in row {}",
            one.line.max(other.line),
            format_time(self.bars[at].time),
            one.line.min(other.line),
        );
        message
            .extend(Some(repeats.count()).filter(|&more| more > 0).map(|more| format!(" (and {more} more)")));
        Err(unreadable("value", message).hint(if one.offset == Origin::NO_OFFSET && one.has_clock {
            "keep one row for each time; if this hour repeats as summer time ends, pass `--bars-timezone`"
        } else {
            "keep one row for each time, and one symbol in each file"
        }))
    }

    fn reorder(&mut self, order: &[usize]) {
        reorder(&mut self.bars, order);
        reorder(&mut self.origins, order);
        reorder(&mut self.adjustments, order);
    }
}

/// An empty column stays empty.
fn reorder<T: Copy>(column: &mut Vec<T>, order: &[usize]) {
    *column = order.iter().filter_map(|&at| column.get(at).copied()).collect();
}
