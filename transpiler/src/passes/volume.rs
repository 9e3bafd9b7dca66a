//! Finds whether a script reads the volume, which many bar files lack.

use crate::ir::{NodeKind, PriceColumn, TypedExpr, TypedProgram};

/// The built-ins that read the volume without taking it as an argument.
const VOLUME_READERS: [&str; 10] = [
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

pub fn reads_volume(program: &TypedProgram) -> bool {
    let reads = |expr: &TypedExpr| match &expr.kind {
        NodeKind::Price { column, .. } => *column == PriceColumn::Named("volume"),
        NodeKind::Builtin { builtin, .. } => VOLUME_READERS.contains(&builtin.name),
        _ => false,
    };
    let mut found = false;
    program.bodies().for_each(|body| body.walk(&mut |expr| found |= reads(expr)));
    found
}
