//! Serialises bars as one byte string, which reaches a compiled script far faster than separate fields.

use serde::{Deserialize, Deserializer, Serializer};

use super::Bar;

pub fn serialize<S: Serializer>(bars: &[Bar], serializer: S) -> Result<S::Ok, S::Error> {
    let mut packed = Vec::with_capacity(bars.len());
    for &Bar { time, open, high, low, close, volume } in bars {
        let bytes = f64::to_le_bytes;
        packed.push([time.to_le_bytes(), bytes(open), bytes(high), bytes(low), bytes(close), bytes(volume)]);
    }
    serializer.serialize_bytes(packed.as_flattened().as_flattened())
}

pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Bar>, D::Error> {
    let unpack = |&[time, prices @ ..]: &[[u8; 8]; 6]| {
        let [open, high, low, close, volume] = prices.map(f64::from_le_bytes);
        Bar { time: i64::from_le_bytes(time), open, high, low, close, volume }
    };
    Ok(<&[u8]>::deserialize(deserializer)?.as_chunks().0.as_chunks().0.iter().map(unpack).collect())
}
