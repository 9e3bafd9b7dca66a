//! The highest and lowest prices of a stretch of bars.

use super::units::{PriceSpan, higher};
use crate::base::market::Bar;

/// The bars that each pass of a loop takes, and that each entry of a table covers.
const GROUP: usize = 4;

/// A high and a negated low. Unless the low is negated, the compiler widens the two with a slow comparison and blend.
pub type Extremes = [f64; 2];

/// Returns the extremes of each whole group of `bars`.
pub fn table(bars: &[Bar]) -> impl Iterator<Item = Extremes> {
    bars.as_chunks().0.iter().map(extremes_of)
}

/// Returns the range of `bars`, unless they are too few for a group. `first` is their place among those of `table`.
#[inline(always)]
pub fn range_of(bars: &[Bar], first: usize, table: Option<&[Extremes]>) -> Option<PriceSpan> {
    // The groups at the ends overlap the others, which spares a loop over the remainder.
    let last = extremes_of(bars.last_chunk()?);
    let [high, negated_low] = match table {
        Some(table) => {
            let ends = widen(extremes_of(bars.first_chunk()?), last);
            table[first.div_ceil(GROUP)..(first + bars.len()) / GROUP].iter().copied().fold(ends, widen)
        }
        None => self::table(bars).fold(last, widen),
    };
    Some(PriceSpan::new(-negated_low, high))
}

#[inline(always)]
fn extremes_of(group: &[Bar; GROUP]) -> Extremes {
    let extremes = |bar: &Bar| [bar.high, -bar.low];
    group[1..].iter().map(extremes).fold(extremes(&group[0]), widen)
}

#[inline(always)]
fn widen(a: Extremes, b: Extremes) -> Extremes {
    [higher(a[0], b[0]), higher(a[1], b[1])]
}
