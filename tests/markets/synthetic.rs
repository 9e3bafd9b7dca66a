//! Synthetic bars of nine markets, laid out without the product's calendar and saved as vendors save them.

use std::fmt::Write as _;

use jiff::civil::{Date, Weekday};
use jiff::{ToSpan, ZonedDateTime};
use serde_json::{Value, json};

use crate::common::folder::Folder;

#[derive(Clone, Copy)]
pub struct SyntheticMarket {
    pub tickerid: &'static str,
    pub yahoo: &'static str,
    pub kind: &'static str,
    pub currency: &'static str,
    pub zone: &'static str,
    /// The zone in which Yahoo writes its times.
    pub yahoo_zone: &'static str,
    pub session: &'static str,
    /// The trading hours, in minutes from the trading day's midnight.
    pub hours: &'static [(i64, i64)],
    /// The close of a half day, in minutes from midnight.
    pub early_close: Option<i64>,
    /// The weekdays of 2025 on which the market was closed.
    pub holidays: &'static str,
    pub tick: f64,
    pub price: f64,
    pub lot: f64,
    pub point_value: f64,
}

pub const NEW_YORK: SyntheticMarket = SyntheticMarket {
    tickerid: "NASDAQ:SYNTH",
    yahoo: "SYNTH",
    kind: "stock",
    currency: "USD",
    zone: "America/New_York",
    yahoo_zone: "America/New_York",
    session: "0930-1600:23456",
    hours: &[(570, 960)],
    early_close: Some(780),
    holidays: "01-01 01-09 01-20 02-17 04-18 05-26 06-19 07-04 09-01 11-27 12-25",
    tick: 0.01,
    price: 180.0,
    lot: 1.0,
    point_value: 1.0,
};
pub const LONDON: SyntheticMarket = SyntheticMarket {
    tickerid: "LSE:SYNTH",
    yahoo: "SYNTH.L",
    currency: "GBX",
    zone: "Europe/London",
    yahoo_zone: "Europe/London",
    session: "0800-1630:23456",
    hours: &[(480, 990)],
    early_close: Some(750),
    holidays: "01-01 04-18 04-21 05-05 05-26 08-25 12-25 12-26",
    tick: 0.5,
    price: 2400.0,
    ..NEW_YORK
};
pub const FRANKFURT: SyntheticMarket = SyntheticMarket {
    tickerid: "XETR:SYNTH",
    yahoo: "SYNTH.DE",
    currency: "EUR",
    zone: "Europe/Berlin",
    yahoo_zone: "Europe/Berlin",
    session: "0900-1730:23456",
    hours: &[(540, 1050)],
    early_close: Some(840),
    holidays: "01-01 04-18 04-21 05-01 12-24 12-25 12-26 12-31",
    tick: 0.02,
    ..NEW_YORK
};
pub const TOKYO: SyntheticMarket = SyntheticMarket {
    tickerid: "TSE:9999",
    yahoo: "9999.T",
    currency: "JPY",
    zone: "Asia/Tokyo",
    yahoo_zone: "Asia/Tokyo",
    session: "0900-1130,1230-1530:23456",
    hours: &[(540, 690), (750, 930)],
    early_close: None,
    holidays: "01-01 01-02 01-03 01-13 02-11 02-24 03-20 04-29 05-05 05-06 07-21 08-11 09-15 09-23 10-13 11-03 11-24 12-31",
    tick: 1.0,
    price: 9000.0,
    ..NEW_YORK
};
pub const MUMBAI: SyntheticMarket = SyntheticMarket {
    tickerid: "NSE:SYNTH",
    yahoo: "SYNTH.NS",
    currency: "INR",
    zone: "Asia/Kolkata",
    yahoo_zone: "Asia/Kolkata",
    session: "0915-1530:23456",
    hours: &[(555, 930)],
    early_close: None,
    holidays: "02-26 03-14 03-31 04-10 04-14 04-18 05-01 08-15 08-27 10-02 10-21 10-22 11-05 12-25",
    tick: 0.05,
    price: 1500.0,
    ..NEW_YORK
};
pub const SYDNEY: SyntheticMarket = SyntheticMarket {
    tickerid: "ASX:SYNTH",
    yahoo: "SYNTH.AX",
    currency: "AUD",
    zone: "Australia/Sydney",
    yahoo_zone: "Australia/Sydney",
    session: "1000-1600:23456",
    hours: &[(600, 960)],
    early_close: Some(840),
    holidays: "01-01 01-27 04-18 04-21 04-25 06-09 12-25 12-26",
    ..NEW_YORK
};
pub const CME: SyntheticMarket = SyntheticMarket {
    tickerid: "CME_MINI:ES1!",
    yahoo: "ES=F",
    kind: "futures",
    zone: "America/Chicago",
    session: "1700-1600:23456",
    hours: &[(-420, 960)],
    early_close: Some(720),
    holidays: "01-01 04-18 12-25",
    tick: 0.25,
    price: 6000.0,
    point_value: 50.0,
    ..NEW_YORK
};
pub const FOREX: SyntheticMarket = SyntheticMarket {
    tickerid: "OANDA:EURUSD",
    yahoo: "EURUSD=X",
    kind: "forex",
    yahoo_zone: "Europe/London",
    session: "1700-1700:23456",
    hours: &[(-420, 1020)],
    early_close: None,
    holidays: "",
    tick: 0.00001,
    price: 1.1,
    lot: 0.1,
    ..NEW_YORK
};
pub const CRYPTO: SyntheticMarket = SyntheticMarket {
    tickerid: "COINBASE:ETHUSD",
    yahoo: "ETH-USD",
    kind: "crypto",
    zone: "Etc/UTC",
    yahoo_zone: "Etc/UTC",
    session: "24x7",
    hours: &[(0, 1440)],
    tick: 0.01,
    price: 3000.0,
    ..FOREX
};
pub const MARKETS: [SyntheticMarket; 9] =
    [NEW_YORK, LONDON, FRANKFURT, TOKYO, MUMBAI, SYDNEY, CME, FOREX, CRYPTO];

