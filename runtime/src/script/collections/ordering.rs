//! The order that sorts and binary searches share.

use std::cmp::Ordering;

use crate::base::heap::Heap;
use crate::base::value::{Value, ValueKind};
use crate::script::collections::index;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SortOrder {
    Ascending,
    Descending,
}

impl SortOrder {
    /// Pine's `order.ascending` is true, and `order.descending` false.
    #[inline]
    pub fn ascending_if(is_ascending: bool) -> Self {
        if is_ascending { Self::Ascending } else { Self::Descending }
    }
}

/// Compares numbers exactly, without Pine's tolerance, and puts na last.
#[inline]
pub fn compare_numbers(a: &Value, b: &Value) -> Ordering {
    let (a, b) = (f64::from(*a), f64::from(*b));
    a.partial_cmp(&b).unwrap_or_else(|| a.is_nan().cmp(&b.is_nan()))
}

impl Heap {
    /// Compares two numbers, or two strings by their UTF-16 units. An na string is empty, so it comes first.
    pub(super) fn compare(&self, a: Value, b: Value) -> Ordering {
        if a.kind() == ValueKind::Str || b.kind() == ValueKind::Str {
            let units = |value: Value| {
                if value.kind() == ValueKind::Str { self.text(value.into()) } else { "" }.encode_utf16()
            };
            units(a).cmp(units(b))
        } else {
            compare_numbers(&a, &b)
        }
    }

    /// The value by which `item` is sorted: its field at position `field` or, if `field` is na, the item
    /// itself.
    pub(super) fn sort_key(&self, item: Value, field: f64, function: &str) -> Value {
        if field.is_nan() || field < 0.0 {
            return item;
        }
        match self.fields(item.into()).get(index::position(field)) {
            Some(&key) => key,
            None => fail!("{function}: cannot order by the field of an object that is na"),
        }
    }

    /// The positions of `keys` in sorted order. Descending is the exact reverse of ascending.
    pub(super) fn sorted_positions(&self, keys: &[Value], order: SortOrder) -> Vec<usize> {
        let mut positions: Vec<usize> = (0..keys.len()).collect();
        positions.sort_unstable_by(|&a, &b| self.compare(keys[a], keys[b]).then(a.cmp(&b)));
        if order == SortOrder::Descending {
            positions.reverse();
        }
        positions
    }
}
