//! Checks the rows of any format, and collects them into a `BarTable`.

use pineforge_base::error::Result;
use pineforge_runtime::market::Bar;

use super::appended::RowFormat;
use super::cells::{DateOrder, ParsedTime, is_missing, parse_time_of_day};
use super::layout::ColumnLayout;
use super::rows::CellRow;
use super::times::{BarTimeline, is_rounded};
use super::{Adjustment, BarTable, Dialect, RowTally, TimeBasis, quoted, unreadable};

/// The number of leading rows from which the column layout is detected.
pub const SAMPLE_ROWS: usize = 200;
const MAX_BARS: usize = 100_000_000;
const MAX_ERRORS: usize = 5;

/// A valid row that a format has parsed on its own fast path.
pub struct ValidRow {
    stamp: ParsedTime,
    bar: Bar,
    adjustment: Adjustment,
}

impl ValidRow {
    /// Takes the numbers in the order of [`ColumnLayout::number_columns`]. Returns `None` if the open or close is
    /// outside the bar's range or the volume is negative, so that the general path can report it.
    #[inline]
    pub fn new(
        stamp: ParsedTime,
        [open, high, low, close, volume, adjustment @ ..]: [f64; 8],
    ) -> Option<Self> {
        let is_valid =
            (low..=high).contains(&open) && (low..=high).contains(&close) && !volume.is_sign_negative();
        let bar = Bar { time: stamp.wall, open, high, low, close, volume };
        is_valid.then_some(Self { stamp, bar, adjustment: adjustment.into() })
    }
}

/// Tracks the changes in a file's symbol column.
#[derive(Default)]
pub struct SymbolTracker {
    pub current: Option<Vec<u8>>,
    first_change: Option<String>,
    changes: usize,
}

impl SymbolTracker {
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

pub struct BarReader {
    pub layout: ColumnLayout,
    pub symbols: SymbolTracker,
    /// The line on which the titles and the header end.
    preamble_end: Option<u32>,
    has_adjustments: bool,
    /// Whether the bar before the first had a volume, if the rows go on from others.
    pub had_volume: bool,
    timeline: BarTimeline,
    errors: Vec<String>,
    /// Rows of text that are not bars. They are a footer if no bar follows them, and an error otherwise.
    footer_rows: RowTally,
    first_footer_error: Option<String>,
    comments: RowTally,
    /// Leading rows with a time of day but no date, as Nasdaq writes for the current day.
    unfinished: RowTally,
    without_prices: RowTally,
    outside_range: RowTally,
}

impl BarReader {
    /// Detects the layout from `sample`, the file's first rows. The caller must still push those rows.
    pub fn new(sample: &[CellRow], separator: u8, dialect: &Dialect) -> Result<Self> {
        ColumnLayout::detect(sample, separator, dialect).map(Self::after_preamble)
    }

    /// Makes a reader that skips the lines of the layout's titles and header.
    pub fn after_preamble(layout: ColumnLayout) -> Self {
        Self { preamble_end: layout.preamble.last().map(|row| row.line), ..Self::with_layout(layout) }
    }

    pub fn with_layout(layout: ColumnLayout) -> Self {
        let mut timeline = BarTimeline::default();
        timeline.extra_columns.resize(layout.extra_columns.len(), Vec::new());
        Self {
            symbols: SymbolTracker::default(),
            preamble_end: None,
            has_adjustments: layout.has_adjustments(),
            had_volume: false,
            layout,
            timeline,
            errors: Vec::new(),
            footer_rows: RowTally::default(),
            first_footer_error: None,
            comments: RowTally::default(),
            unfinished: RowTally::default(),
            without_prices: RowTally::default(),
            outside_range: RowTally::default(),
        }
    }

    pub fn bar_count(&self) -> usize {
        self.timeline.bars.len()
    }

    pub fn has_errors(&self) -> bool {
        !self.errors.is_empty()
    }

    /// The line of each bar so far, and its time as written.
    pub fn lines_and_times(&self) -> impl DoubleEndedIterator<Item = (u32, i64)> {
        self.timeline.origins.iter().zip(&self.timeline.bars).map(|(origin, bar)| (origin.line, bar.time))
    }

    /// The order of day and month, if a date so far allows only one.
    pub fn proven_date_order(&self) -> Option<DateOrder> {
        self.timeline.date_order_proof().map(|(order, _)| order)
    }

    /// Whether the row is one of the titles or the header.
    pub fn is_preamble(&self, row: &CellRow) -> bool {
        Some(row.line) <= self.preamble_end
    }

    /// Takes the error of the row that was pushed last.
    pub fn take_error(&mut self) -> Option<String> {
        self.errors.pop()
    }

    /// Takes the error of a row of text that is no bar.
    pub fn take_footer_error(&mut self) -> Option<String> {
        self.footer_rows = RowTally::default();
        self.first_footer_error.take()
    }

