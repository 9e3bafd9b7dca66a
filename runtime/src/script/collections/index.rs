//! The checked conversions of a Pine number to an index or a count.

/// The meaning of a negative array index: an error before v6, and a count from the end since.
#[derive(Clone, Copy, PartialEq)]
pub enum NegativeIndex {
    Fails,
    FromEnd,
}

/// The number without its fraction, unless it is na.
#[inline]
pub fn whole(number: f64) -> Option<i64> {
    number.is_finite().then_some(number as i64)
}

/// A quick conversion to an index, for fast paths. It gives `None` for na or a negative number. A huge number
/// saturates at `u32::MAX`, which is beyond the size of every collection.
#[inline]
pub fn natural(number: f64) -> Option<usize> {
    (number >= 0.0).then_some(number as u32 as usize)
}

#[inline]
pub fn to_number(count: usize) -> f64 {
    count as i64 as f64
}

/// Converts the argument `parameter` to a size, and fails if it is negative. An na size counts as 0.
pub fn count(number: f64, function: &str, parameter: &str) -> usize {
    let count = whole(number).unwrap_or(0);
    usize::try_from(count)
        .unwrap_or_else(|_| fail!("{function}: `{parameter}` cannot be negative, but is {count}"))
}

/// Converts `index` to the position of one of an array's `size` elements, or fails.
pub fn element(index: i64, size: usize, negative: NegativeIndex, function: &str) -> usize {
    let position = boundary(index, size, negative, function);
    if position == size { fail_bounds(index, size, function) } else { position }
}

/// Like [`element`], but also allows the position after the last element.
pub fn boundary(index: i64, size: usize, negative: NegativeIndex, function: &str) -> usize {
    let position = if index < 0 && negative == NegativeIndex::FromEnd { index + size as i64 } else { index };
    if (0..=size as i64).contains(&position) { position as usize } else { fail_bounds(index, size, function) }
}

#[cold]
fn fail_bounds(index: i64, size: usize, function: &str) -> ! {
    fail!("{function}: index {index} is out of bounds for an array of size {size}")
}
