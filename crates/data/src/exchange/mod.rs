//! Downloads bars and lists symbols from the exchanges' public services.
//!
//! `listing` names a market on an exchange, and `venues` holds each exchange's requests and replies. `client` paces
//! and retries requests, `download` turns pages into a range of bars, `store` keeps the bars in a file or in the
//! cache, and `symbols` searches an exchange's list of symbols. `funding` downloads and stores a perpetual's funding
//! rates.

pub mod client;
pub mod download;
mod funding;
mod listing;
mod store;
mod symbols;
pub mod venues;

use pineforge_base::error::Error;

pub use client::https_agent;
pub use download::close_time;
pub use funding::fetch_funding_cached;
pub use listing::{Addresses, Category, Listing, Venue};
pub use store::{FetchRequest, fetch, fetch_cached, interval_name};
pub use symbols::{SymbolQuery, symbols};

fn exchange_error(message: impl Into<String>) -> Error {
    Error::input("exchange_failed", message)
}

pub fn now_millis() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}
