//! Tests the reading of bar files, through `pineforge bars`. All the prices are synthetic.

use std::fs;
use std::io::{Cursor, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;

use serde_json::{Value, json};

/// Two hourly bars from 2024-03-14 10:00 UTC.
const HOURLY: &str = "timestamp,open,high,low,close,volume
1710410400000,1200.5,1210.25,1190,1205.75,1500
1710414000000,1205.75,1220,1201.5,1219.25,2500
";
/// Two daily bars with the prices of `HOURLY`, on 13 and 14 March 2024.
const DAILY: &str = "timestamp,open,high,low,close,volume
1710288000000,1200.5,1210.25,1190,1205.75,1500
1710374400000,1205.75,1220,1201.5,1219.25,2500
";

struct BarsCommandOutput {
    code: Option<i32>,
    stdout: String,
    stderr: String,
}

/// Runs `pineforge bars` in a folder that holds `files`. The first of them is also standard input.
fn run(files: &[(&str, &[u8])], arguments: &str) -> BarsCommandOutput {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| fs::write(folder.path().join(name), content).unwrap());
    let output = Command::new(env!("CARGO_BIN_EXE_pineforge"))
        .current_dir(&folder)
        .arg("bars")
        .args(arguments.split_whitespace())
        .stdin(Stdio::from(fs::File::open(folder.path().join(files[0].0)).unwrap()))
        .output()
        .unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    BarsCommandOutput { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
}

fn convert(content: impl AsRef<[u8]>, options: &str) -> BarsCommandOutput {
    run(&[("bars", content.as_ref())], &format!("bars -o - {options}"))
}

#[track_caller]
fn assert_reads(content: impl AsRef<[u8]>, options: &str, expected: &str) {
    let result = convert(&content, options);
    assert_eq!(result.stdout, expected, "{}{}", String::from_utf8_lossy(content.as_ref()), result.stderr);
}

#[track_caller]
fn assert_refuses(content: impl AsRef<[u8]>, options: &str, cause: &str) {
    let result = convert(content, options);
    assert!(result.code == Some(2) && result.stderr.contains(cause), "{}", result.stderr);
}

fn describe(files: &[(&str, &[u8])], arguments: &str) -> Value {
    let result = run(files, &format!("{arguments} --json"));
    serde_json::from_str(&result.stdout).expect(&result.stderr)
}

fn with_times(times: &[&str]) -> String {
    times.iter().fold("time,open,high,low,close\n".into(), |text, time| text + time + ",2,3,1,2\n")
}

fn times_of(content: &str, options: &str) -> Vec<i64> {
    let text = convert(content, options).stdout;
    text.lines().skip(1).map(|line| line.split(',').next().unwrap().parse().unwrap()).collect()
}

#[test]
fn reads_intraday_formats() {
    for content in [
        // TradingView
        "time,open,high,low,close,\"a, b\",time,High,Volume\n\
         2024-03-14T19:00:00+09:00,1200.5,1210.25,1190,1205.75,NaN,5,6,1500\n\
         2024-03-14T11:00:00Z,1205.75,1220,1201.5,1219.25,1,5,6,2500",
        // Binance, joined across its change of unit
        "1710410400000,1200.50,1210.25,1190.00,1205.75,1500.00,1710413999999,1,2,3,4,0\n\
         open_time,open,high,low,close,volume,close_time\n\
         1710414000000000,1205.75,1220.00,1201.50,1219.25,2500.00,1710417599999999,1,2,3,4,0\n",
        // MetaTrader 4 and 5
        "2024.03.14,10:00,1200.5,1210.25,1190,1205.75,1500\r\n2024.03.14,11:00,1205.75,1220,1201.5,1219.25,2500\r\n",
        "<DATE>\t<TIME>\t<OPEN>\t<HIGH>\t<LOW>\t<CLOSE>\t<TICKVOL>\t<VOL>\t<SPREAD>\n\
         2024.03.14\t10:00:00\t1200.5\t1210.25\t1190\t1205.75\t1500\t0\t3\n\
         2024.03.14\t11:00:00\t1205.75\t1220\t1201.5\t1219.25\t2500\t0\t3\n",
        // CryptoDataDownload
        "https://example.com\nUnix,Date,Symbol,Open,High,Low,Close,Volume USDT,Volume ABC\n\
         1710414000000,2024-03-14 11:00:00,ABC/USDT,1205.75,1220,1201.5,1219.25,9,2500\n\
         1710410400.0,2024-03-14 10-AM,ABC/USDT,1200.5,1210.25,1190,1205.75,9,1500\n",
        // Dukascopy
        "Local time,Open,High,Low,Close,Volume\n\
         14.03.2024 12:00:00.000 GMT+0200,1200.5,1210.25,1190,1205.75,1500\n\
         14.03.2024 13:00:00.000 GMT+0200,1205.75,1220,1201.5,1219.25,2500\n",
        // Stooq in bulk
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>\n\
         ABC,60,20240314,100000,1200.5,1210.25,1190,1205.75,1500\n\
         ABC,60,20240314,110000,1205.75,1220,1201.5,1219.25,2500\n",
        // A spreadsheet
        "\u{feff}Prices, hourly;;\r\n;;\r\nTIME;OPEN;HIGH;LOW;CLOSE;VOLUME\r\n\
         14.03.2024 10:00;1.200,5;1.210,25;1190;1205,75;1.500\r\n\r\n\
         14.03.2024 11:00;1205,75;1220;1201,5;1219,25;2500\r\n;;;;;\r\n",
    ] {
        assert_reads(content, "", HOURLY);
    }
    let utf16: Vec<u8> = format!("\u{feff}{HOURLY}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_reads(utf16, "", HOURLY);
}

#[test]
fn reads_daily_formats() {
    for content in [
        // Yahoo
        "Date,Open,High,Low,Close,Adj Close,Volume\n2024-03-12,null,null,null,null,null,null\n\
         2024-03-13,1200.5,1210.25,1190,1205.75,1,1500\n2024-03-14,1205.75,1220,1201.5,1219.25,1,2500\n",
        // yfinance
        "Price,Close,High,Low,Open,Volume\nTicker,A-USD,A-USD,A-USD,A-USD,A-USD\nDate,,,,,\n\
         2024-03-13,1205.75,1210.25,1190,1200.5,1500\n2024-03-14,1219.25,1220,1201.5,1205.75,2500\n",
        // Nasdaq
        "Date, Close/Last, Volume, Open, High, Low\n11:41,1,1,1,1,1\n\
         03/14/2024, $1219.25, 2500, $1205.75, $1220, $1201.5\n03/13/2024, $1205.75, 1500, $1200.5, $1210.25, $1190\n",
        // Investing.com
        r#""Date","Price","Open","High","Low","Vol.","Change %"
"Mar 14, 2024","1,219.25","1,205.75","1,220.00","1,201.50","2.50K","1.12%"
"Mar 13, 2024","1,205.75","1,200.50","1,210.25","1,190.00","1.50K","0.44%""#,
    ] {
        assert_reads(content, "", DAILY);
    }
}

#[test]
fn unpacks_gzip_zip_and_standard_input() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(HOURLY.as_bytes()).unwrap();
    let gzip = gzip.finish().unwrap();
    assert_reads(&gzip, "", HOURLY);
    assert_eq!(run(&[("piped", &gzip)], "- -o -").stdout, HOURLY);
    assert_refuses(&gzip[..gzip.len() - 12], "", "cannot load");

    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, line) in [("later.csv", 2), ("earlier.csv", 1)] {
        zip.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(HOURLY.lines().nth(line).unwrap().as_bytes()).unwrap();
    }
    assert_reads(zip.finish().unwrap().into_inner(), "", HOURLY);
}

