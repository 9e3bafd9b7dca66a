//! The strings that recent operations gave, so that repeating one builds, hashes and compares no text.

use crate::base::cold_path;
use crate::base::value::Str;

const INDEX_BITS: u32 = 8;
/// 2^64 over the golden ratio, for Fibonacci hashing.
const MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;

/// Everything that decides an operation's result. The first word is the bits of a `Value`.
pub type Operands = [u64; 3];

/// A direct-mapped cache. It keeps no string alive, so it must be cleared whenever one is freed.
#[derive(Default)]
pub struct RecentStrings(Vec<(Operands, Str)>);

impl RecentStrings {
    #[inline]
    pub fn get(&self, operands: Operands) -> Option<Str> {
        let (known, result) = self.0.get(index(operands))?;
        (known[0] == operands[0] && known[1] == operands[1] && known[2] == operands[2]).then_some(*result)
    }

    #[inline]
    pub fn insert(&mut self, operands: Operands, result: Str) {
        if self.0.is_empty() {
            cold_path();
            // Any true entry will do as the filling, so empty entries need no mark.
            self.0.resize(1 << INDEX_BITS, (operands, result));
        }
        self.0[index(operands)] = (operands, result);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}

#[inline]
fn index([first, second, _]: Operands) -> usize {
    ((first ^ second << 20).wrapping_mul(MULTIPLIER) >> (u64::BITS - INDEX_BITS)) as usize
}
