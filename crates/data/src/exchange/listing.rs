//! Identifies an exchange, and a market that it lists.

use std::fmt;

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::Timeframe;
use serde::Serialize;

use crate::bars::quoted;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Venue {
    Binance,
    Bybit,
    Okx,
    Coinbase,
}

impl Venue {
    pub const ALL: [Self; 4] = [Self::Binance, Self::Bybit, Self::Okx, Self::Coinbase];

    pub fn name(self) -> &'static str {
        match self {
            Self::Binance => "Binance",
            Self::Bybit => "Bybit",
            Self::Okx => "OKX",
            Self::Coinbase => "Coinbase",
        }
    }

    pub fn parse(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|venue| venue.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            bad_symbol(format!("there are no downloads from {}", quoted(name.as_bytes()))).hint(
                "the exchanges are BINANCE, BYBIT, OKX and COINBASE; for others, export the bars to a file",
            )
        })
    }

    pub fn check_category(self, category: Category) -> Result<()> {
        if (self, category) == (Self::Coinbase, Category::UsdtPerp) {
            return Err(bad_symbol("only spot markets can be downloaded from Coinbase"));
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Spot,
    UsdtPerp,
}

impl Category {
    pub fn name(self) -> &'static str {
        if self == Self::Spot { "spot" } else { "usdt_perp" }
    }
}

/// One market on one exchange. It prints as TradingView's ticker id.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Listing {
    pub venue: Venue,
    pub category: Category,
    /// The symbol in upper case, with or without a dash between the two currencies.
    symbol: String,
    addresses: Option<Box<Addresses>>,
}

/// The base URLs of an exchange's services.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Addresses {
    pub rest: String,
    /// Without a stream, candles are polled.
    pub stream: Option<String>,
}

impl Listing {
    pub fn new(venue: Venue, category: Category, symbol: &str) -> Result<Self> {
        venue.check_category(category)?;
        let is_plain = symbol.chars().all(|c| c.is_alphanumeric() || "-_/".contains(c));
        if !is_plain || !(2..=40).contains(&symbol.chars().count()) {
            return Err(bad_symbol(format!("{} is not a symbol such as BTCUSDT", quoted(symbol.as_bytes()))));
        }
        Ok(Self { venue, category, symbol: symbol.to_uppercase().replace('/', "-"), addresses: None })
    }

    /// Returns the listing as it is served at `addresses`, whatever the environment says.
    pub fn at(self, addresses: Addresses) -> Self {
        Self { addresses: Some(addresses.into()), ..self }
    }

    pub fn addresses(&self) -> Addresses {
        self.addresses.as_deref().cloned().unwrap_or_else(|| self.venue.api(self.category).addresses())
    }

    /// Reads `BINANCE:ETHUSDT`, or `BINANCE:ETHUSDT.P` for the perpetual.
    pub fn parse(tickerid: &str) -> Result<Self> {
        let (venue, symbol) = tickerid.trim().split_once(':').ok_or_else(|| {
            bad_symbol(format!("{} names no exchange", quoted(tickerid.as_bytes())))
                .hint("write it as BINANCE:ETHUSDT, or BINANCE:ETHUSDT.P for the perpetual")
        })?;
        let (venue, symbol) = (Venue::parse(venue)?, symbol.to_uppercase());
        match symbol.strip_suffix(".P").or_else(|| symbol.strip_suffix("-SWAP")) {
            Some(symbol) => Self::new(venue, Category::UsdtPerp, symbol),
            None => Self::new(venue, Category::Spot, &symbol),
        }
    }

    /// Returns the default name of a file of its bars. The timeframe is in Pine's spelling, since `1m` and `1M` are
    /// the same name on some file systems.
    pub fn file_name(&self, timeframe: Timeframe) -> String {
        format!("{}_{timeframe}.csv", self.to_string().replace(':', "_"))
    }

    /// Returns the symbol as the exchange spells it, such as `BTCUSDT` or `BTC-USDT-SWAP`.
    pub fn native_symbol(&self) -> String {
        const QUOTES: [&str; 14] = [
            "USDT", "USDC", "USD", "EUR", "GBP", "BTC", "ETH", "DAI", "TRY", "BRL", "AUD", "AED", "SGD",
            "OKB",
        ];
        if matches!(self.venue, Venue::Binance | Venue::Bybit) {
            // Only dated futures have a dash of their own, and they end in the year.
            let is_dated = self.symbol.ends_with(|c: char| c.is_ascii_digit());
            return if is_dated { self.symbol.clone() } else { self.symbol.replace('-', "") };
        }
        let dashed = |quote: &str| Some(format!("{}-{quote}", self.symbol.strip_suffix(quote)?));
        let pair = QUOTES.into_iter().find_map(dashed).filter(|_| !self.symbol.contains('-'));
        pair.unwrap_or_else(|| self.symbol.clone())
            + if self.category == Category::Spot { "" } else { "-SWAP" }
    }

    /// Returns the base URL of the stream, unless candles must be polled. A stream cannot go through a proxy, and
    /// must not go around one.
    pub fn stream_url(&self) -> Option<String> {
        let url = self.addresses().stream.filter(|_| self.venue.api(self.category).stream.is_some())?;
        let proxy = ureq::Proxy::try_from_env().filter(|_| !url.starts_with("ws://"));
        let is_proxied = proxy.is_some_and(|proxy| url.parse().is_ok_and(|uri| !proxy.is_no_proxy(&uri)));
        (!is_proxied).then(|| url.trim_end_matches('/').into())
    }
}

impl fmt::Display for Listing {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let suffix = if self.category == Category::Spot { "" } else { ".P" };
        write!(f, "{}:{}{suffix}", self.venue.name().to_uppercase(), self.symbol.replace('-', ""))
    }
}

fn bad_symbol(message: impl Into<String>) -> Error {
    Error::input("bad_symbol", message)
}