#[test]
fn reads_parquet() {
    use parquet::data_type::{DoubleType, Int64Type};
    let schema = "message bars { required double open; required double high; required double low; \
        required double close; required double volume; required int64 __index_level_0__ (TIMESTAMP(NANOS, true)); }";
    let schema = Arc::new(parquet::schema::parser::parse_message_type(schema).unwrap());
    let mut file =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for values in
        [[1200.5, 1205.75], [1210.25, 1220.0], [1190.0, 1201.5], [1205.75, 1219.25], [1500.0, 2500.0]]
    {
        let mut column = group.next_column().unwrap().unwrap();
        column.typed::<DoubleType>().write_batch(&values, None, None).unwrap();
        column.close().unwrap();
    }
    let mut column = group.next_column().unwrap().unwrap();
    let times = [1_710_410_400, 1_710_414_000].map(|seconds| seconds * 1_000_000_000);
    column.typed::<Int64Type>().write_batch(&times, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    let bytes = file.into_inner().unwrap();
    assert_reads(&bytes, "", HOURLY);
    assert_refuses(&bytes[..bytes.len() - 20], "", "cannot load");
}

#[test]
fn reads_what_pandas_polars_and_excel_write() {
    let folder = fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/bar_files")).unwrap();
    let paths: Vec<_> = folder
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| !path.ends_with("make.py") && !path.ends_with("several"))
        .collect();
    assert_eq!(paths.len(), 19);
    for path in paths {
        let output = Command::new(env!("CARGO_BIN_EXE_pineforge"))
            .args(["bars", "-o", "-"])
            .arg(&path)
            .output()
            .unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), HOURLY, "{path:?}: {output:?}");
    }
}

