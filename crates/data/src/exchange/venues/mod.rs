//! What each exchange's service is asked, and how it answers.

mod binance;
mod bybit;
mod coinbase;
mod okx;

use std::ops::Range;
use std::time::Duration;

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::{Bar, Timeframe};
use serde_json::Value;

use super::client::Client;
use super::symbols::Symbol;
use super::{Category, Venue, failed};
use crate::bars::quoted;

pub trait Api: Sync {
    /// The environment variable that replaces the service's address, and the usual address.
    fn base_url(&self, category: Category) -> (&'static str, &'static str);

    /// The pause between requests that keeps within the exchange's limit.
    fn pace(&self, category: Category) -> Duration;

    /// Each timeframe on offer, finest first, with the exchange's name for it.
    fn intervals(&self, category: Category) -> &'static [(Timeframe, &'static str)];

    fn paging(&self) -> Paging;

    /// The error in a reply, which may come with any status.
    fn refusal(&self, reply: &Value) -> Option<Refusal>;

    /// One page of the candles that open in `times`, in any order.
    fn page(
        &self,
        client: &mut Client,
        symbol: &str,
        interval: &str,
        times: &Range<i64>,
    ) -> Result<Vec<Candle>>;

    /// Every symbol or, given `only`, at least that one.
    fn symbols(&self, client: &mut Client, only: Option<&str>) -> Result<Vec<Symbol>>;
}

#[derive(Clone, Copy)]
pub enum Paging {
    /// A page holds the oldest candles of its range, and an empty one means that there are no more.
    Forward,
    /// It holds the newest.
    Backward,
    /// A range may span only so many candles, and an empty page says nothing about the next.
    Windows(i64),
}

pub enum Refusal {
    Throttled,
    /// A passing failure on the exchange's side.
    Fault(String),
    Other(String),
}

pub struct Candle {
    pub bar: Bar,
    /// Whether the exchange says that it is still forming.
    pub forming: bool,
}

impl Venue {
    pub(super) fn api(self) -> &'static dyn Api {
        match self {
            Self::Binance => &binance::Binance,
            Self::Bybit => &bybit::Bybit,
            Self::Okx => &okx::Okx,
            Self::Coinbase => &coinbase::Coinbase,
        }
    }
}

fn unexpected(value: &Value) -> Error {
    failed(format!(
        "the exchange's reply is not in its documented form: {}",
        quoted(value.to_string().as_bytes())
    ))
}

fn list(value: &Value) -> Result<&Vec<Value>> {
    value.as_array().ok_or_else(|| unexpected(value))
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().replace(char::is_control, " ")
}

/// Exchanges send most numbers as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok()).filter(|number| number.is_finite())
}

/// Reads a row whose first cell is a time in units of `milliseconds`, and whose open, high, low, close
/// and volume are at `columns`.
fn bar(row: &Value, milliseconds: f64, columns: [usize; 5]) -> Result<Bar> {
    let cell = |at: usize| number(&row[at]).ok_or_else(|| unexpected(row));
    let [open, high, low, close, volume] = columns.map(cell);
    let time = (cell(0)? * milliseconds) as i64;
    let bar = Bar { time, open: open?, high: high?, low: low?, close: close?, volume: volume? };
    if bar.high < bar.low || bar.volume < 0.0 { Err(unexpected(row)) } else { Ok(bar) }
}
