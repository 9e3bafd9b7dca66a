//! The properties of a traded symbol.

use serde::{Deserialize, Serialize};

/// A traded symbol with all its properties resolved: Pine's `syminfo`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instrument {
    /// Such as `BINANCE:ETHUSDT.P`.
    pub tickerid: String,
    /// `syminfo.type`: `crypto`, `stock`, `forex`, `futures` and so on.
    pub kind: String,
    pub description: String,
    pub currency: String,
    pub base_currency: String,
    pub mintick: f64,
    /// The lot step.
    pub mincontract: f64,
    pub pointvalue: f64,
    /// An IANA name or a fixed offset.
    pub timezone: String,
    /// Trading hours in Pine's session syntax.
    pub session: String,
    /// The extended hours, as one range that contains the session, or `""`.
    pub extended_session: String,
    /// Trading days on which the market stays shut, as `YYYY-MM-DD`.
    pub holidays: Vec<String>,
    /// Trading days with hours of their own, as `YYYY-MM-DD` and `HHMM-HHMM`.
    pub half_days: Vec<(String, String)>,
    /// Other `syminfo.*` values, such as `sector` or `employees`, by name.
    pub facts: Vec<(String, String)>,
}

/// The US dollar, and the stablecoins that stay within a fraction of a percent of it.
const DOLLAR_CURRENCIES: [&str; 7] = ["USD", "USDT", "USDC", "BUSD", "FDUSD", "TUSD", "DAI"];

impl Instrument {
    /// The price of the instrument's currency in `account`, where that is known without exchange rates.
    pub fn pegged_rate(&self, account: &str) -> Option<f64> {
        match (self.currency.as_str(), account) {
            (own, _) if own == account || own.is_empty() => Some(1.0),
            (own, _) if DOLLAR_CURRENCIES.contains(&own) && DOLLAR_CURRENCIES.contains(&account) => Some(1.0),
            // These are prices in pence and in South African cents.
            ("GBX", "GBP") | ("ZAC", "ZAR") => Some(0.01),
            _ => None,
        }
    }

    /// The smallest power of ten that makes the tick a whole number: 1,000 for a tick of 0.025.
    pub fn pricescale(&self) -> f64 {
        let mut scale = 1.0;
        while scale < 1e18 && (self.mintick * scale).round() / scale != self.mintick {
            scale *= 10.0;
        }
        scale
    }

    /// The tick in units of one over [`Self::pricescale`]: 25 for a tick of 0.025.
    pub fn minmove(&self) -> f64 {
        (self.mintick * self.pricescale()).round()
    }

    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }
}

impl Default for Instrument {
    /// A market that never closes.
    fn default() -> Self {
        Self {
            tickerid: "CHART:SYMBOL".into(),
            kind: "crypto".into(),
            description: String::new(),
            currency: "USD".into(),
            base_currency: String::new(),
            mintick: 0.01,
            mincontract: 0.000001,
            pointvalue: 1.0,
            timezone: "Etc/UTC".into(),
            session: "24x7".into(),
            extended_session: String::new(),
            holidays: Vec::new(),
            half_days: Vec::new(),
            facts: Vec::new(),
        }
    }
}
