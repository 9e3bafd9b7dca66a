use std::ops::Range;
use std::time::Duration;

use jiff::Timestamp;
use pineforge_runtime::market::Timeframe::{self, Days, Minutes};
use serde_json::Value;

use super::{Api, Candle, Category, Client, Paging, Refusal, Result, Symbol, bar, list, number, text};

pub struct Coinbase;

impl Api for Coinbase {
    fn base_url(&self, _: Category) -> (&'static str, &'static str) {
        ("PINEFORGE_COINBASE_URL", "https://api.exchange.coinbase.com")
    }

    fn pace(&self, _: Category) -> Duration {
        Duration::from_millis(110)
    }

    fn intervals(&self, _: Category) -> &'static [(Timeframe, &'static str)] {
        &[
            (Minutes(1), "60"),
            (Minutes(5), "300"),
            (Minutes(15), "900"),
            (Minutes(60), "3600"),
            (Minutes(360), "21600"),
            (Days(1), "86400"),
        ]
    }

    fn paging(&self) -> Paging {
        Paging::Windows(300)
    }

    fn refusal(&self, reply: &Value) -> Option<Refusal> {
        reply.get("message").map(|message| Refusal::Other(text(message)))
    }

    fn page(
        &self,
        client: &mut Client,
        symbol: &str,
        interval: &str,
        times: &Range<i64>,
    ) -> Result<Vec<Candle>> {
        let iso = |time: i64| Timestamp::from_second(time / 1000).unwrap_or_default().to_string();
        let query = [("granularity", interval), ("start", &iso(times.start)), ("end", &iso(times.end - 1))];
        let reply = client.get(&format!("/products/{symbol}/candles"), &query)?;
        let candle = |row| Ok(Candle { bar: bar(row, 1000.0, [3, 2, 1, 4, 5])?, forming: false });
        list(&reply)?.iter().map(candle).collect()
    }

    fn symbols(&self, client: &mut Client, _: Option<&str>) -> Result<Vec<Symbol>> {
        let symbol = |entry: &Value| Symbol {
            symbol: text(&entry["id"]),
            base: text(&entry["base_currency"]),
            quote: text(&entry["quote_currency"]),
            status: text(&entry["status"]),
            contract_type: None,
            mintick: number(&entry["quote_increment"]),
            qty_step: number(&entry["base_increment"]),
        };
        Ok(list(&client.get("/products", &[])?)?.iter().map(symbol).collect())
    }
}