#[test]
fn damaged_binary_files_are_refused() {
    let mut random = fastrand::Rng::with_seed(6);
    for name in [
        "freqtrade.feather",
        "layouts.feather",
        "several/deltas.feather",
        "lz4.parquet",
        "old.xls",
        "packed.csv.xz",
    ] {
        let whole = fs::read(format!("{}/tests/bar_files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        for _ in 0..25 {
            let mut bytes = whole.clone();
            (0..4).for_each(|_| bytes[random.usize(8..whole.len())] = random.u8(..));
            let result = convert(&bytes, "");
            assert!(
                matches!(result.code, Some(0 | 2)) && !result.stderr.contains("panicked"),
                "{name}: {}",
                result.stderr
            );
        }
    }
}

#[test]
fn reads_json() {
    let rows = "[[1710410400000,1200.5,1210.25,1190,1205.75,1500],\n [1710414000000,1205.75,1220,1201.5,1219.25,2500]]";
    assert_reads(rows, "", HOURLY);
    let objects = r#"[{"t": 1710410400, "o": "1200.5", "h": 1210.25, "l": 1190, "c": 1205.75, "v": 1500},
        {"v": 2500, "t": 1710414000, "o": 1205.75, "h": 1220, "l": 1201.5, "c": 1219.25, "n": null}]"#;
    assert_reads(objects, "", HOURLY);
    assert_refuses(rows.replace("1220", "null"), "", "row 2: the high");
    assert_refuses(&rows[..40], "", "not valid JSON");
}

/// The hourly bars under another header, with `before` in front of each row.
fn with_header(header: &str, before: &str) -> String {
    HOURLY.lines().skip(1).fold(format!("{header}\n"), |text, row| format!("{text}{before}{row}\n"))
}

#[test]
fn finds_the_columns_under_any_header() {
    for (header, before) in [
        ("window_start,open,high,low,close,volume", ""),
        ("date,1. open,2. high,3. low,4. close,5. volume", ""),
        (",ABC.Open,ABC.High,ABC.Low,ABC.Close,ABC.Volume", ""),
        ("Date,Open_ABC,High_ABC,Low_ABC,Close_ABC,Volume_ABC", ""),
        ("Date,Open,High,Low,Close,Volume\n,ABC,ABC,ABC,ABC,ABC", ""),
        ("Price,Date,Open,High,Low,Close,Volume\nTicker,,ABC,ABC,ABC,ABC,ABC", "7,"),
        ("Ticker,ABC,ABC,ABC,ABC,ABC\nPrice,Open,High,Low,Close,Volume\nDate,,,,,", ""),
    ] {
        assert_reads(with_header(header, before), "", HOURLY);
    }
}

