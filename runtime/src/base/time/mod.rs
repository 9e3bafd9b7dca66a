//! Time zones and dates.

pub mod civil;
#[cfg(test)]
pub(crate) mod testing;
mod timestamp;
mod zone;

pub use timestamp::parse_timestamp;
pub use zone::Zone;
