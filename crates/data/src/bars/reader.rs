//! Checks rows, of whatever format, and makes a `Table` of them.

use pineforge_base::error::Result;
use pineforge_runtime::market::Bar;

use super::cells::{Stamp, clock_time, is_missing};
use super::layout::Layout;
use super::rows::Row;
use super::times::{Timeline, is_rounded};
use super::{Adjustment, Dialect, Table, Tally, Times, quoted, unreadable};

/// How many rows the columns are judged by.
pub const SAMPLE_ROWS: usize = 200;
const MAX_BARS: usize = 100_000_000;
const MAX_FAULTS: usize = 5;

/// Reads rows that have no quicker way.
pub fn read_rows(mut rows: impl Iterator<Item = Result<Row>>, dialect: &Dialect) -> Result<Table> {
    let sample: Vec<_> = rows.by_ref().take(SAMPLE_ROWS).collect::<Result<_>>()?;
    let mut reader = Reader::new(&sample, b',', dialect)?;
    sample.iter().for_each(|row| reader.push(row));
    while reader.wants_more()
        && let Some(row) = rows.next().transpose()?
    {
        reader.push(&row);
    }
    reader.finish(dialect)
}

/// A row with nothing unusual in it, which a format has read by itself.
pub struct SoundRow {
    stamp: Stamp,
    bar: Bar,
    adjustment: Adjustment,
}

impl SoundRow {
    /// `numbers` are those of [`Layout::numbers`].
    #[inline]
    pub fn new(stamp: Stamp, [open, high, low, close, volume, adjustment @ ..]: [f64; 8]) -> Option<Self> {
        let is_sound =
            (low..=high).contains(&open) && (low..=high).contains(&close) && !volume.is_sign_negative();
        let bar = Bar { time: stamp.wall, open, high, low, close, volume };
        is_sound.then_some(Self { stamp, bar, adjustment: adjustment.into() })
    }
}

/// What the column of symbols has held.
#[derive(Default)]
pub struct Symbols {
    current: Option<Vec<u8>>,
    first_change: Option<String>,
    changes: usize,
}

impl Symbols {
    #[inline]
    pub fn is_current(&self, symbol: &[u8]) -> bool {
        self.current.as_deref() == Some(symbol)
    }

    fn add(&mut self, symbol: &[u8], line: u32) {
        if !self.is_current(symbol)
            && !symbol.is_empty()
            && let Some(last) = self.current.replace(symbol.into())
        {
            self.changes += 1;
            let change =
                || format!("row {line}: the symbol changes from {} to {}", quoted(&last), quoted(symbol));
            self.first_change.get_or_insert_with(change);
        }
    }
}

pub struct Reader {
    pub layout: Layout,
    pub symbols: Symbols,
    /// The line on which the titles and the header end.
    preamble_end: Option<u32>,
    has_adjustments: bool,
    timeline: Timeline,
    faults: Vec<String>,
    /// Rows of text since the last bar: a footer, unless another bar follows.
    remarks: Tally,
    first_remark: Option<String>,
    comments: Tally,
    unfinished: Tally,
    without_prices: Tally,
    outside_range: Tally,
}

impl Reader {
    /// `sample` holds the first rows. They must still be pushed.
    pub fn new(sample: &[Row], separator: u8, dialect: &Dialect) -> Result<Self> {
        let layout = Layout::detect(sample, separator, dialect)?;
        Ok(Self {
            symbols: Symbols::default(),
            preamble_end: layout.preamble.last().map(|row| row.line),
            has_adjustments: layout.has_adjustments(),
            layout,
            timeline: Timeline::default(),
            faults: Vec::new(),
            remarks: Tally::default(),
            first_remark: None,
            comments: Tally::default(),
            unfinished: Tally::default(),
            without_prices: Tally::default(),
            outside_range: Tally::default(),
        })
    }

    /// False once there are faults enough to report.
    pub fn wants_more(&self) -> bool {
        self.faults.len() < MAX_FAULTS
    }

