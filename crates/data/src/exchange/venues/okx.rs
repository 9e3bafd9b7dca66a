use std::ops::Range;
use std::time::Duration;

use pineforge_runtime::market::Timeframe::{self, Days, Minutes, Months, Weeks};
use serde_json::Value;

use super::{Api, Candle, Category, Client, Paging, Refusal, Result, Symbol, bar, list, number, text};

pub struct Okx;

impl Api for Okx {
    fn base_url(&self, _: Category) -> (&'static str, &'static str) {
        ("PINEFORGE_OKX_URL", "https://www.okx.com")
    }

    fn pace(&self, _: Category) -> Duration {
        Duration::from_millis(110)
    }

    /// Without `utc`, the longer candles open by Hong Kong time.
    fn intervals(&self, _: Category) -> &'static [(Timeframe, &'static str)] {
        &[
            (Minutes(1), "1m"),
            (Minutes(3), "3m"),
            (Minutes(5), "5m"),
            (Minutes(15), "15m"),
            (Minutes(30), "30m"),
            (Minutes(60), "1H"),
            (Minutes(120), "2H"),
            (Minutes(240), "4H"),
            (Minutes(360), "6Hutc"),
            (Minutes(720), "12Hutc"),
            (Days(1), "1Dutc"),
            (Weeks(1), "1Wutc"),
            (Months(1), "1Mutc"),
        ]
    }

    fn paging(&self) -> Paging {
        Paging::Backward
    }

    fn refusal(&self, reply: &Value) -> Option<Refusal> {
        let code = reply["code"].as_str()?;
        let message = format!("{} ({code})", text(&reply["msg"]));
        match code {
            "0" => None,
            "50011" => Some(Refusal::Throttled),
            "50001" | "50004" | "50013" | "50026" => Some(Refusal::Fault(message)),
            _ => Some(Refusal::Other(message)),
        }
    }

    fn page(
        &self,
        client: &mut Client,
        symbol: &str,
        interval: &str,
        times: &Range<i64>,
    ) -> Result<Vec<Candle>> {
        // `after` asks for older candles.
        let query =
            [("instId", symbol), ("bar", interval), ("after", &times.end.to_string()), ("limit", "300")];
        let reply = client.get("/api/v5/market/history-candles", &query)?;
        // A swap's first volume counts contracts.
        let volume = if client.category == Category::Spot { 5 } else { 6 };
        let candle = |row| Ok(Candle { bar: bar(row, 1.0, [1, 2, 3, 4, volume])?, forming: row[8] == "0" });
        list(&reply["data"])?.iter().map(candle).collect()
    }

    fn symbols(&self, client: &mut Client, only: Option<&str>) -> Result<Vec<Symbol>> {
        let is_spot = client.category == Category::Spot;
        let mut query = vec![("instType", if is_spot { "SPOT" } else { "SWAP" })];
        query.extend(only.map(|symbol| ("instId", symbol)));
        let reply = client.get("/api/v5/public/instruments", &query)?;
        let symbol = |entry: &Value| {
            let contract = if is_spot { Some(1.0) } else { number(&entry["ctVal"]) };
            let step = number(&entry["lotSz"]).zip(contract).map(|(lots, size)| lots * size);
            Symbol {
                symbol: text(&entry["instId"]),
                base: text(&entry[if is_spot { "baseCcy" } else { "ctValCcy" }]),
                quote: text(&entry[if is_spot { "quoteCcy" } else { "settleCcy" }]),
                status: text(&entry["state"]),
                contract_type: (!is_spot).then(|| text(&entry["ctType"])),
                mintick: number(&entry["tickSz"]),
                // The product of two decimals carries binary noise.
                qty_step: step.map(|step| (step * 1e12).round() / 1e12),
            }
        };
        Ok(list(&reply["data"])?.iter().filter(|entry| entry["ctType"] != "inverse").map(symbol).collect())
    }
}
