//! Checks, for several layouts, that history and the followed rows add up to the whole file.

use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

use pineforge_data::instrument::InstrumentSpec;

use super::*;

#[derive(Clone, Copy)]
enum Schedule {
    /// Every hour, through the end of summer time.
    AlwaysOpen,
    /// The half hours of New York's session, through the same change.
    Session,
    Daily,
}

struct Layout {
    header: &'static str,
    schedule: Schedule,
    /// Writes a bar's open in New York, its prices and volume with commas between, and its index.
    row: fn(&ZonedDateTime, &str, usize) -> String,
    zone: Option<&'static str>,
}

const PLAIN: Layout = Layout {
    header: HEADER,
    schedule: Schedule::AlwaysOpen,
    row: |open, prices, _| format!("{},{prices}", open.timestamp().as_second()),
    zone: None,
};

const LAYOUTS: [Layout; 10] = [
    PLAIN,
    Layout { header: "", ..PLAIN },
    Layout {
        header: "Kurse\nDatum;Zeit;Eröffnung;Hoch;Tief;Schluss;Volumen\r\n",
        row: |open, prices, _| {
            format!("{};{}\r", open.strftime("%d.%m.%Y;%H:%M"), prices.replace(',', ";").replace('.', ","))
        },
        zone: Some("America/New_York"),
        ..PLAIN
    },
    Layout {
        header: "time,open,high,low,close,volume,signal\n",
        row: |open, prices, at| format!("\"{}\",{prices},{}", open.timestamp(), at % 3),
        ..PLAIN
    },
    Layout {
        schedule: Schedule::Session,
        row: |open, prices, _| format!("{},{prices}", open.strftime("%m/%d/%Y %H:%M")),
        ..PLAIN
    },
    Layout {
        schedule: Schedule::Session,
        row: |open, prices, _| {
            format!("{},{prices}", (open + jiff::SignedDuration::from_mins(30)).strftime("%F %T"))
        },
        ..PLAIN
    },
    Layout {
        schedule: Schedule::Daily,
        row: |open, prices, _| format!("{},{prices}", open.strftime("%y/%m/%d")),
        ..PLAIN
    },
    Layout {
        schedule: Schedule::Daily,
        row: |open, prices, _| format!("{},{prices}", open.strftime("%F 00:00:00%:z")),
        ..PLAIN
    },
    Layout {
        schedule: Schedule::Daily,
        row: |open, prices, at| match at % 17 {
            16 => format!("{},0,{}", open.strftime("%Y%m%d"), prices.split_once(',').unwrap().1),
            _ => format!("{},{prices}", open.strftime("%Y%m%d")),
        },
        ..PLAIN
    },
    Layout {
        header: "Date,Open,High,Low,Close,Volume,Adj Close,Dividends\n",
        schedule: Schedule::Daily,
        row: |open, prices, at| {
            let close: f64 = prices.split(',').nth(3).unwrap().parse().unwrap();
            let dividend = if at % 50 == 49 { 0.5 } else { 0.0 };
            format!(
                "{},{prices},{},{dividend}",
                open.date(),
                close * 0.995_f64.powi(6 - (at as i32 + 1) / 50)
            )
        },
        zone: None,
    },
];

fn opens(schedule: Schedule) -> Vec<ZonedDateTime> {
    let zone = TimeZone::get("America/New_York").unwrap();
    let (first, step) = match schedule {
        Schedule::AlwaysOpen => ("2024-10-25T00:00Z", HOUR),
        Schedule::Session => ("2024-10-14T00:00Z", HOUR / 2),
        Schedule::Daily => ("2024-01-02T00:00Z", HOUR / 2),
    };
    let first = first.parse::<Timestamp>().unwrap().as_millisecond();
    let is_open = |open: &ZonedDateTime| {
        let (minute, is_weekday) = (
            i32::from(open.hour()) * 60 + i32::from(open.minute()),
            open.weekday().to_monday_one_offset() < 6,
        );
        match schedule {
            Schedule::AlwaysOpen => true,
            Schedule::Session => is_weekday && (570..960).contains(&minute),
            Schedule::Daily => is_weekday && minute == 570,
        }
    };
    let all = (0..)
        .map(|at| Timestamp::from_millisecond(first + at * step).unwrap().to_zoned_datetime(zone.clone()));
    all.filter(is_open).take(299).collect()
}

