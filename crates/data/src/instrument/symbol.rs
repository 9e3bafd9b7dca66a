//! Infers an instrument from the name of its symbol, in TradingView's, Yahoo's or a plain spelling.

use pineforge_runtime::market::Ticker;
use pineforge_runtime::market::futures_root;

use super::InstrumentSpec;
use super::catalogue::{Exchange, FUTURES, FuturesContract};

const CURRENCIES: &str = "USD EUR JPY GBP AUD CAD CHF NZD CNH CNY HKD SGD SEK NOK DKK PLN CZK HUF TRY ZAR MXN BRL \
    INR KRW TWD THB ILS RUB";
const METALS: &str = "XAU XAG XPT XPD";
/// A pair that is quoted in one of these is a crypto pair, wherever it trades.
const STABLECOINS: &str = "USDT USDC FDUSD BUSD TUSD";
const COINS: &str = "BTC ETH SOL XRP BNB ADA DOGE LTC";

fn is_one_of(name: &str, names: &str) -> bool {
    names.split_whitespace().any(|entry| entry == name)
}

/// Looks up a symbol such as `NASDAQ:AAPL`, `CME_MINI:ES1!`, `7203.T`, `ES=F`, `EURUSD` or `BTC/USDT`.
pub fn look_up(id: &str) -> Option<InstrumentSpec> {
    let id = id.to_ascii_uppercase();
    let ticker = Ticker::parse(&id);
    // Delayed quotes come under a prefix of their own.
    let (prefix, name) = (ticker.prefix().trim_end_matches("_DLY").trim_end_matches("_DL"), ticker.name());
    let exchange = Exchange::with_prefix(prefix);
    match exchange.map(|exchange| exchange.kind.as_str()) {
        _ if name.ends_with('!') => Some(future_spec(futures_root(name), prefix, exchange)),
        Some("futures") => Some(future_spec(futures_root(name), prefix, exchange)),
        Some("crypto") => Some(coin_pair(name, true).unwrap_or_else(|| Exchange::of_kind("crypto").spec())),
        Some(_) => exchange.map(Exchange::spec),
        None if FUTURES.iter().any(|future| future.prefix == prefix) => {
            Some(future_spec(futures_root(name), prefix, None))
        }
        None => {
            look_up_marked_ticker(name).or_else(|| currency_pair(name)).or_else(|| coin_pair(name, false))
        }
    }
}

/// Looks up a ticker that is known to be Yahoo's, where no suffix means the United States.
pub fn look_up_yahoo(ticker: &str) -> InstrumentSpec {
    let name = ticker.to_ascii_uppercase();
    let spec = match look_up_marked_ticker(&name) {
        Some(spec) => spec,
        None if name.starts_with('^') => InstrumentSpec { kind: Some("index".into()), ..Default::default() },
        None if name.contains(['.', '=']) => InstrumentSpec::default(),
        None => coin_pair(&name, true)
            .filter(|_| name.contains('-'))
            .unwrap_or_else(|| Exchange::of_kind("stock").spec()),
    };
    InstrumentSpec { tickerid: spec.tickerid.or(Some(name)), ..spec }
}

/// Returns the ticker id in the name of a TradingView export, such as `BINANCE_BTCUSDT, 240.csv`.
pub fn exported_symbol(file_name: &str) -> Option<String> {
    let (symbol, _) = file_name.split_once(", ")?;
    let (exchange, ticker) = symbol.rsplit_once('_')?;
    let is_plain =
        symbol.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b"_.!".contains(&b));
    (is_plain && !exchange.is_empty() && !ticker.is_empty()).then(|| format!("{exchange}:{ticker}"))
}

/// Looks up the symbol that begins a file's name, as in `VOD.L.csv`, `ES=F_1h.csv` and `EURUSD60.csv`.
pub fn look_up_file_name(file_name: &str, trades_on_saturdays: Option<bool>) -> Option<InstrumentSpec> {
    let word = first_word(file_name).to_ascii_uppercase();
    let letters = word.split(|c: char| !c.is_ascii_alphabetic()).next()?;
    look_up_marked_ticker(&word)
        .or_else(|| word.ends_with('!').then(|| future_spec(futures_root(&word), "", None)))
        .or_else(|| coin_pair(&word, false))
        .or_else(|| currency_pair(letters))
        .or_else(|| coin_pair(letters, false))
        .or_else(|| look_up_separated_pair(file_name, trades_on_saturdays))
        .or_else(|| {
            // `WBTC` and `STETH` are single coins, so only a currency can end an unknown coin's pair.
            let is_coin = trades_on_saturdays == Some(true) && file_name.starts_with(letters);
            let (base, quote) = letters.split_at(letters.len().checked_sub(3)?);
            (is_coin && base.len() >= 3 && is_one_of(quote, CURRENCIES))
                .then(|| pair_spec("crypto", base, quote))
        })
}

/// A file's name up to its first separator or its extensions.
fn first_word(file_name: &str) -> String {
    let is_extension =
        |part: &&str| part.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let mut parts = file_name.split(['_', ' ', ',']).next().unwrap_or_default().split('.');
    let parts: Vec<&str> =
        parts.next().into_iter().chain(parts.take_while(|part| !is_extension(part))).collect();
    parts.join(".")
}