#[test]
fn a_row_of_units_names_no_ticker() {
    let ticker = |row: &str| {
        let file = with_header(&format!("Date,Open,High,Low,Close,Volume\n{row}"), "");
        describe(&[("bars", file.as_bytes())], "bars")["instrument"]["tickerid"].take()
    };
    assert_eq!(
        [",ABC,ABC,ABC,ABC,ABC", ",USD,USD,USD,USD,shares", ",-,-,-,-,-"].map(ticker),
        ["ABC", "CHART:SYMBOL", "CHART:SYMBOL"]
    );
}

#[test]
fn refuses_several_symbols_however_they_are_laid_out() {
    let both = "Open,High,Low,Close,Open,High,Low,Close";
    for header in [
        format!("Ticker,A,A,A,A,B,B,B,B\nPrice,{both}\nDate,,,,,,,,"),
        format!("Price,{both}\nTicker,A,A,A,A,B,B,B,B\nDate,,,,,,,,"),
        "Date,A.Open,A.High,A.Low,A.Close,B.Open,B.High,B.Low,B.Close".into(),
    ] {
        assert_refuses(format!("{header}\n2024-03-14,2,3,1,2,5,6,4,5\n"), "", "several tickers");
    }
    let rows = |symbol: &str, hours: std::ops::Range<i64>| -> String {
        hours.map(|hour| format!("{symbol},{},2,3,1,2\n", 1_710_410_400 + hour * 3600)).collect()
    };
    let stacked =
        |later| format!("symbol,time,open,high,low,close\n{}{}", rows("A", 0..300), rows("B", later));
    assert_refuses(
        stacked(0..300),
        "",
        "row 302: the symbol changes from `A` to `B`, so the file holds several symbols",
    );
    let chain = convert(stacked(300..600), "");
    assert!(
        chain.code == Some(0) && chain.stderr.contains("row 302: the symbol changes"),
        "{}",
        chain.stderr
    );
}

#[test]
fn tells_the_volume_from_the_columns_beside_it() {
    let with = |header: &str, [first, second]: [&str; 2]| {
        HOURLY.replace("volume", header).replace(",1500", first).replace(",2500", second)
    };
    assert_reads(with("Volume (USD),Volume (ABC)", [",1808000,1500", ",3048000,2500"]), "", HOURLY);
    assert_refuses(with("Volume A,Volume B", [",7,1500", ",9,2500"]), "", "could be the volume");
    let yahoo = with("", [",602.875,1500", ",609.625,2500"]);
    assert_reads(yahoo.split_once('\n').unwrap().1, "--as-given", HOURLY);
}

#[test]
fn a_time_of_day_may_have_lost_its_leading_zeros() {
    for clocks in [["0", "5", "930"], ["0", "500", "93000"]] {
        let rows = clocks.map(|clock| format!("20240314,{clock},2,3,1,2\n")).concat();
        let times = times_of(&format!("Date,Time,Open,High,Low,Close\n{rows}"), "");
        assert_eq!(times, [0, 5, 570].map(|minutes| 1_710_374_400_000 + minutes * 60_000));
    }
}

#[test]
fn a_year_in_two_digits_is_in_the_past_and_may_come_first() {
    let plain = |dates: &[&str]| times_of(&with_times(dates), "");
    for (short, long) in [
        (["02-Jan-62", "03-Jan-62", "04-Jan-62"], ["1962-01-02", "1962-01-03", "1962-01-04"]),
        (["24/01/30", "24/01/31", "24/02/01"], ["2024-01-30", "2024-01-31", "2024-02-01"]),
        (["99-12-30", "99-12-31", "00-01-03"], ["1999-12-30", "1999-12-31", "2000-01-03"]),
        (["240130", "240131", "240201"], ["2024-01-30", "2024-01-31", "2024-02-01"]),
        (["22/01/24", "23/01/24", "24/01/24"], ["2024-01-22", "2024-01-23", "2024-01-24"]),
    ] {
        assert_eq!((plain(&short), plain(&long).len()), (plain(&long), 3));
    }
    let one_day = with_times(&["24/01/15 09:00", "24/01/15 10:00"]);
    assert_refuses(&one_day, "", "the year first or last");
    assert_eq!(times_of(&one_day, "--date-order year-first")[0], 1_705_309_200_000);
}

