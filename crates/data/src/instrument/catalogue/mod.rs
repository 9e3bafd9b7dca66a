//! The exchanges and futures that are known by name. The tables beside this file cite their sources.

use std::sync::LazyLock;

use pineforge_runtime::time::civil;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::InstrumentSpec;

pub static EXCHANGES: LazyLock<Vec<Exchange>> = LazyLock::new(|| read(include_str!("exchanges.csv")));
pub static FUTURES: LazyLock<Vec<FuturesContract>> = LazyLock::new(|| read(include_str!("futures.csv")));

#[derive(Deserialize)]
pub struct Exchange {
    pub place: String,
    #[serde(rename = "type")]
    pub kind: String,
    /// TradingView's prefixes for the exchange, separated by spaces.
    prefixes: String,
    /// Yahoo's suffixes for the exchange, separated by spaces.
    suffixes: String,
    pub timezone: String,
    pub session: String,
    #[serde(rename = "extended session")]
    pub extended_session: Option<String>,
    pub currency: Option<String>,
    /// The rules for yearly holidays, separated by spaces. `12-25` is a date, `01-15Mon` is the first Monday on or
    /// after a date, and `E-2` is two days before Easter Sunday.
    #[serde(rename = "always shut")]
    holiday_rules: String,
}

#[derive(Deserialize)]
pub struct FuturesContract {
    pub root: String,
    pub prefix: String,
    pub description: String,
    tick: f64,
    #[serde(rename = "point value")]
    point_value: f64,
    currency: Option<String>,
    timezone: Option<String>,
    session: Option<String>,
}

/// The lot step that TradingView gives a symbol of Binance. A perpetual's `ticker` ends in `.P`.
pub fn binance_lot_step(ticker: &str, coin: &str) -> f64 {
    static STEPS: LazyLock<Vec<(String, f64)>> = LazyLock::new(|| read(include_str!("binance.csv")));
    let step_of = |name: &str| STEPS.iter().find(|(entry, _)| entry == name).map(|&(_, step)| step);
    step_of(ticker).or_else(|| step_of(coin)).unwrap_or(0.001)
}

fn read<T: DeserializeOwned>(table: &str) -> Vec<T> {
    let rows = csv::ReaderBuilder::new().comment(Some(b'#')).from_reader(table.as_bytes()).into_deserialize();
    rows.map(|row| row.expect("the catalogue is well formed")).collect()
}

impl Exchange {
    pub fn with_prefix(prefix: &str) -> Option<&'static Self> {
        EXCHANGES.iter().find(|exchange| exchange.prefixes.split_whitespace().any(|entry| entry == prefix))
    }

    pub fn with_suffix(suffix: &str) -> Option<&'static Self> {
        EXCHANGES.iter().find(|exchange| exchange.suffixes.split_whitespace().any(|entry| entry == suffix))
    }

    pub fn with_hours(timezone: &str, session: &str) -> Option<&'static Self> {
        EXCHANGES.iter().find(|exchange| exchange.timezone == timezone && exchange.session == session)
    }

    /// Returns the first exchange of a type: New York for stocks, and the CME for futures.
    pub fn of_kind(kind: &str) -> &'static Self {
        EXCHANGES.iter().find(|exchange| exchange.kind == kind).expect("the catalogue has each kind")
    }

    /// TradingView's prefix for one of Yahoo's suffixes, where the two lists pair them.
    pub fn prefix_for(&self, suffix: &str) -> Option<&str> {
        let (prefixes, suffixes) = (self.prefixes.split_whitespace(), self.suffixes.split_whitespace());
        let are_paired = prefixes.clone().count() == suffixes.clone().count();
        prefixes.zip(suffixes).find(|&(_, entry)| are_paired && entry == suffix).map(|(prefix, _)| prefix)
    }

    pub fn spec(&self) -> InstrumentSpec {
        InstrumentSpec {
            kind: Some(self.kind.clone()),
            currency: self.currency.clone(),
            timezone: Some(self.timezone.clone()),
            session: Some(self.session.clone()),
            ..InstrumentSpec::default()
        }
    }

    /// Returns the yearly holidays of `year`, as days since 1970.
    pub fn holidays(&self, year: i64) -> impl Iterator<Item = i64> {
        self.holiday_rules.split_whitespace().map(move |rule| {
            let number = |digits: &str| digits.parse::<i64>().expect("a rule is well formed");
            if let Some(days) = rule.strip_prefix('E') {
                return easter(year) + number(days);
            }
            let day = civil::day_number(year, number(&rule[..2]), number(&rule[3..5]));
            let weekday =
                ["Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat"].iter().position(|name| *name == &rule[5..]);
            day + weekday.map_or(0, |weekday| (weekday as i64 + 1 - civil::weekday(day)).rem_euclid(7))
        })
    }
}