#[derive(Clone)]
pub struct SyntheticBar {
    pub day: Date,
    pub time: ZonedDateTime,
    /// Open, high, low and close.
    pub prices: [f64; 4],
}

pub struct MarketSample {
    pub market: SyntheticMarket,
    pub is_daily: bool,
    pub rows: Vec<SyntheticBar>,
    pub holidays: Vec<Date>,
    pub half_day: Option<Date>,
}

/// The vendor's format in which a sample is saved.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum VendorFormat {
    /// `yf.download(...).to_csv()`
    Download,
    /// `yf.Ticker(...).history().to_csv()`
    History,
    TradingView,
    /// A file with the exchange's local times, and no offsets.
    LocalTimes,
}

impl SyntheticMarket {
    /// Generates bars for `days` calendar days of 2025. Each bar lasts `minutes`, or a day if that is 0.
    pub fn sample(self, first: Date, days: usize, minutes: i64, seed: u64) -> MarketSample {
        let mut random = fastrand::Rng::with_seed(seed);
        let is_weekday = |day: &Date| {
            self.kind == "crypto" || !matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday)
        };
        let is_holiday = |day: &Date| self.holidays.contains(&day.strftime("%m-%d").to_string());
        let (holidays, open): (Vec<_>, Vec<_>) =
            first.series(1.day()).take(days).filter(is_weekday).partition(is_holiday);
        let half_day = self
            .early_close
            .filter(|_| minutes > 0 && open.len() > 8)
            .map(|_| open[random.usize(2..open.len() - 2)]);
        let (mut rows, mut ticks) = (Vec::new(), (self.price / self.tick) as i64);
        for &day in &open {
            let close = self.early_close.filter(|_| half_day == Some(day)).unwrap_or(i64::MAX);
            let opens = self
                .hours
                .iter()
                .flat_map(|&(from, until)| (from..until.min(close)).step_by(minutes.max(1) as usize));
            for minute in opens.take(if minutes == 0 { 1 } else { usize::MAX }) {
                let open = ticks + random.i64(-3..=3);
                ticks = open + random.i64(-20..=20);
                let prices =
                    [open, open.max(ticks) + random.i64(0..9), open.min(ticks) - random.i64(0..9), ticks];
                let time = (day.at(0, 0, 0, 0) + minute.minutes()).in_tz(self.zone).unwrap();
                rows.push(SyntheticBar {
                    day,
                    time,
                    prices: prices.map(|ticks| (ticks as f64 * self.tick * 1e6).round() / 1e6),
                });
            }
        }
        let holidays =
            holidays.into_iter().filter(|day| open.first() < Some(day) && Some(day) < open.last()).collect();
        MarketSample { market: self, is_daily: minutes == 0, rows, holidays, half_day }
    }
}

