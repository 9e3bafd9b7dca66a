//! Bars in groups of a fixed size, which the compiler can value with vector instructions.

use std::array::from_fn;
use std::ops::Range;

use crate::base::market::Bar;

pub const LANES: usize = 4;

/// Calls `visit` with each group of the bars in `range`, and with their indices. The last group is filled up with
/// bars that lie outside those indices, because a whole group is quicker than a part of one.
#[inline(always)]
pub fn for_each_group(bars: &[Bar], range: Range<usize>, mut visit: impl FnMut(&[Bar; LANES], Range<usize>)) {
    let mut start = range.start;
    while start < range.end {
        let padded;
        let group = match bars[start..].first_chunk() {
            Some(group) => group,
            None => {
                padded = last_group(&bars[start..]);
                &padded
            }
        };
        visit(group, start..range.end.min(start + LANES));
        start += LANES;
    }
}

/// Sets all but the first `count` of `values` to 0, without a branch.
#[inline(always)]
pub fn keep_first(values: [f64; LANES], count: usize) -> [f64; LANES] {
    const MASKS: [u64; 2 * LANES] = [!0, !0, !0, !0, 0, 0, 0, 0];
    let masks = &MASKS[LANES - count.min(LANES)..];
    from_fn(|lane| f64::from_bits(values[lane].to_bits() & masks[lane]))
}

#[cold]
fn last_group(bars: &[Bar]) -> [Bar; LANES] {
    from_fn(|lane| bars[lane.min(bars.len() - 1)])
}