    pub fn push(&mut self, row: &Row) {
        if Some(row.line) <= self.preamble_end || row.width() == 0 {
            return;
        }
        let outcome = match self.stamp(row) {
            Some(stamp) => self.push_bar(row, stamp),
            None => self.pass_over(row),
        };
        if let Err(fault) = outcome {
            self.faults.push(format!("row {}: {fault}", row.line));
        }
    }

    /// False if the row must go through `push` after all.
    #[inline]
    pub fn push_sound(&mut self, SoundRow { stamp, bar, adjustment }: SoundRow, line: u32) -> bool {
        let is_taken = self.first_remark.is_none() && self.timeline.bars.len() < MAX_BARS;
        if is_taken {
            self.timeline.push(bar, stamp, line);
            if self.has_adjustments {
                self.timeline.adjustments.push(adjustment);
            }
        }
        is_taken
    }

    fn stamp(&mut self, row: &Row) -> Option<Stamp> {
        let stamp = self.layout.numeric_time.read(row.cell(self.layout.time))?;
        let Some(column) = self.layout.clock else { return Some(stamp) };
        self.layout.time_of_day(row.cell(column)).map(|clock| stamp.at_clock(clock))
    }

    fn push_bar(&mut self, row: &Row, stamp: Stamp) -> Result<(), String> {
        let layout = &self.layout;
        if let Some(named) = layout.named.filter(|&named| row.cells().len() > named && row.width() > named) {
            return Err(format!("it has {} cells, but the header names {named} columns", row.width()));
        }
        let price = |index: usize| layout.decimal.parse(row.cell(layout.prices[index]));
        let (Some(open), Some(high), Some(low), Some(close)) = (price(0), price(1), price(2), price(3))
        else {
            return self.explain_prices(row);
        };
        if high < low {
            return Err(format!("the high {high} is below the low {low}"));
        }
        if open.max(close) > high || open.min(close) < low {
            self.outside_range.add(row.line);
        }
        if self.timeline.bars.len() == MAX_BARS {
            return Err("a file may hold at most 100 million bars".into());
        }
        self.faults.extend(self.first_remark.take());
        let volume = self.volume(row)?;
        if self.has_adjustments {
            self.timeline.adjustments.push(self.adjustment(row)?);
        }
        if let Some(column) = self.layout.symbol {
            self.symbols.add(row.cell(column), row.line);
        }
        self.timeline.push(Bar { time: stamp.wall, open, high, low, close, volume }, stamp, row.line);
        Ok(())
    }

    fn volume(&self, row: &Row) -> Result<f64, String> {
        let Some(column) = self.layout.volume else { return Ok(f64::NAN) };
        let cell = row.cell(column);
        let others_have_it = || self.timeline.bars.last().is_some_and(|bar| !bar.volume.is_nan());
        match self.layout.decimal.parse(cell) {
            Some(volume) if volume < 0.0 => Err(format!("the volume {volume} is negative")),
            Some(volume) => Ok(volume),
            None if column >= row.cells().len() && others_have_it() => {
                Err("it ends before the volume".into())
            }
            None if is_missing(cell) => Ok(f64::NAN),
            None => Err(format!("the volume {} is not a number", quoted(cell))),
        }
    }

    fn adjustment(&self, row: &Row) -> Result<Adjustment, String> {
        let mut values = [f64::NAN; 3];
        let columns = self.layout.adjustments.into_iter().zip(["adjusted close", "dividend", "split"]);
        for (value, (column, name)) in values.iter_mut().zip(columns) {
            let Some(cell) = column.map(|at| row.cell(at)).filter(|cell| !is_missing(cell)) else { continue };
            let number = self.layout.decimal.parse(cell);
            *value = number.ok_or_else(|| format!("the {name} {} is not a number", quoted(cell)))?;
        }
        Ok(values.into())
    }