impl MarketSample {
    /// Returns the whole instrument, as `--syminfo` takes it.
    pub fn syminfo(&self) -> Value {
        let SyntheticMarket {
            tickerid,
            kind,
            currency,
            zone,
            session,
            tick,
            lot,
            point_value,
            early_close,
            ..
        } = self.market;
        let hours = early_close.map(|close| format!("{}-{:02}{:02}", &session[..4], close / 60, close % 60));
        let half_days: Value = self.half_day.iter().map(|day| (day.to_string(), hours.clone())).collect();
        json!({
            "tickerid": tickerid, "type": kind, "currency": currency, "timezone": zone, "session": session,
            "mintick": tick, "mincontract": lot, "pointvalue": point_value, "holidays": self.holidays, "half_days": half_days,
        })
    }

    pub fn text(&self, saved: VendorFormat) -> String {
        let (SyntheticMarket { yahoo, yahoo_zone, kind, .. }, is_daily) = (self.market, self.is_daily);
        let mut text = match saved {
            VendorFormat::Download => format!(
                "Price,Close,High,Low,Open,Volume\nTicker{}\nDate,,,,,\n",
                format!(",{yahoo}").repeat(5)
            ),
            VendorFormat::History => "Date,Open,High,Low,Close,Volume,Dividends,Stock Splits\n".into(),
            VendorFormat::TradingView | VendorFormat::LocalTimes => {
                "time,open,high,low,close,Volume\n".into()
            }
        };
        for (row, number) in self.rows.iter().zip(0..) {
            let with_offset = |time: ZonedDateTime| time.strftime("%Y-%m-%d %H:%M:%S%:z").to_string();
            let time = match saved {
                VendorFormat::Download | VendorFormat::LocalTimes if is_daily => row.day.to_string(),
                VendorFormat::Download => with_offset(row.time.in_tz("UTC").unwrap()),
                VendorFormat::History if is_daily => with_offset(row.day.in_tz(yahoo_zone).unwrap()),
                VendorFormat::History => with_offset(row.time.in_tz(yahoo_zone).unwrap()),
                VendorFormat::TradingView => row.time.timestamp().as_second().to_string(),
                VendorFormat::LocalTimes => row.time.strftime("%Y-%m-%d %H:%M").to_string(),
            };
            // Yahoo keeps prices in single precision, and has no volume for currencies.
            let is_yahoos = matches!(saved, VendorFormat::Download | VendorFormat::History);
            let [open, high, low, close] =
                row.prices.map(|price| if is_yahoos { f64::from(price as f32) } else { price });
            let volume = if is_yahoos && kind == "forex" { 0 } else { 1_000_000 + number % 7 };
            match saved {
                VendorFormat::Download => writeln!(text, "{time},{close},{high},{low},{open},{volume}"),
                VendorFormat::History => {
                    writeln!(text, "{time},{open},{high},{low},{close},{volume},0.0,0.0")
                }
                _ => writeln!(text, "{time},{open},{high},{low},{close},{volume}"),
            }
            .unwrap();
        }
        text
    }

    /// Saves the bars under the name that the vendor or the user would give the file.
    pub fn save(&self, folder: &Folder, saved: VendorFormat) -> String {
        let name = match saved {
            VendorFormat::Download => "download.csv".into(),
            VendorFormat::History => format!("{}.csv", self.market.yahoo),
            VendorFormat::TradingView | VendorFormat::LocalTimes => {
                format!("{}, 1.csv", self.market.tickerid.replace(':', "_"))
            }
        };
        folder.write(&name, &self.text(saved))
    }

    /// Saves the bars under a name that gives no clue to the market.
    pub fn save_unnamed(&self, folder: &Folder, saved: VendorFormat) -> String {
        folder.write("bars.csv", &self.text(saved))
    }

    /// Returns the value on each bar of a request for a longer period, whose close appears on its last bar.
    pub fn higher_timeframe_closes<T: PartialEq>(&self, period: impl Fn(&SyntheticBar) -> T) -> Vec<f64> {
        let mut last_close = f64::NAN;
        let arrive = |pair: &[SyntheticBar]| {
            last_close = if period(&pair[0]) == period(&pair[1]) { last_close } else { pair[0].prices[3] };
            last_close
        };
        self.rows.windows(2).map(arrive).collect()
    }
}

/// Asserts that the values agree to one part in a million. NaN equals NaN, and `got` may have one extra value.
#[track_caller]
pub fn assert_same(got: &[f64], expected: &[f64]) {
    assert!(got.len() - expected.len() <= 1, "{} values for {}", got.len(), expected.len());
    for (at, (got, expected)) in got.iter().zip(expected).enumerate() {
        let is_same = (got / expected - 1.0).abs() < 1e-6 || (got.is_nan() && expected.is_nan());
        assert!(is_same, "bar {at} has {got}, not {expected}");
    }
}