#[test]
fn a_zone_applies_to_unix_times_only_in_metatrader_files() {
    let of_broker = HOURLY.replace("volume", "tick_volume,real_volume").replace("00\n", "00,0\n");
    assert_eq!(times_of(&of_broker, "--bars-timezone UTC+3")[0], 1_710_410_400_000 - 3 * 3_600_000);
    let plain = convert(HOURLY, "--bars-timezone UTC+3");
    assert!(plain.stdout == HOURLY && plain.stderr.contains("is not applied"), "{}", plain.stderr);
}

#[test]
fn text_in_another_encoding_is_refused() {
    let late: String = (0..300).map(|hour| format!("{},2,3,1,2,x\n", 1_710_410_400 + hour * 3600)).collect();
    let latin =
        [b"time,open,high,low,close,note\n", late.as_bytes(), b"1720000800,2,3,1,2,caf\xe9\n"].concat();
    assert_refuses(latin, "", "row 302: its encoding is not UTF-8");
    assert_refuses(HOURLY.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>(), "", "encoding");
}

#[test]
fn names_the_row_and_the_cause() {
    for (from, to, cause) in [
        ("1710414000000", "1710410400000", "row 3: duplicate time 2024-03-14 10:00 UTC, also in row 2"),
        ("1220", "1120", "row 3: the high 1120 is below the low 1201.5"),
        ("1190", "11x0", "row 2: the low `11x0` is not a number"),
        ("1190", "", "row 2: the low is missing"),
        ("1219.25,2500", "1219.2", "row 3: it ends before the volume"),
        ("1710414000000", "soon", "row 3: the time `soon` cannot be read"),
        ("1710414000000", "1.71041E+12", "row 3: a spreadsheet has rounded the time"),
        ("1710414000000", "1.710415e+12", "row 3: a spreadsheet has rounded the time"),
        ("1500\n", "1500\nnonsense\n", "row 3: `nonsense` is not a bar"),
        ("1500\n", "\"1500\n", "row 2: a quote is not closed"),
        (",volume", "", "row 2: it has 6 cells, but the header names 5 columns"),
        ("close", "Adj Close", "has no close column"),
    ] {
        assert_refuses(HOURLY.replace(from, to), "", cause);
    }
    assert_refuses("1710410400,x,3,1,2\n1710414000,2,3,1,2", "", "row 1: the open `x`");
    assert_refuses("", "", "the file is empty");
    assert_refuses("time,open,high,low,close\n", "", "no bars");
    assert_refuses(HOURLY, "--from 2025-01-01", "its bars run from 2024-03-14 10:00 UTC");
    assert_refuses(HOURLY, "--timeframe 15m", "finer than the bars");
}

#[test]
fn warns_of_skipped_and_sorted_rows() {
    let content =
        with_times(&["2024-03-11", "2024-03-13", "2024-03-12", "2024-03-14"]) + "2024-03-15,,,,\nThe end";
    let stderr = convert(content, "").stderr;
    for warning in
        ["row 4: the time is earlier than in row 3", "row 6: skipped", "row 7: skipped as a footer"]
    {
        assert!(stderr.contains(warning), "{stderr}");
    }
}

#[test]
fn a_row_that_is_repeated_exactly_counts_once() {
    let result = convert(format!("{HOURLY}{}\n", HOURLY.lines().last().unwrap()), "");
    assert!(
        result.stdout == HOURLY && result.stderr.contains("row 4: skipped as a copy"),
        "{}",
        result.stderr
    );
}

