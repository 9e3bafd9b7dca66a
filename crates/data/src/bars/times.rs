//! Converts the cells of the time column to UTC, and sorts the rows oldest first.

use pineforge_base::error::Result;
use pineforge_runtime::market::Bar;
use pineforge_runtime::time::civil::DAY;

use super::cells::{
    DateOrder, DateOrderClue, DecimalMark, ParsedTime, WallClock, format_time, is_year_first,
};
use super::layout::ColumnLayout;
use super::{Adjustment, Dialect, RowTally, TimeBasis, unreadable};

/// The meaning of a bare number in the time column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumericTime {
    /// Unix time, in the unit that its size suggests.
    Epoch,
    /// Unix milliseconds, though small enough to be seconds.
    EarlyMilliseconds,
    /// A date written as digits, such as `20240201` or `202402010930`.
    Digits,
    /// A date of six digits such as `240201`, with its parts in any order.
    ShortDigits,
    /// A spreadsheet's day number.
    Serial,
}

impl NumericTime {
    pub fn detect<'a>(cells: impl Iterator<Item = &'a [u8]>) -> Self {
        let cells: Vec<(&[u8], f64)> =
            cells.take(50).filter_map(|cell| Some((cell, parse_number(cell)?))).collect();
        let all = |test: fn(&[u8], f64) -> bool| !cells.is_empty() && cells.iter().all(|&(c, n)| test(c, n));
        if all(|cell, _| matches!(cell.len(), 8 | 12 | 14) && ParsedTime::parse(cell).is_some()) {
            Self::Digits
        } else if all(|cell, _| cell.len() == 6 && parse_six_digit_date(cell).is_some()) {
            Self::ShortDigits
        // These day numbers run from 1927 to 2119.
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
    pub fn read(&mut self, cell: &[u8]) -> Option<ParsedTime> {
        if *self == Self::Digits {
            return ParsedTime::parse(cell);
        }
        if *self == Self::ShortDigits {
            return parse_six_digit_date(cell);
        }
        if *self == Self::Serial {
            return parse_number(cell).map_or_else(|| ParsedTime::parse(cell), ParsedTime::from_serial);
        }
        let Some((whole, fraction)) = split_epoch(cell) else { return ParsedTime::parse(cell) };
        // R also writes times like `1.7e+09`, but only where no digit is lost, so a whole minute is accepted.
        self.read_epoch(whole, fraction).filter(|stamp| stamp.wall % 60_000 == 0 || !is_rounded(cell))
    }

    pub fn is_epoch(self) -> bool {
        matches!(self, Self::Epoch | Self::EarlyMilliseconds)
    }

    /// Reads a Unix time as seconds, milliseconds, microseconds or nanoseconds, according to its size. Each unit
    /// reaches to the year 2286. Returns `None` for a size that lies between two units.
    #[inline]
    pub fn read_epoch(&mut self, whole: i64, fraction: f64) -> Option<ParsedTime> {
        // This size is too large for seconds, so it is milliseconds within about three years of 1970. Later rows
        // may then be as small as seconds, and must still be read as milliseconds.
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
        Some(ParsedTime::utc(time))
    }
}

fn parse_six_digit_date(cell: &[u8]) -> Option<ParsedTime> {
    let &[a, b, c, d, e, f] = cell else { return None };
    ParsedTime::parse(&[a, b, b'/', c, d, b'/', e, f])
}

fn parse_number(cell: &[u8]) -> Option<f64> {
    DecimalMark::Point.parse(cell).or_else(|| DecimalMark::Comma.parse(cell))
}

/// Splits a cell that may be a Unix time into its whole part and its fraction.
#[inline]
fn split_epoch(cell: &[u8]) -> Option<(i64, f64)> {
    let length = cell.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(cell.len());
    if length == cell.len() && (1..=19).contains(&length) {
        let whole = cell.iter().fold(0_u64, |value, digit| value * 10 + u64::from(digit - b'0'));
        return Some((whole.try_into().ok()?, 0.0));
    }
    let is_date = length > 0 && matches!(cell.get(length), Some(b'-' | b'/'));
    if is_date || cell.contains(&b':') {
        return None;
    }
    parse_number(cell)
        .filter(|number| number.abs() < 9e18 && (number.abs() >= 1e8 || number.fract() == 0.0))
        .map(|number| (number as i64, number.fract()))
}

/// Whether a Unix time is shortened to something like `1.72937E+12`, with no digit for the second.
pub fn is_rounded(cell: &[u8]) -> bool {
    cell.iter().position(|byte| byte.eq_ignore_ascii_case(&b'e')).is_some_and(|at| at < 11)
        && parse_number(cell).is_some()
}

/// A bar's line in the file, and the parts of its `ParsedTime` other than `wall`, which is stored as the bar's
/// time.
#[derive(Clone, Copy)]
pub struct RowOrigin {
    pub line: u32,
    /// Minutes east of UTC, or `NO_OFFSET`. An `Option` would make this struct, which every row has, larger than
    /// eight bytes.
    offset: i16,
    has_clock: bool,
    order_clue: DateOrderClue,
}

impl RowOrigin {
    const NO_OFFSET: i16 = i16::MIN;

    fn new(line: u32, stamp: ParsedTime) -> Self {
        let offset = stamp.offset.unwrap_or(Self::NO_OFFSET);
        Self { line, offset, has_clock: stamp.has_clock, order_clue: stamp.order_clue }
    }

    fn stamp(self, wall: i64) -> ParsedTime {
        let offset = (self.offset != Self::NO_OFFSET).then_some(self.offset);
        ParsedTime {
            wall,
            offset,
            has_clock: self.has_clock,
            order_clue: self.order_clue,
            has_short_year: false,
        }
    }
}

/// The rows of one file, in its order, with their times as written.
#[derive(Default)]
pub struct BarTimeline {
    pub bars: Vec<Bar>,
    pub origins: Vec<RowOrigin>,
    /// One entry for each bar, or none if the file has no adjustment columns.
    pub adjustments: Vec<Adjustment>,
    pub extra_columns: Vec<Vec<f64>>,
    has_long_years: bool,
    /// The order in which dates were read, if it mattered.
    pub date_order: Option<DateOrder>,
    pub is_newest_first: bool,
    /// Whether the rows are only part of a file, so that their order says nothing about the file's.
    pub is_part: bool,
}

impl BarTimeline {
    #[inline]
    pub fn push(&mut self, bar: Bar, stamp: ParsedTime, line: u32) {
        self.bars.push(bar);
        self.origins.push(RowOrigin::new(line, stamp));
        self.has_long_years |= !stamp.has_short_year;
    }

    pub fn is_in_order(&self) -> bool {
        self.bars.windows(2).all(|pair| pair[0].time < pair[1].time)
    }

    /// Converts every time to UTC, and reverses a file whose newest bar comes first.
    pub fn convert_to_utc(
        &mut self,
        layout: &ColumnLayout,
        dialect: &Dialect,
        warnings: &mut Vec<String>,
    ) -> Result<TimeBasis> {
        self.resolve_date_order(dialect.date_order, layout.date_order)?;
        let steps =
            |test: fn(i64, i64) -> bool| self.bars.windows(2).filter(|w| test(w[0].time, w[1].time)).count();
        let falls = steps(|before, after| after < before);
        self.is_newest_first = !self.is_part && falls > 0 && falls > steps(|before, after| after > before);
        if self.is_newest_first {
            self.bars.reverse();
            self.origins.reverse();
            self.adjustments.reverse();
            self.extra_columns.iter_mut().for_each(|values| values.reverse());
        }
        let zone = dialect.zone.as_ref().filter(|_| !layout.is_utc);
        if layout.has_local_epochs {
            self.origins.iter_mut().for_each(|origin| origin.offset = RowOrigin::NO_OFFSET);
        }
        let times = self.time_basis(zone.is_some(), layout.is_utc);
        if times == TimeBasis::Absolute && dialect.zone.is_some() {
            warnings.push(
                "`--bars-timezone` is not applied, since these are Unix times or state their own zone".into(),
            );
        }
        self.apply_zones(zone.filter(|_| times != TimeBasis::Dates))?;
        Ok(times)
    }

    /// Returns the times at which the written offset changes, each with the new offset in milliseconds.
    pub fn offsets(&self) -> Vec<(i64, i64)> {
        let (mut changes, mut next) = (Vec::new(), 0);
        while let Some(&RowOrigin { offset, .. }) = self.origins.get(next) {
            let minutes = if offset == RowOrigin::NO_OFFSET { 0 } else { offset };
            changes.push((self.bars[next].time, i64::from(minutes) * 60_000));
            let later = &self.origins[next..];
            next += later.iter().position(|origin| origin.offset != offset).unwrap_or(later.len());
        }
        changes
    }

    /// Returns the order of the first date that allows only one, and its line.
    pub fn date_order_proof(&self) -> Option<(DateOrder, u32)> {
        self.origins.iter().find_map(|origin| match origin.order_clue {
            DateOrderClue::Proves(order) => Some((order, origin.line)),
            _ => None,
        })
    }

    /// Decides the order of day, month and year for the whole file, and reads each date in that order. The user's
    /// choice wins, then a date that allows only one order, then the vendor's known order.
    fn resolve_date_order(
        &mut self,
        chosen: Option<DateOrder>,
        vendor_order: Option<DateOrder>,
    ) -> Result<()> {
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
                self.date_order = Some(DateOrder::YearFirst);
                return self.bars.iter_mut().zip(&self.origins).try_for_each(|(bar, origin)| {
                    let error = || {
                        unreadable(
                            "value",
                            format!("row {}: the date does not have the year first", origin.line),
                        )
                    };
                    origin
                        .stamp(bar.time)
                        .with_year_first()
                        .map(|stamp| bar.time = stamp.wall)
                        .ok_or_else(error)
                });
            }
        }
        let chosen = chosen.filter(|&order| order != DateOrder::YearFirst);
        let Some(first) = self.origins.iter().find(|origin| origin.order_clue != DateOrderClue::Irrelevant)
        else {
            return Ok(());
        };
        let proof = self.date_order_proof();
        let order = chosen.or(proof.map(|(order, _)| order)).or(vendor_order).ok_or_else(|| {
            let message = format!("row {}: the dates could have the day or the month first", first.line);
            unreadable("value", message).hint(DateOrder::HINT)
        })?;
        self.date_order = Some(order);
        for (bar, origin) in self.bars.iter_mut().zip(&self.origins) {
            bar.time =
                origin.stamp(bar.time).with_date_order(order).map(|stamp| stamp.wall).ok_or_else(|| {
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

    fn time_basis(&self, zone_given: bool, utc: bool) -> TimeBasis {
        // Many programs write a date as its midnight.
        let is_date = |(bar, origin): (&Bar, &RowOrigin)| {
            origin.offset == RowOrigin::NO_OFFSET
                && (!origin.has_clock || (!zone_given && bar.time % DAY == 0))
        };
        if self.bars.iter().zip(&self.origins).all(is_date) {
            TimeBasis::Dates
        } else if !utc && self.origins.iter().any(|origin| origin.offset == RowOrigin::NO_OFFSET) {
            TimeBasis::Zoneless
        } else {
            TimeBasis::Absolute
        }
    }

    fn apply_zones(&mut self, zone: Option<&WallClock>) -> Result<()> {
        let mut previous = None;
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
                    // In the hour that repeats as summer time ends, take the first instant after the last row.
                    let previous = previous.or(zone.previous.filter(|&time| time <= later));
                    if Some(earlier) > previous { earlier } else { later }
                }
            };
            previous = Some(bar.time);
        }
        Ok(())
    }

    /// Sorts the bars oldest first and drops exact copies. Two different bars with the same time are an error.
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
        let is_copy = |&at: &usize| {
            at > 0
                && bits(self.bars[at]) == bits(self.bars[at - 1])
                && self.extra_columns.iter().all(|values| values[at].to_bits() == values[at - 1].to_bits())
        };
        let (copies, kept): (Vec<_>, Vec<_>) = (0..self.bars.len()).partition(is_copy);
        let mut skipped = RowTally::default();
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
        Err(unreadable("value", message).hint(if one.offset == RowOrigin::NO_OFFSET && one.has_clock {
            "keep one row for each time; if this hour repeats as summer time ends, pass `--bars-timezone`"
        } else {
            "keep one row for each time, and one symbol in each file"
        }))
    }

    fn reorder(&mut self, order: &[usize]) {
        reorder(&mut self.bars, order);
        reorder(&mut self.origins, order);
        reorder(&mut self.adjustments, order);
        self.extra_columns.iter_mut().for_each(|values| reorder(values, order));
    }
}

/// Keeps the entries at the indices in `order`. An empty column stays empty.
fn reorder<T: Copy>(column: &mut Vec<T>, order: &[usize]) {
    *column = order.iter().filter_map(|&at| column.get(at).copied()).collect();
}