/// Easter Sunday, by the anonymous Gregorian algorithm.
fn easter(year: i64) -> i64 {
    let (cycle, century) = (year % 19, year / 100);
    let moon = (19 * cycle + century - century / 4 - (century - (century + 8) / 25 + 1) / 3 + 15) % 30;
    let sunday = (32 + 2 * (century % 4) + 2 * (year % 100 / 4) - moon - year % 4) % 7;
    civil::day_number(year, 3, 22 + moon + sunday - 7 * ((cycle + 11 * moon + 22 * sunday) / 451))
}

impl FuturesContract {
    pub fn spec(&self) -> InstrumentSpec {
        let exchange = Exchange::with_prefix(&self.prefix).map(Exchange::spec).unwrap_or_default();
        InstrumentSpec {
            kind: Some("futures".into()),
            description: Some(format!("{} futures", self.description)),
            mintick: Some(self.tick),
            pointvalue: Some(self.point_value),
            currency: self.currency.clone().or(exchange.currency),
            timezone: self.timezone.clone().or(exchange.timezone),
            session: self.session.clone().or(exchange.session),
            ..InstrumentSpec::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_row_is_a_whole_instrument() {
        for exchange in EXCHANGES.iter() {
            let spec =
                InstrumentSpec { extended_session: exchange.extended_session.clone(), ..exchange.spec() };
            spec.check().unwrap();
            assert!(exchange.holidays(2024).all(|day| civil::date(day).year() == 2024), "{}", exchange.place);
        }
        for future in FUTURES.iter() {
            let spec = future.spec();
            spec.check().unwrap();
            assert!(spec.currency.is_some() && spec.timezone.is_some() && spec.session.is_some(), "{spec:?}");
            assert_eq!(FUTURES.iter().filter(|other| other.root == future.root).count(), 1);
        }
    }

    #[test]
    fn a_spot_pair_may_have_another_lot_step_than_its_coin() {
        let symbols = [("BTCUSDT", "BTC"), ("BTCUSDT.P", "BTC"), ("ETHBTC", "ETH"), ("SOLUSDT", "SOL")];
        assert_eq!(symbols.map(|(ticker, coin)| binance_lot_step(ticker, coin)), [1e-5, 1e-6, 1e-4, 1e-3]);
    }

    #[test]
    fn holiday_rules_give_the_right_dates() {
        let days = Exchange::of_kind("stock").holidays(2024).map(|day| civil::date(day).to_string());
        assert_eq!(
            days.collect::<Vec<_>>().join(" "),
            "2024-01-01 2024-01-15 2024-02-19 2024-05-27 2024-07-04 2024-09-02 2024-11-28 2024-12-25 2024-03-29"
        );
        let sundays = [1981, 2008, 2025, 2038].map(|year| civil::date(easter(year)).to_string());
        assert_eq!(sundays, ["1981-04-19", "2008-03-23", "2025-04-20", "2038-04-25"]);
    }
}