#[test]
fn asks_for_an_ambiguous_date_order_or_decimal_mark() {
    let dates = with_times(&["01/02/2024", "01/03/2024"]);
    assert_refuses(&dates, "", "--date-order");
    assert_eq!(times_of(&dates, "--date-order day-first")[0], 1_706_745_600_000);
    assert_eq!(times_of(&dates, "--date-order month-first")[0], 1_704_153_600_000);
    assert_eq!(times_of(&(dates.clone() + "01/13/2024,2,3,1,2"), "")[0], 1_704_153_600_000);
    assert_refuses(
        dates + "01/13/2024,2,3,1,2\n14/01/2024,2,3,1,2",
        "",
        "row 5: the date does not have the month",
    );

    let prices = "time;open;high;low;close\n1710410400;1,250;1,250;1,250;1,250\n";
    assert_refuses(prices, "", "--decimal");
    assert!(convert(prices, "--decimal comma").stdout.contains(",1.25,"));
    assert!(convert(prices, "--decimal point").stdout.contains(",1250,"));
}

#[test]
fn reads_zoneless_times_through_clock_changes() {
    let autumn =
        with_times(&["2024-11-03 00:00", "2024-11-03 01:00", "2024-11-03 01:00", "2024-11-03 02:00"])
            .replacen("01:00,2", "01:00,3", 1);
    let hours: Vec<i64> = (0..4).map(|hour| 1_730_606_400_000 + hour * 3_600_000).collect();
    assert_eq!(times_of(&autumn, "--bars-timezone America/New_York"), hours);
    assert_refuses(&autumn, "", "--bars-timezone");
    assert_refuses(with_times(&["2024-03-10 02:30"]), "--bars-timezone America/New_York", "row 2: clocks");
    assert_eq!(times_of(&with_times(&["2024-03-14 13:00"]), "--bars-timezone NY+7"), [1_710_410_400_000]);
}

#[test]
fn dates_are_trading_days() {
    for dates in [["2024-03-08", "2024-03-11"], ["2024-03-08 00:00:00-05:00", "2024-03-11 00:00:00-04:00"]] {
        let content = with_times(&dates);
        assert_eq!(times_of(&content, "--preset us-stocks"), [1_709_908_200_000, 1_710_163_800_000]);
        assert_eq!(times_of(&content, "--preset forex"), [1_709_848_800_000, 1_710_104_400_000]);
    }
}

#[test]
fn reads_milliseconds_on_both_sides_of_1970() {
    let times = [-20_000_000_000, -5_000_000_000, 5_000_000_000, 20_000_000_000_i64];
    let texts = times.map(|time| time.to_string());
    assert_eq!(times_of(&with_times(&texts.each_ref().map(String::as_str)), ""), times);
}

#[test]
fn cuts_and_aggregates() {
    assert_eq!(times_of(HOURLY, "--from 2024-03-14T11:00"), [1_710_414_000_000]);
    assert_eq!(times_of(HOURLY, "--to 2024-03-14T12:00+01:00"), [1_710_410_400_000]);
    let joined = convert(HOURLY, "--timeframe 2h").stdout;
    assert_eq!(joined.lines().skip(1).collect::<Vec<_>>(), ["1710410400000,1200.5,1220,1190,1219.25,4000"]);
}

