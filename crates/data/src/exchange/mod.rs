//! Downloads bars and lists symbols from the exchanges' public services.
//!
//! `venues` knows each service's requests and replies, `client` copes with the network, `download`
//! turns pages into a range of bars, and `store` keeps them in a file or in the cache.

mod client;
mod download;
mod listing;
mod store;
mod symbols;
mod venues;

use pineforge_base::error::Error;

pub use listing::{Category, Listing, Venue};
pub use store::{FetchRequest, cached, fetch, interval_name};
pub use symbols::{SymbolQuery, symbols};

fn failed(message: impl Into<String>) -> Error {
    Error::input("exchange_failed", message)
}

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
