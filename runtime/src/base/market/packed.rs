//! Bars as one byte string, which reaches a compiled script far faster than separate fields. Journals store it too.

use serde::{Deserialize, Deserializer, Serializer};

use super::Bar;

pub const BAR_BYTES: usize = 48;

#[inline]
pub(super) fn pack_bar(&Bar { time, open, high, low, close, volume }: &Bar) -> [u8; BAR_BYTES] {
    let (mut packed, bytes) = ([0; BAR_BYTES], f64::to_le_bytes);
    let numbers = [time.to_le_bytes(), bytes(open), bytes(high), bytes(low), bytes(close), bytes(volume)];
    packed.copy_from_slice(numbers.as_flattened());
    packed
}

#[inline]
pub(super) fn unpack_bar(bytes: &[u8; BAR_BYTES]) -> Bar {
    let numbers = bytes.as_chunks().0;
    let [open, high, low, close, volume] = [1, 2, 3, 4, 5].map(|index| f64::from_le_bytes(numbers[index]));
    Bar { time: i64::from_le_bytes(numbers[0]), open, high, low, close, volume }
}

pub fn pack_bars(bars: &[Bar]) -> Vec<u8> {
    bars.iter().map(pack_bar).collect::<Vec<_>>().into_flattened()
}

pub fn unpack_bars(bytes: &[u8]) -> Vec<Bar> {
    bytes.as_chunks().0.iter().map(unpack_bar).collect()
}

pub fn serialize<S: Serializer>(bars: &[Bar], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(&pack_bars(bars))
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Bar>, D::Error> {
    <&[u8]>::deserialize(deserializer).map(unpack_bars)
}