#[test]
fn later_layers_of_the_instrument_win() {
    let sidecar = |last: i64| {
        let csv = json!({"last_open_time": last});
        json!({"schema": "pineforge-instrument/v1", "currency": "EUR", "type": "cfd", "pointvalue": 5, "csv": csv})
    };
    let with_sidecar = |last| {
        let sidecar = sidecar(last).to_string();
        let files =
            [("b", HOURLY), ("b.instrument.json", &sidecar), ("mine", r#"{"qty_step": 2, "pointvalue": 7}"#)];
        describe(&files.map(|(name, text)| (name, text.as_bytes())), "b --syminfo mine --preset forex")
    };
    let description = with_sidecar(1_710_414_000_000);
    for (key, value, origin) in [
        ("mintick", json!(0.01), "inferred"),
        ("currency", json!("EUR"), "sidecar"),
        ("type", json!("forex"), "preset"),
        ("pointvalue", json!(7.0), "user"),
        ("mincontract", json!(2.0), "user"),
    ] {
        assert_eq!((&description["instrument"][key], &description["origins"][key]), (&value, &json!(origin)));
    }
    let stale = with_sidecar(0);
    assert_eq!(stale["origins"]["currency"], "default");
    assert!(stale["warnings"][0].as_str().unwrap().contains("is ignored"));
}

#[test]
fn refuses_a_bad_instrument() {
    for (syminfo, cause) in [
        (r#"{"mintik": 1}"#, "did you mean `mintick`?"),
        (r#"{"mintick": 0}"#, "`mintick` is 0"),
        (r#"{"mintick": true}"#, "`mintick`: invalid type"),
        (r#"{"timezone": "Mars/Base"}"#, "Mars/Base"),
        (r#"{"holidays": ["soon"]}"#, "is not a date"),
    ] {
        let result = run(&[("b", HOURLY.as_bytes()), ("s", syminfo.as_bytes())], "b --syminfo s");
        assert!(result.code == Some(2) && result.stderr.contains(cause), "{}", result.stderr);
    }
}

#[test]
fn feeds_are_named_and_used_whole() {
    let files =
        [("h", HOURLY), ("d", DAILY), ("v", "date,eps\n2024-03-01,1.5\n"), ("s", r#"{"tickerid": "X:ABC"}"#)];
    let files = files.map(|(name, text)| (name, text.as_bytes()));
    let options =
        "h --syminfo s --from 2024-03-14T11:00 --feed abc=d --feed EURUSD=X=h --feed X:ABC/eps=v --fx v";
    let description = describe(&files, options);
    let summary = |feed: &Value| json!([feed["symbol"], feed["timeframe"], feed["rows"]]);
    let feeds: Value = description["feeds"].as_array().unwrap().iter().map(summary).collect();
    assert_eq!(feeds, json!([["X:ABC", "1D", 2], ["EURUSD=X", "60", 2], ["X:ABC/eps", null, 1]]));
    assert_eq!(description["fx"]["rows"], 1);
    assert!(run(&files, "h --feed A=d --feed a=d").stderr.contains("two feeds"));
}

#[test]
fn damaged_files_never_panic() {
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..60 {
        let mut bytes = HOURLY.as_bytes().to_vec();
        for _ in 0..random.usize(1..6) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b",;\"\n\r-.:e9 \xff").unwrap();
        }
        let result = convert(&bytes, "--preset cme");
        assert!(matches!(result.code, Some(0 | 2)), "{}{}", String::from_utf8_lossy(&bytes), result.stderr);
    }
}

#[test]
fn extra_columns_of_every_usual_type_are_read_and_written() {
    let expected = "timestamp,open,high,low,close,volume,flag,side
1710410400000,1200.5,1210.25,1190,1205.75,1500,1,-1
1710414000000,1205.75,1220,1201.5,1219.25,2500,0,1
";
    for name in ["signals.parquet", "signals.feather"] {
        let bytes = fs::read(format!("{}/tests/bar_files/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
        assert_reads(&bytes, "--column flag --column side", expected);
        assert_refuses(&bytes, "--column half", "`half` is of a type that cannot be read");
    }
}

#[test]
fn joined_files_must_agree_on_the_columns_that_are_read() {
    let joined = |later: &str| {
        format!(
            "time,open,high,low,close,volume,a,b\n2024-01-01,2,3,1,2,9,7,8\nTime,Open,High,Low,Close,{later}\n2024-01-02,2,3,1,2,9,7,8\n"
        )
    };
    assert_eq!(convert(joined("Volume,b,a"), "").code, Some(0));
    assert_refuses(
        joined("Volume,b,a"),
        "--column a",
        "row 3: this header differs from the first in column 7",
    );
    assert_refuses(joined("Adj Close,Volume,a"), "", "in column 6");
}

#[test]
fn an_ambiguous_comma_in_an_extra_column_is_refused() {
    let bars = "time;open;high;low;close;x\n2024-01-01;2;3;1;2;1,001\n2024-01-02;2;3;1;2;1,002\n";
    assert_refuses(bars, "--column x", "may mark decimals or thousands");
    assert!(convert(bars, "--column x --decimal comma").stdout.ends_with(",1.002\n"));
}
