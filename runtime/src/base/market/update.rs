//! The news that extends a market during a live run.
//!
//! Journals store updates as [`Update::pack`] writes them, so that layout must not change.

use super::Bar;
use super::packed::{BAR_BYTES, pack_bar, unpack_bar};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// The time now, in Unix milliseconds.
    Clock(i64),
    /// Whether the chart's bars come from a stream from now on, and so are seen while they form.
    Streams(bool),
    /// A bar that is later than every closed bar of its feed. A forming bar holds all that has traded so far.
    Bar { feed: FeedId, bar: Bar, is_closed: bool },
    /// A point that is later than every other of its series.
    Point { series: SeriesId, time: i64, value: f64 },
    /// In a portfolio, the position of a leg that has a bar for the next instant. The updates that follow are its own.
    Leg(u16),
    /// The oldest held bar of each leg that was named since the last instant now runs. They close at this time.
    Instant(i64),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FeedId {
    /// The chart's bars, or the finer ones that it is aggregated from. Only these run the script.
    Main,
    /// A position in `Market::feeds`.
    Other(u16),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SeriesId {
    /// A position in `Market::series`.
    Requested(u16),
    /// A position in `Market::columns`. The point comes just before the closed bar of the main feed that it belongs to.
    Column(u16),
    Fx,
    Dividends,
    Benchmark,
    Funding,
}

impl Update {
    /// Appends a byte for the kind, two for a position, and then numbers of eight bytes, all little-endian.
    pub fn pack(&self, bytes: &mut Vec<u8>) {
        let mut put = |kind: u8, position: u16, numbers: &[u8]| {
            bytes.push(kind);
            bytes.extend_from_slice(&position.to_le_bytes());
            bytes.extend_from_slice(numbers);
        };
        match *self {
            Self::Clock(now) => put(0, 0, &now.to_le_bytes()),
            Self::Streams(streams) => put(1, streams.into(), &[]),
            Self::Leg(position) => put(12, position, &[]),
            Self::Instant(time) => put(13, 0, &time.to_le_bytes()),
            Self::Bar { feed: FeedId::Main, bar, is_closed } => {
                put(2 + u8::from(is_closed), 0, &pack_bar(&bar))
            }
            Self::Bar { feed: FeedId::Other(position), bar, is_closed } => {
                put(4 + u8::from(is_closed), position, &pack_bar(&bar))
            }
            Self::Point { series, time, value } => {
                let (kind, position) = match series {
                    SeriesId::Requested(position) => (6, position),
                    SeriesId::Column(position) => (7, position),
                    SeriesId::Fx => (8, 0),
                    SeriesId::Dividends => (9, 0),
                    SeriesId::Benchmark => (10, 0),
                    SeriesId::Funding => (11, 0),
                };
                put(kind, position, [time.to_le_bytes(), value.to_le_bytes()].as_flattened())
            }
        }
    }

    /// Takes the first update from `bytes`. Returns `None`, and takes nothing, if they do not start with one.
    pub fn unpack(bytes: &mut &[u8]) -> Option<Self> {
        let (&[kind, low, high], numbers) = bytes.split_first_chunk()?;
        let position = u16::from_le_bytes([low, high]);
        let number = |index: usize| numbers.as_chunks::<8>().0.get(index).copied();
        let point = |series| {
            let (time, value) = (i64::from_le_bytes(number(0)?), f64::from_le_bytes(number(1)?));
            Some((Self::Point { series, time, value }, 16))
        };
        let (update, length) = match kind {
            0 => (Self::Clock(i64::from_le_bytes(number(0)?)), 8),
            1 => (Self::Streams(position != 0), 0),
            2..=5 => {
                let feed = if kind < 4 { FeedId::Main } else { FeedId::Other(position) };
                (
                    Self::Bar { feed, bar: unpack_bar(numbers.first_chunk()?), is_closed: kind % 2 == 1 },
                    BAR_BYTES,
                )
            }
            6 => point(SeriesId::Requested(position))?,
            7 => point(SeriesId::Column(position))?,
            8 => point(SeriesId::Fx)?,
            9 => point(SeriesId::Dividends)?,
            10 => point(SeriesId::Benchmark)?,
            11 => point(SeriesId::Funding)?,
            12 => (Self::Leg(position), 0),
            13 => (Self::Instant(i64::from_le_bytes(number(0)?)), 8),
            _ => return None,
        };
        *bytes = &numbers[length..];
        Some(update)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_reads_back_and_a_cut_one_does_not() {
        let bar = Bar { time: -5, open: 1.0, high: 4.0, low: 0.5, close: 2.0, volume: 7.0 };
        let series = [
            SeriesId::Requested(300),
            SeriesId::Column(2),
            SeriesId::Fx,
            SeriesId::Dividends,
            SeriesId::Benchmark,
            SeriesId::Funding,
        ];
        let mut updates = vec![Update::Clock(9), Update::Streams(true), Update::Streams(false)];
        updates.extend([Update::Leg(300), Update::Instant(-7)]);
        for feed in [FeedId::Main, FeedId::Other(0), FeedId::Other(257)] {
            updates.extend([false, true].map(|is_closed| Update::Bar { feed, bar, is_closed }));
        }
        updates.extend(series.map(|series| Update::Point { series, time: 3, value: 0.25 }));
        for update in updates {
            let mut bytes = Vec::new();
            update.pack(&mut bytes);
            let mut rest = &bytes[..];
            assert_eq!((Update::unpack(&mut rest), rest.len()), (Some(update), 0));
            assert_eq!(Update::unpack(&mut &bytes[..bytes.len() - 1]), None);
        }
    }
}
