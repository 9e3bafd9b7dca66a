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

/// The number without its fraction, for fast paths. An na or negative number gives a position beyond every
/// collection, so the bounds check is the only check. Adding a size to that position cannot overflow.
#[inline]
pub fn position(number: f64) -> usize {
    /// Adding 2^52 to a whole number leaves that number in the low bits, which is far cheaper than `as`. Any
    /// other sum differs from 2^52 in its sign or exponent.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    usize::try_from((number.trunc() + SHIFT).to_bits() ^ SHIFT.to_bits()).unwrap_or(usize::MAX / 2)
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_position_is_the_whole_number_or_beyond_every_collection() {
        const LIMIT: usize = 1 << 30;
        let mut random = fastrand::Rng::with_seed(1);
        let edges = [0.0, 0.5, 1.0, 0.29 * 100.0, 2_f64.powi(52), 2_f64.powi(53), f64::INFINITY, f64::NAN];
        let others = (0..20_000).map(|turn| match turn % 2 {
            0 => f64::from_bits(random.u64(..)),
            _ => random.f64() * 2_f64.powi(random.i32(-3..56)),
        });
        for number in edges.into_iter().chain(others).flat_map(|number| [number, -number]) {
            let expected = whole(number).and_then(|whole| usize::try_from(whole).ok()).unwrap_or(LIMIT);
            assert_eq!(position(number).min(LIMIT), expected.min(LIMIT), "{number}");
            assert!(position(number).checked_add(LIMIT).is_some());
        }
    }
}
