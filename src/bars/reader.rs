//! Turns delimited text into a `Table`.

use std::io::{BufReader, Read};

use pineforge_runtime::market::Bar;

use super::cells::{Stamp, clock_time, is_missing};
use super::layout::Layout;
use super::plain::PlainRows;
use super::rows::{Row, Rows};
use super::times::{Origin, Timeline, is_rounded};
use super::{Adjustment, Dialect, Table, Tally, Times, io_error, quoted, unreadable};
use crate::error::Result;

const SAMPLE_BYTES: u64 = 16 << 10;
const SAMPLE_ROWS: usize = 200;
const MAX_BARS: usize = 100_000_000;
const MAX_FAULTS: usize = 5;

pub fn read(input: &mut dyn Read, dialect: &Dialect) -> Result<Table> {
    let mut text =
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
    let mut start = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut start).map_err(io_error)?;
    let mut rows = Rows::new(BufReader::with_capacity(64 << 10, start.chain(text)), &start);

    let (mut sample, mut row) = (Vec::new(), Row::default());
    while sample.len() < SAMPLE_ROWS && rows.read(&mut row).map_err(io_error)? {
        sample.push(row.clone());
    }
    let mut reader = Reader::new(Layout::detect(&sample, rows.separator(), dialect)?);
    for row in &sample[reader.layout.preamble.len()..] {
        reader.push(row);
    }
    let plain = PlainRows::new(&reader.layout, rows.separator(), row.cells().len());
    while reader.faults.len() < MAX_FAULTS && rows.read(&mut row).map_err(io_error)? {
        reader.push(&row);
        if let Some(plain) = plain.as_ref().filter(|_| reader.first_remark.is_none()) {
            rows.take_lines(|text, line| reader.push_plain(plain, text, line)).map_err(io_error)?;
        }
    }
    reader.finish(dialect)
}

struct Reader {
    layout: Layout,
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
    fn new(layout: Layout) -> Self {
        Self {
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
        }
    }

    fn push(&mut self, row: &Row) {
        let outcome = match self.stamp(row) {
            Some(stamp) => self.push_bar(row, stamp),
            None => self.pass_over(row),
        };
        if let Err(fault) = outcome {
            self.faults.push(format!("row {}: {fault}", row.line));
        }
    }

    #[inline]
    fn push_plain(&mut self, plain: &PlainRows, text: &[u8], line: u32) -> Option<usize> {
        let (bar, adjustment, stamp, length) = plain.read(text, &mut self.layout.numeric_time)?;
        (self.timeline.bars.len() < MAX_BARS).then(|| {
            self.timeline.bars.push(bar);
            self.timeline.origins.push(Origin::new(line, stamp));
            if self.has_adjustments {
                self.timeline.adjustments.push(adjustment);
            }
            length
        })
    }

    fn stamp(&mut self, row: &Row) -> Option<Stamp> {
        let stamp = self.layout.numeric_time.read(row.cell(self.layout.time))?;
        let Some(column) = self.layout.clock else { return Some(stamp) };
        clock_time(row.cell(column)).map(|clock| stamp.at_clock(clock))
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
        self.timeline.bars.push(Bar { time: stamp.wall, open, high, low, close, volume });
        self.timeline.origins.push(Origin::new(row.line, stamp));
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

    fn finish(mut self, dialect: &Dialect) -> Result<Table> {
        if !self.faults.is_empty() {
            self.faults.truncate(MAX_FAULTS);
            return Err(unreadable("value", self.faults.join("\n  ")));
        }
        if self.timeline.bars.is_empty() {
            return Err(unreadable("empty", "the file has no bars"));
        }
        let mut warnings = std::mem::take(&mut self.layout.warnings);
        let times = self.timeline.settle(&self.layout, dialect, &mut warnings)?;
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