    #[cold]
    fn explain_prices(&mut self, row: &Row) -> Result<(), String> {
        let Layout { prices, decimal, .. } = self.layout;
        let complete = prices.iter().all(|&at| at < row.cells().len());
        if complete && prices.iter().all(|&at| is_missing(row.cell(at))) {
            self.without_prices.add(row.line);
            return Ok(());
        }
        let names = if self.layout.single_value() { ["value"; 4] } else { ["open", "high", "low", "close"] };
        let mut cells = names.into_iter().zip(prices.map(|at| row.cell(at)));
        match cells.find(|(_, cell)| decimal.parse(cell).is_none()) {
            Some((name, b"")) => Err(format!("the {name} is missing")),
            Some((name, cell)) => Err(format!("the {name} {} is not a number", quoted(cell))),
            None => Ok(()),
        }
    }

    /// Deals with a row whose time cannot be read.
    #[cold]
    fn pass_over(&mut self, row: &Row) -> Result<(), String> {
        let Layout { time, clock, prices, decimal, .. } = self.layout;
        let same =
            |above: &Row| row.width() == above.width() && row.cells().zip(above.cells()).all(|(a, b)| a == b);
        let cell = row.cell(time);
        let has_prices = prices.iter().any(|&at| decimal.parse(row.cell(at)).is_some());
        let names_columns = || {
            (0..)
                .zip(["open", "high", "low", "close"])
                .all(|(index, name)| row.cell(prices[index]).eq_ignore_ascii_case(name.as_bytes()))
        };
        if self.layout.preamble.iter().any(same) || names_columns() {
            // Joined files repeat their titles and header.
        } else if row.cell(0).starts_with(b"#") && !row.cell(0).starts_with(b"##") && !has_prices {
            self.comments.add(row.line);
        } else if self.timeline.bars.is_empty()
            && clock.is_none()
            && cell.len() <= 5
            && clock_time(cell).is_some()
        {
            self.unfinished.add(row.line);
        } else if !has_prices && !cell.first().is_some_and(u8::is_ascii_digit) {
            self.remarks.add(row.line);
            self.first_remark
                .get_or_insert_with(|| format!("row {}: {} is not a bar", row.line, row.quoted()));
        } else if is_rounded(cell) {
            return Err(format!(
                "a spreadsheet has rounded the time to {}; export the bars again",
                quoted(cell)
            ));
        } else {
            let cells: Vec<&[u8]> =
                [Some(time), clock].into_iter().flatten().map(|at| row.cell(at)).collect();
            return Err(format!("the time {} cannot be read", quoted(cells.join(&b' ').trim_ascii())));
        }
        Ok(())
    }

    pub fn finish(mut self, dialect: &Dialect) -> Result<Table> {
        if !self.faults.is_empty() {
            self.faults.truncate(MAX_FAULTS);
            return Err(unreadable("value", self.faults.join("\n  ")));
        }
        if self.timeline.bars.is_empty() {
            return Err(unreadable("empty", "the file has no bars"));
        }
        let mut warnings = std::mem::take(&mut self.layout.warnings);
        let times = self.timeline.settle(&self.layout, dialect, &mut warnings)?;
        // A chain of futures goes from one contract on to the next, and never back in time.
        let is_chain = self.timeline.is_in_order() && self.symbols.changes * 2 < self.timeline.bars.len();
        match self.symbols.first_change {
            Some(change) if !is_chain => {
                let message = format!("{change}, so the file holds several symbols");
                return Err(unreadable("value", message).hint("save each symbol to a file of its own"));
            }
            change => warnings.extend(change),
        }
        self.timeline.sort(&mut warnings)?;
        let oddities = [
            (self.comments, "skipped as a comment"),
            (self.remarks, "skipped as a footer"),
            (self.unfinished, "skipped as an unfinished day, since it has a time of day but no date"),
            (self.without_prices, "skipped for having no prices"),
            (self.outside_range, "the open or close lies outside the high and low, and was left so"),
        ];
        warnings.extend(oddities.iter().filter_map(|(rows, what)| rows.warning(what)));
        Ok(Table {
            offsets: if times == Times::Absolute { self.timeline.offsets() } else { Vec::new() },
            bars: self.timeline.bars,
            times,
            single_value: self.layout.single_value(),
            adjustments: self.timeline.adjustments,
            labels: self.layout.labels,
            warnings,
        })
    }
}