/// Looks up a pair as freqtrade, OANDA and Yahoo spell it: `ETH_BTC-5m`, `USD_JPY` or `AVAX-EUR`.
fn look_up_separated_pair(file_name: &str, trades_on_saturdays: Option<bool>) -> Option<InstrumentSpec> {
    let mut words = file_name.split(['_', '-', '.', ' ', ',']);
    let (base, written) = (words.next()?.to_ascii_uppercase(), words.next()?);
    let quote = written.to_ascii_uppercase();
    if base.is_empty() || ![STABLECOINS, CURRENCIES, COINS].iter().any(|names| is_one_of(&quote, names)) {
        return None;
    }
    let coins = pair_spec("crypto", &base, &quote);
    currency_pair(&format!("{base}{quote}")).or(match trades_on_saturdays {
        _ if is_one_of(&base, COINS) || is_one_of(&quote, STABLECOINS) => Some(coins),
        // `SAP-EUR` is a stock and `first_try` is no pair, so capitals and Saturday bars must confirm a coin.
        _ if written != quote => None,
        Some(true) => Some(coins),
        None => Some(InstrumentSpec { currency: Some(quote), ..Default::default() }),
        Some(false) => None,
    })
}

/// A clue in a name that is not enough to decide the market.
pub enum SymbolHint {
    /// An exchange suffix that the catalogue lacks, such as Yahoo's `LS` for Lisbon.
    UnknownSuffix(String),
    /// The root of a future, which may be a stock's ticker too, as `CL` is. `is_marked` means that it has Stooq's
    /// suffix for futures, `.F`, which at Yahoo means Frankfurt.
    Future { future: &'static FuturesContract, is_marked: bool },
}

/// Finds a hint in a symbol or a file's name.
pub fn hint(name: &str) -> Option<SymbolHint> {
    let word = first_word(name);
    let (ticker, suffix) = word.rsplit_once('.').unwrap_or((&word, ""));
    // One letter is more often a class of shares, and `US` is how other vendors mark New York.
    let is_suffix =
        suffix.len() == 2 && suffix.bytes().all(|byte| byte.is_ascii_uppercase()) && suffix != "US";
    if is_suffix && Exchange::with_suffix(suffix).is_none() {
        return Some(SymbolHint::UnknownSuffix(suffix.into()));
    }
    let future = FUTURES.iter().find(|future| future.root.eq_ignore_ascii_case(ticker))?;
    let is_marked = suffix == "F" || name[word.len()..].starts_with(".f.");
    (is_marked || suffix.is_empty()).then_some(SymbolHint::Future { future, is_marked })
}

/// Looks up a ticker by Yahoo's marks: `=F` for futures, `=X` for currencies, and a suffix for an exchange.
fn look_up_marked_ticker(name: &str) -> Option<InstrumentSpec> {
    if let Some(root) = name.strip_suffix("=F") {
        let listed = FUTURES.iter().find(|future| future.root == root);
        let tickerid = listed.map(|future| format!("{}:{root}1!", future.prefix));
        return Some(InstrumentSpec { tickerid, ..future_spec(root, "", None) });
    }
    if let Some(pair) = name.strip_suffix("=X") {
        // `JPY=X` is short for `USDJPY=X`.
        let listed = currency_pair(pair).or_else(|| currency_pair(&format!("USD{pair}")));
        return Some(listed.unwrap_or_else(|| Exchange::of_kind("forex").spec()));
    }
    let (ticker, suffix) = name.rsplit_once('.')?;
    let exchange = Exchange::with_suffix(suffix)?;
    if exchange.kind == "futures" {
        return Some(future_spec(futures_root(ticker), "", Some(exchange)));
    }
    let tickerid = exchange.prefix_for(suffix).map(|prefix| format!("{prefix}:{ticker}"));
    Some(InstrumentSpec { tickerid, ..exchange.spec() })
}

/// Looks up a future by its root. Any prefix must agree, since other exchanges use the same roots for contracts of
/// other sizes.
fn future_spec(root: &str, prefix: &str, exchange: Option<&Exchange>) -> InstrumentSpec {
    let is_listed_on = |listed_prefix: &str| {
        prefix.is_empty() || listed_prefix.trim_end_matches("_MINI") == prefix.trim_end_matches("_MINI")
    };
    match FUTURES.iter().find(|future| future.root == root && is_listed_on(&future.prefix)) {
        Some(future) => future.spec(),
        None => InstrumentSpec {
            kind: Some("futures".into()),
            ..exchange.map(Exchange::spec).unwrap_or_default()
        },
    }
}

fn currency_pair(name: &str) -> Option<InstrumentSpec> {
    let letters = name.replace(['/', '_'], "");
    let (base, quote) = letters.split_at_checked(3).filter(|(_, quote)| is_one_of(quote, CURRENCIES))?;
    let forex = pair_spec("forex", base, quote);
    if is_one_of(base, METALS) {
        // Brokers quote metals while the futures trade.
        return Some(InstrumentSpec {
            kind: Some("cfd".into()),
            session: Some("1800-1700:23456".into()),
            ..forex
        });
    }
    is_one_of(base, CURRENCIES).then_some(forex)
}

/// Reads a crypto pair. Unless `is_coin` is set, the base must be a known coin or the quote a stablecoin.
fn coin_pair(name: &str, is_coin: bool) -> Option<InstrumentSpec> {
    let name = name.strip_suffix(".P").unwrap_or(name);
    let split =
        |quote: &'static str| Some((name.strip_suffix(quote)?.trim_end_matches(['-', '/', '_']), quote));
    // `DOTUSD` and `SHIBUSD` end in the names of stablecoins only by chance.
    let is_meant = |&(base, quote): &(&str, &str)| {
        if is_one_of(quote, "BUSD TUSD") { is_one_of(base, COINS) } else { !base.is_empty() }
    };
    let quotes = [STABLECOINS, CURRENCIES, COINS].into_iter().flat_map(str::split_whitespace);
    let (base, quote) = quotes.filter_map(split).find(is_meant)?;
    (is_coin || is_one_of(quote, STABLECOINS) || is_one_of(base, COINS))
        .then(|| pair_spec("crypto", base, quote))
}

fn pair_spec(kind: &str, base: &str, quote: &str) -> InstrumentSpec {
    let (basecurrency, currency) = (Some(base.into()), Some(quote.into()));
    InstrumentSpec { basecurrency, currency, ..Exchange::of_kind(kind).spec() }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary(spec: Option<InstrumentSpec>) -> String {
        let InstrumentSpec { tickerid, kind, currency, timezone, pointvalue, .. } = spec.unwrap_or_default();
        let words = [tickerid, kind, currency, timezone, pointvalue.map(|value| value.to_string())];
        words.into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn looks_up_ticker_ids() {
        for (id, expected) in [
            ("nasdaq:aapl", "stock USD America/New_York"),
            ("XETR_DLY:SAP;session=regular", "stock EUR Europe/Berlin"),
            ("CME_MINI_DL:MES1!", "futures USD America/Chicago 5"),
            ("COMEX:GCZ2025", "futures USD America/New_York 100"),
            ("ICEUS:KCH2025", "futures USD America/New_York 375"),
            ("NSE:NIFTY1!", "futures INR Asia/Kolkata"),
            ("OTHER:ES1!", "futures"),
            ("OANDA:USDJPY", "forex JPY America/New_York"),
            ("OANDA:XAUUSD", "cfd USD America/New_York"),
            ("KRAKEN:EURUSD", "crypto USD Etc/UTC"),
            ("BYBIT:ETHUSDT.P", "crypto USDT Etc/UTC"),
            ("COINBASE:DOTUSD", "crypto USD Etc/UTC"),
            ("COINBASE:SHIBUSD", "crypto USD Etc/UTC"),
            ("BINANCE:ETHBUSD", "crypto BUSD Etc/UTC"),
            ("ETH/BTC", "crypto BTC Etc/UTC"),
            ("USI:ADVN.NY", ""),
            ("AAPL", ""),
        ] {
            assert_eq!(summary(look_up(id)), expected, "{id}");
        }
    }

    #[test]
    fn looks_up_yahoo_tickers() {
        for (ticker, expected) in [
            ("BRK-B", "BRK-B stock USD America/New_York"),
            ("7203.T", "TSE:7203 stock JPY Asia/Tokyo"),
            ("INFY.BO", "BSE:INFY stock INR Asia/Kolkata"),
            ("ASML.AS", "ASML.AS stock EUR Europe/Amsterdam"),
            ("ZC=F", "CBOT:ZC1! futures USD America/Chicago 50"),
            ("CLZ25.NYM", "CLZ25.NYM futures USD America/New_York 1000"),
            ("JPY=X", "JPY=X forex JPY America/New_York"),
            ("AVAX-EUR", "AVAX-EUR crypto EUR Etc/UTC"),
            ("GBTC", "GBTC stock USD America/New_York"),
            ("^N225", "^N225 index"),
            ("PTT.BK", "PTT.BK"),
        ] {
            assert_eq!(summary(Some(look_up_yahoo(ticker))), expected, "{ticker}");
        }
    }

    #[test]
    fn looks_up_file_names() {
        for (name, expected) in [
            ("VOD.L.csv.gz", "LSE:VOD stock GBX Europe/London"),
            ("ES=F_1h.csv", "CME_MINI:ES1! futures USD America/Chicago 50"),
            ("EURUSD60.csv", "forex USD America/New_York"),
            ("btcusdt-1m-2025-01.zip", "crypto USDT Etc/UTC"),
            ("BTC-USD.csv", "crypto USD Etc/UTC"),
            ("prices.v.csv", ""),
            ("method.csv", ""),
            ("bars.csv", ""),
            ("é.csv", ""),
        ] {
            assert_eq!(summary(look_up_file_name(name, Some(false))), expected, "{name}");
        }
    }
}
