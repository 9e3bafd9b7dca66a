//! Writes rows as lines of CSV and reads them back. Numbers survive the round trip exactly.

use std::io::BufRead;
use std::path::Path;
use std::time::Duration;

use pineforge_base::error::{Error, Result};
use pineforge_base::format::{escape_formula, plain};
use pineforge_base::task::Task;

use super::{Manifest, refused};
use crate::sweep::figures::as_integer;
use crate::sweep::space::AxisKind;
use crate::sweep::{Combination, Metric, MetricValues, ParameterAxis, Plan, SweepResult};

pub fn header(plan: &Plan) -> Vec<u8> {
    let title = |metric: Metric| metric.name().trim_start_matches("summary.");
    let charts = ["bars", "timeframe"].into_iter().filter(|_| plan.charts.len() > 1);
    let before: Vec<_> = ["combination"].into_iter().chain(charts).collect();
    let after: Vec<_> = plan.metrics().map(title).chain(["error"]).collect();
    let settings = plan.space.axes.iter().filter(|axis| axis.slot.is_none()).map(|axis| axis.name.as_str());
    let taken: Vec<_> = before.iter().chain(&after).copied().chain(settings).collect();
    let name = |axis: &ParameterAxis| match axis.slot {
        Some(_) if taken.contains(&axis.name.as_str()) => format!("input.{}", axis.name),
        _ => axis.name.clone(),
    };
    let names: Vec<_> = plan.space.axes.iter().map(name).collect();

    let mut line = Vec::new();
    for title in before.into_iter().chain(names.iter().map(String::as_str)).chain(after) {
        push_text(&mut line, title);
        line.push(b',');
    }
    line.pop();
    line.push(b'\n');
    line
}

/// Appends the row's line to `out`. `metrics` are the plan's, which are too slow to list again for each row.
pub fn push_row(out: &mut Vec<u8>, plan: &Plan, metrics: &[Metric], row: &SweepResult) {
    push_combination(out, plan, &row.combination);
    match &row.figures {
        Ok(figures) => {
            for &metric in metrics {
                if let Some(number) = figures.get(metric) {
                    push_number(out, number);
                }
                out.push(b',');
            }
        }
        Err(message) => {
            out.extend(metrics.iter().map(|_| b','));
            push_text(out, if message.is_empty() { "the run failed" } else { message });
        }
    }
    out.push(b'\n');
}

fn push_combination(out: &mut Vec<u8>, plan: &Plan, combination: &Combination) {
    push_number(out, (combination.index + 1) as f64);
    if plan.charts.len() > 1 {
        let chart = &plan.charts[combination.chart];
        for text in [&chart.bars, chart.timeframe.as_deref().unwrap_or_default()] {
            out.push(b',');
            push_text(out, text);
        }
    }
    for (axis, &position) in plan.space.axes.iter().zip(&combination.point) {
        out.push(b',');
        match (axis.kind, axis.values.text(position)) {
            (AxisKind::Text, text) => push_text(out, &text),
            (AxisKind::Number | AxisKind::Bool, text) => out.extend_from_slice(text.as_bytes()),
        }
    }
    out.push(b',');
}

fn push_number(out: &mut Vec<u8>, number: f64) {
    match as_integer(number) {
        Some(whole) => out.extend_from_slice(itoa::Buffer::new().format(whole).as_bytes()),
        None => out.extend_from_slice(zmij::Buffer::new().format_finite(number).as_bytes()),
    }
}

fn push_text(out: &mut Vec<u8>, text: &str) {
    let text = plain(text);
    match escape_formula(&text) {
        text if text.contains([',', ';', '"']) => {
            out.extend(format!("\"{}\"", text.replace('"', "\"\"")).bytes())
        }
        text => out.extend(text.bytes()),
    }
}

/// Calls `on_row` with each complete row, after checking that it is the next combination of the plan. Returns the
/// length in bytes of the header and those rows.
pub fn read(
    path: &Path,
    mut file: impl BufRead,
    manifest: &Manifest,
    on_row: &mut dyn FnMut(SweepResult) -> Result<()>,
) -> Result<u64> {
    let (plan, task) = (&manifest.plan, Task::default());
    let mut expected = plan.combinations(manifest.shard.range(plan.size()), &task)?;
    let (mut line, mut number, mut length) = (Vec::new(), 0, 0);
    loop {
        line.clear();
        number += 1;
        file.read_until(b'\n', &mut line).map_err(|error| Error::unreadable(path, error))?;
        let Some(cells) = line.strip_suffix(b"\n") else { return Ok(length) };
        let changed = || {
            refused(format!("line {number} of {} is not as the sweep wrote it", path.display()))
                .hint("a file that was edited, sorted or saved by a spreadsheet cannot be resumed or merged")
        };
        if number > 1 {
            on_row(
                expected.next().and_then(|expected| parse_row(cells, plan, expected)).ok_or_else(changed)?,
            )?;
        } else if line != header(plan) {
            return Err(changed());
        }
        length += line.len() as u64;
    }
}

fn parse_row(line: &[u8], plan: &Plan, combination: Combination) -> Option<SweepResult> {
    let mut start = Vec::new();
    push_combination(&mut start, plan, &combination);
    let mut cells = line.strip_prefix(&start[..])?.splitn(plan.metrics().count() + 1, |&byte| byte == b',');
    let figure =
        |cell: &[u8]| if cell.is_empty() { Some(None) } else { fast_float2::parse(cell).ok().map(Some) };
    let mut figures = MetricValues::default();
    for metric in plan.metrics() {
        figures.set(metric, figure(cells.next()?)?);
    }
    let figures = match str::from_utf8(cells.next()?).ok()? {
        "" => Ok(figures),
        error => Err(match error.strip_prefix('"') {
            Some(quoted) => quoted.strip_suffix('"')?.replace("\"\"", "\""),
            None => error.into(),
        }),
    };
    Some(SweepResult { combination, figures, elapsed: Duration::ZERO })
}
