//! A stable sort that is compiled only once.
//!
//! The standard sort is compiled anew for each type and comparison, and each copy of it lengthens the
//! first build. This one is a few times slower, so a sort that runs on every bar should use the standard one.

use std::cmp::Ordering;

pub trait CompactSort<T> {
    fn compact_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    fn compact_sort_by_key<K: Ord>(&mut self, key: impl Fn(&T) -> K) {
        self.compact_sort_by(|a, b| key(a).cmp(&key(b)));
    }
}

impl<T> CompactSort<T> for [T] {
    fn compact_sort_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let order = sorted_positions(self.len(), &|a, b| compare(&self[a], &self[b]));
        rearrange(order, &mut |a, b| self.swap(a, b));
    }
}

/// Returns the position of the item that belongs in each place, or nothing if each is in its place.
#[inline(never)]
fn sorted_positions(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|at| compare(at - 1, at).is_le()) {
        return Vec::new();
    }
    let mut order: Vec<_> = (0..count).collect();
    order.sort_by(|&a, &b| compare(a, b));
    order
}

/// Follows each cycle of `order`, and marks a place as filled by pointing it at itself.
#[inline(never)]
fn rearrange(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        while order[place] != start {
            let source = std::mem::replace(&mut order[place], place);
            swap(place, source);
            place = source;
        }
        order[place] = place;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_stable_sort() {
        let mut random = fastrand::Rng::with_seed(3);
        for count in 0..300 {
            let mut items: Vec<_> = (0..count).map(|position| (random.u8(..20), position)).collect();
            let mut expected = items.clone();
            expected.sort_by_key(|&(key, _)| key);
            items.compact_sort_by_key(|&(key, _)| key);
            assert_eq!(items, expected);
        }
    }
}