    /// Makes room for `rows` bars, if there is enough memory.
    pub fn reserve(&mut self, rows: usize) {
        self.timeline.bars.try_reserve(rows.min(MAX_BARS)).ok();
    }

    /// Makes room for the next bar. The room grows by an eighth, since doubling it for each of many symbols would
    /// leave up to half of the memory unused.
    #[inline]
    pub fn reserve_sparingly(&mut self) {
        let BarTimeline { bars, origins, adjustments, .. } = &mut self.timeline;
        if bars.len() == bars.capacity() {
            let more = bars.len() / 8 + 16;
            bars.reserve_exact(more);
            origins.reserve_exact(more);
            adjustments.reserve_exact(if self.has_adjustments { more } else { 0 });
        }
    }

    /// Returns false once there are enough errors to report.
    pub fn wants_more(&self) -> bool {
        self.errors.len() < MAX_ERRORS
    }

    pub fn push(&mut self, row: &CellRow) {
        if self.is_preamble(row) || row.width() == 0 {
            return;
        }
        let outcome = match self.parse_time(row) {
            Some(stamp) => self.push_bar(row, stamp),
            None => self.handle_unreadable_time(row),
        };
        if let Err(error) = outcome {
            self.errors.push(format!("row {}: {error}", row.line));
        }
    }

    /// Adds a row from a fast path. Returns false if the row must go through `push` instead.
    #[inline]
    pub fn push_valid(&mut self, ValidRow { stamp, bar, adjustment }: ValidRow, line: u32) -> bool {
        // Only `push` reads extra columns.
        let is_taken = self.first_footer_error.is_none()
            && self.timeline.bars.len() < MAX_BARS
            && self.layout.extra_columns.is_empty();
        if is_taken {
            self.timeline.push(bar, stamp, line);
            if self.has_adjustments {
                self.timeline.adjustments.push(adjustment);
            }
        }
        is_taken
    }

    pub fn parse_time(&mut self, row: &CellRow) -> Option<ParsedTime> {
        let stamp = self.layout.numeric_time.read(row.cell(self.layout.time))?;
        let Some(column) = self.layout.clock else { return Some(stamp) };
        self.layout.time_of_day(row.cell(column)).map(|clock| stamp.with_time_of_day(clock))
    }