fn fixture(layout: &Layout, rows: &str) -> Fixture {
    let mut fixture = Fixture::new(&(layout.header.to_owned() + rows));
    let market = &mut fixture.request.market;
    market.dialect.zone = layout.zone.map(|zone| zone.parse().unwrap());
    market.columns.extend(layout.header.contains("signal").then(|| "signal".into()));
    if !matches!(layout.schedule, Schedule::AlwaysOpen) {
        market.syminfo.tickerid = Some("NASDAQ:ABC".into());
    }
    fixture
}

#[test]
fn history_and_followed_rows_equal_the_whole_file() {
    let mut random = fastrand::Rng::with_seed(20);
    for (index, layout) in LAYOUTS.iter().enumerate() {
        let mut cents = 10_000;
        let row = |(at, open)| {
            cents += random.i32(-40..=40);
            let [open_price, high, low, close] =
                [0, 31, -27, random.i32(-20..20)].map(|offset| f64::from(cents + offset) / 100.0);
            (layout.row)(open, &format!("{open_price},{high},{low},{close},{}", random.u32(1..9000)), at)
                + "\n"
        };
        let rows: Vec<_> = opens(layout.schedule).iter().enumerate().map(row).collect();
        for is_pushed in [true, true, false] {
            let cut = random.usize(130..200);
            let mut fixture = fixture(layout, &rows[..cut].concat());
            let history = fixture.history();
            let header = if random.bool() { layout.header } else { "" };
            let mut rest = &rows[cut - random.usize(..5)..];
            let (mut updates, mut notices) = (Vec::new(), Vec::new());
            if is_pushed {
                fixture.request.follow = None;
                let mut follower = fixture.start();
                while let Some(part) =
                    rest.split_off(..random.usize(1..3).min(rest.len())).filter(|part| !part.is_empty())
                {
                    for arrival in follower.push(None, &bytes(&(header.to_owned() + &part.concat()))).unwrap()
                    {
                        match arrival {
                            Arrival::Updates(batch) => updates.extend(batch),
                            other => notices.extend(describe(&other)),
                        }
                    }
                }
            } else {
                fixture.request.once = true;
                fixture.append("new.csv", &(header.to_owned() + &rest.concat()));
                (updates, notices) = read_to_end(&mut fixture.start());
            }
            notices.retain(|notice| !notice.contains("a price is 0") && !notice.contains("lies outside"));
            assert_eq!(notices, [""; 0], "layout {index}");

            fixture.replace("bars.csv", &(layout.header.to_owned() + &rows.concat()));
            let (had, syminfo) = (
                history.market,
                InstrumentSpec { holidays: None, half_days: None, ..history.description.instrument },
            );
            let whole = load(&MarketRequest { syminfo, ..fixture.request.market }).market;
            let bars: Vec<_> =
                had.chart.bars.iter().copied().chain(closed_bars(&updates, FeedId::Main)).collect();
            let difference = bars.iter().zip(&whole.chart.bars).find(|(followed, loaded)| followed != loaded);
            assert_eq!((difference, bars.len()), (None, rows.len()), "layout {index}");
            let joined = |had: &[(i64, f64)], series| {
                had.iter().copied().chain(points(&updates, series)).collect::<Vec<_>>()
            };
            assert_eq!(joined(&had.dividends, SeriesId::Dividends), whole.dividends, "layout {index}");
            for (had, whole) in had.columns.iter().zip(&whole.columns) {
                assert_eq!(joined(&had.points, SeriesId::Column(0)), whole.points);
            }
            for (had, whole) in had.series.iter().zip(&whole.series) {
                assert_eq!(joined(&had.points, SeriesId::Requested(0)), whole.points);
            }
        }
    }
}

/// The test above proves little unless loading does move the times of these layouts.
#[test]
fn the_zone_and_the_closing_stamps_of_the_session_layouts_are_recognised() {
    for layout in &LAYOUTS[4..6] {
        let opens = &opens(layout.schedule)[..130];
        let rows: String =
            opens.iter().map(|open| (layout.row)(open, "100.01,100.32,99.74,100.1,5", 0) + "\n").collect();
        assert_eq!(
            fixture(layout, &rows).history().market.chart.bars[0].time,
            opens[0].timestamp().as_millisecond()
        );
    }
}
