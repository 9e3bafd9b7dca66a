//! Whether a script reads the volume, which many files lack.

use crate::ir::{Column, Expr, Kind, Program};

/// The built-ins that read it without naming it.
const READERS: [&str; 10] = [
    "ta.accdist",
    "ta.iii",
    "ta.mfi",
    "ta.nvi",
    "ta.obv",
    "ta.pvi",
    "ta.pvt",
    "ta.vwap",
    "ta.vwma",
    "ta.wvad",
];

pub fn reads_volume(program: &Program) -> bool {
    let reads = |expr: &Expr| match &expr.kind {
        Kind::Price { column, .. } => *column == Column::Named("volume"),
        Kind::Builtin { row, .. } => READERS.contains(&row.name),
        _ => false,
    };
    let mut found = false;
    program.bodies().for_each(|body| body.walk(&mut |expr| found |= reads(expr)));
    found
}