    fn push_bar(&mut self, row: &CellRow, stamp: ParsedTime) -> Result<(), String> {
        let layout = &self.layout;
        if let Some(count) =
            layout.header_width.filter(|&count| row.cells().len() > count && row.width() > count)
        {
            return Err(format!("it has {} cells, but the header names {count} columns", row.width()));
        }
        let price = |index: usize| layout.decimal.parse(row.cell(layout.prices[index]));
        let (Some(open), Some(high), Some(low), Some(close)) = (price(0), price(1), price(2), price(3))
        else {
            return self.handle_unreadable_prices(row);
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
        self.errors.extend(self.first_footer_error.take());
        let volume = self.volume(row)?;
        if self.has_adjustments {
            self.timeline.adjustments.push(self.adjustment(row)?);
        }
        for (column, values) in self.layout.extra_columns.iter().zip(&mut self.timeline.extra_columns) {
            values.push(column.read(row, self.layout.decimal)?);
        }
        if let Some(column) = self.layout.symbol {
            self.symbols.add(row.cell(column), row.line);
        }
        self.timeline.push(Bar { time: stamp.wall, open, high, low, close, volume }, stamp, row.line);
        Ok(())
    }

    fn volume(&self, row: &CellRow) -> Result<f64, String> {
        let Some(column) = self.layout.volume else { return Ok(f64::NAN) };
        let cell = row.cell(column);
        let others_have_it = || self.timeline.bars.last().map_or(self.had_volume, |bar| !bar.volume.is_nan());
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

    fn adjustment(&self, row: &CellRow) -> Result<Adjustment, String> {
        let mut values = [f64::NAN; 3];
        let columns = self.layout.adjustments.into_iter().zip(["adjusted close", "dividend", "split"]);
        for (value, (column, name)) in values.iter_mut().zip(columns) {
            let Some(cell) = column.map(|at| row.cell(at)).filter(|cell| !is_missing(cell)) else { continue };
            let number = self.layout.decimal.parse(cell);
            *value = number.ok_or_else(|| format!("the {name} {} is not a number", quoted(cell)))?;
        }
        Ok(values.into())
    }

    /// Skips a row that has no prices at all, or returns the error for its first unreadable price.
    #[cold]
    fn handle_unreadable_prices(&mut self, row: &CellRow) -> Result<(), String> {
        let ColumnLayout { prices, decimal, .. } = self.layout;
        let complete = prices.iter().all(|&at| at < row.cells().len());
        if complete && prices.iter().all(|&at| is_missing(row.cell(at))) {
            self.without_prices.add(row.line);
            return Ok(());
        }
        let names =
            if self.layout.has_single_value() { ["value"; 4] } else { ["open", "high", "low", "close"] };
        let mut cells = names.into_iter().zip(prices.map(|at| row.cell(at)));
        match cells.find(|(_, cell)| decimal.parse(cell).is_none()) {
            Some((name, b"")) => Err(format!("the {name} is missing")),
            Some((name, cell)) => Err(format!("the {name} {} is not a number", quoted(cell))),
            None => Ok(()),
        }
    }

    /// Skips a row whose time cannot be read, or returns the error if it seems to be meant as a bar.
    #[cold]
    fn handle_unreadable_time(&mut self, row: &CellRow) -> Result<(), String> {
        let ColumnLayout { time, clock, prices, decimal, .. } = self.layout;
        let same = |above: &CellRow| {
            row.width() == above.width() && row.cells().zip(above.cells()).all(|(a, b)| a == b)
        };
        let cell = row.cell(time);
        let has_prices = prices.iter().any(|&at| decimal.parse(row.cell(at)).is_some());
        let names_columns = || {
            (0..)
                .zip(["open", "high", "low", "close"])
                .all(|(index, name)| row.cell(prices[index]).eq_ignore_ascii_case(name.as_bytes()))
        };
        if self.layout.preamble.iter().any(same) {
            // Joined files repeat their titles and header.
        } else if names_columns() {
            return self.layout.check_repeated_header(row);
        } else if row.cell(0).starts_with(b"#") && !row.cell(0).starts_with(b"##") && !has_prices {
            self.comments.add(row.line);
        } else if self.timeline.bars.is_empty()
            && clock.is_none()
            && cell.len() <= 5
            && parse_time_of_day(cell).is_some()
        {
            self.unfinished.add(row.line);
        } else if !has_prices && !cell.first().is_some_and(u8::is_ascii_digit) {
            self.footer_rows.add(row.line);
            self.first_footer_error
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

    pub fn finish(mut self, dialect: &Dialect) -> Result<BarTable> {
        if !self.errors.is_empty() {
            self.errors.truncate(MAX_ERRORS);
            return Err(unreadable("value", self.errors.join("\n  ")));
        }
        if self.timeline.bars.is_empty() {
            return Err(unreadable("empty", "the file has no bars"));
        }
        let mut warnings = std::mem::take(&mut self.layout.warnings);
        let times = self.timeline.convert_to_utc(&self.layout, dialect, &mut warnings)?;
        // A chain of futures goes from one contract on to the next, and never back in time.
        let is_chain = self.timeline.is_in_order() && self.symbols.changes * 2 < self.timeline.bars.len();
        match self.symbols.first_change.take() {
            Some(change) if !is_chain => {
                let message = format!("{change}, so the file holds several symbols");
                return Err(unreadable("value", message).hint("save each symbol to a file of its own"));
            }
            change => warnings.extend(change),
        }
        self.timeline.sort(&mut warnings)?;
        Ok(self.into_table(times, warnings))
    }

    /// Returns the bars in the order of their rows, with any repeats. Only a whole file may be reversed.
    pub fn finish_unsorted(mut self, dialect: &Dialect, is_whole: bool) -> Result<BarTable> {
        self.timeline.is_part = !is_whole;
        let times = self.timeline.convert_to_utc(&self.layout, dialect, &mut Vec::new())?;
        let warnings = self.symbols.first_change.take().into_iter().collect();
        Ok(self.into_table(times, warnings))
    }

    fn into_table(self, times: TimeBasis, mut warnings: Vec<String>) -> BarTable {
        let format = RowFormat {
            date_order: self.timeline.date_order,
            is_newest_first: self.timeline.is_newest_first,
            has_footer: self.footer_rows.count > 0,
            has_volume: self.timeline.bars.last().is_some_and(|bar| !bar.volume.is_nan()),
            symbol: self.symbols.current,
            ..RowFormat::default()
        };
        let tallies = [
            (self.comments, "skipped as a comment"),
            (self.footer_rows, "skipped as a footer"),
            (self.unfinished, "skipped as an unfinished day, since it has a time of day but no date"),
            (self.without_prices, "skipped for having no prices"),
            (self.outside_range, "the open or close lies outside the high and low, and was left so"),
        ];
        warnings.extend(tallies.iter().filter_map(|(rows, problem)| rows.warning(problem)));
        BarTable {
            offsets: if times == TimeBasis::Absolute { self.timeline.offsets() } else { Vec::new() },
            bars: self.timeline.bars,
            times,
            single_value: self.layout.has_single_value(),
            adjustments: self.timeline.adjustments,
            extra_columns: self.timeline.extra_columns,
            labels: self.layout.labels,
            warnings,
            format,
            ..BarTable::default()
        }
    }
}
