//! Tests the listing of symbols from folders, and from files that hold several.

mod common;

use std::fs;
use std::io::{Cursor, Write};
use std::sync::Arc;

use common::folder::{Folder, closes};
use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_data::bars::formats::columns::{ColumnData, FrameColumns, TimeKind};
use pineforge_data::bars::{Dialect, Labels};
use pineforge_data::market::universe::{SymbolSource, list_symbols};
use pineforge_data::market::{self, BarSource, LoadedMarket, MarketRequest};

const FIELDS: [&str; 5] = ["Open", "High", "Low", "Close", "Volume"];
/// Each ticker, and the weekdays on which it was listed. `C` and `OPEN` are also names of columns.
const TICKERS: [(&str, std::ops::Range<usize>); 3] = [("C", 0..300), ("OPEN", 230..300), ("VOD.L", 0..120)];

/// Makes a header's cell from a field and a ticker.
type HeaderCell = fn(&str, &str) -> String;

fn date(weekday: usize) -> String {
    let days = weekday / 5 * 7 + weekday % 5;
    (jiff::civil::date(2024, 1, 1) + jiff::Span::new().days(days as i64)).to_string()
}

/// Returns a ticker's cells on one weekday, if it was listed then.
fn cells(ticker: usize, weekday: usize) -> Option<[String; 5]> {
    let close = closes(ticker as u64, weekday + 1, 0.001)[weekday];
    let values = [close - 0.5, close + 1.0, close - 1.0, close, 1000.0 + weekday as f64];
    TICKERS[ticker].1.contains(&weekday).then(|| values.map(|value| format!("{value:.2}")))
}

/// Returns the date, the ticker and the cells of every bar, day by day.
fn long_rows() -> Vec<String> {
    let row =
        |day, at: usize| Some(format!("{},{},{}\n", date(day), TICKERS[at].0, cells(at, day)?.join(",")));
    (0..300).flat_map(|day| (0..3).filter_map(move |at| row(day, at))).collect()
}

fn long(rows: &[String]) -> String {
    format!("Date,Ticker,{}\n{}", FIELDS.join(","), rows.concat())
}

/// Returns a wide file. Each of `header` gives one row's first cell, and its others.
fn wide(by_ticker: bool, header: &[(&str, HeaderCell)]) -> String {
    let columns = || (0..15).map(move |at| if by_ticker { (at % 5, at / 5) } else { (at / 3, at % 3) });
    let line = |first: &str, cell: &dyn Fn(usize, usize) -> String| {
        let cells: Vec<_> = columns().map(|(field, ticker)| cell(field, ticker)).collect();
        format!("{first},{}\n", cells.join(","))
    };
    let header =
        header.iter().map(|(first, cell)| line(first, &|field, at| cell(FIELDS[field], TICKERS[at].0)));
    let row = |day| line(&date(day), &|field, at| cells(at, day).unwrap_or_default()[field].clone());
    header.chain((0..300).map(row)).collect()
}

fn list(sources: impl IntoIterator<Item = BarSource>) -> Vec<SymbolSource> {
    list_symbols(sources.into_iter().collect(), &Dialect::default(), &Task::default()).unwrap()
}

fn file(content: impl Into<Vec<u8>>) -> BarSource {
    BarSource::Bytes("all.csv".into(), content.into().into())
}

fn names(symbols: &[SymbolSource]) -> Vec<&str> {
    symbols.iter().map(|symbol| symbol.name.as_str()).collect()
}

fn load(bars: &BarSource) -> Result<LoadedMarket> {
    market::load(&MarketRequest { bars: bars.clone(), ..MarketRequest::default() }, &Task::default())
}

fn error(symbol: &SymbolSource) -> String {
    load(&symbol.bars).err().unwrap().message
}

/// Checks that each symbol of `source` loads as a file does that has `header` and only that symbol's bars.
#[track_caller]
fn assert_loads_as_own_files(source: BarSource, header: fn(&str) -> String) {
    let (symbols, folder) = (list([source]), Folder::new());
    assert_eq!(names(&symbols), TICKERS.map(|(ticker, _)| ticker));
    for (at, SymbolSource { name, bars }) in symbols.iter().enumerate() {
        let rows = (0..300).filter_map(|day| Some(format!("{},{}\n", date(day), cells(at, day)?.join(","))));
        let path = folder.write(&format!("{name}.csv"), &(header(name) + &rows.collect::<String>()));
        let (own, split) = (load(&BarSource::File(path.into())).unwrap(), load(bars).unwrap());
        let (own, split) = (&own.market.chart, &split.market.chart);
        assert_eq!((split.bars.len(), &split.bars), (TICKERS[at].1.len(), &own.bars));
        let mut instrument = split.instrument.clone();
        assert!([name.as_str(), "LSE:VOD"].contains(&instrument.tickerid.as_str()), "{instrument:?}");
        instrument.tickerid.clone_from(&own.instrument.tickerid);
        assert_eq!(format!("{instrument:?}"), format!("{:?}", own.instrument));
    }
}

fn plain_header(_: &str) -> String {
    format!("Date,{}\n", FIELDS.join(","))
}

#[test]
fn a_long_file_is_split_in_any_order_of_rows() {
    let mut rows = long_rows();
    assert_loads_as_own_files(file(long(&rows)), plain_header);
    rows.sort_by_key(|row| row[11..].chars().next());
    let joined = long(&rows[..300]) + &long(&rows[300..]) + "Source: made up\n";
    assert_loads_as_own_files(file(joined.replace("Ticker", "Name").replace(',', ";")), plain_header);
    fastrand::Rng::with_seed(1).shuffle(&mut rows);
    assert_loads_as_own_files(file(long(&rows)), plain_header);
}

#[test]
fn the_parts_of_an_archive_are_joined_by_symbol() {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (at, rows) in long_rows().chunks(260).enumerate() {
        let options =
            zip::write::SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        archive.start_file(format!("{at}.csv"), options).unwrap();
        archive.write_all(long(rows).as_bytes()).unwrap();
    }
    assert_loads_as_own_files(file(archive.finish().unwrap().into_inner()), plain_header);
}

#[test]
fn a_long_frame_is_split() {
    let rows = long_rows();
    let column = |at: usize| rows.iter().map(move |row| row.trim().split(',').nth(at).unwrap().to_owned());
    let times = column(0).map(|date| market::parse_instant(&date).unwrap()).collect();
    let mut cells = vec![
        ColumnData::Times(times, TimeKind::Date),
        ColumnData::Texts(column(1).map(Into::into).collect()),
    ];
    cells
        .extend((2..7).map(|at| ColumnData::Numbers(column(at).map(|cell| cell.parse().unwrap()).collect())));
    let names = Some(["date", "symbol"].into_iter().chain(FIELDS).map(String::from).collect());
    let frame = BarSource::Frame("frame".into(), Arc::new(FrameColumns { names, cells }), Labels::default());
    assert_loads_as_own_files(frame, plain_header);
}

#[test]
fn a_wide_file_is_split_in_either_grouping() {
    let own_header =
        |ticker: &str| format!("Price,{}\nTicker{}\n", FIELDS.join(","), format!(",{ticker}").repeat(5));
    let [field, ticker, nothing]: [HeaderCell; 3] =
        [|field, _| field.into(), |_, ticker| ticker.into(), |_, _| String::new()];
    for text in [
        wide(false, &[("Price", field), ("Ticker", ticker), ("Date", nothing)]),
        wide(true, &[("Ticker", ticker), ("Price", field), ("Date", nothing)]),
        wide(false, &[("Date", field), ("", ticker)]),
        wide(false, &[("Date", |field, ticker| format!("\"('{field}', '{ticker}')\""))]),
        wide(true, &[("Date", |field, ticker| format!("{ticker}.{field}"))]),
    ] {
        assert_loads_as_own_files(file(text), own_header);
    }
}

#[test]
fn a_bad_row_fails_only_its_own_symbol() {
    let mut rows = long_rows();
    rows[9] = "2024-01-05,VOD.L,1,2,1,oops,5\n".into();
    let symbols = list([file(long(&rows))]);
    assert_eq!(error(&symbols[2]), "cannot load VOD.L in all.csv: row 11: the close `oops` is not a number");
    assert_eq!(load(&symbols[0].bars).unwrap().description.bars, 300);

    rows[9] = "2024-01-05,vod.l,1,2,1,2,5\n".into();
    let symbols = list([file(long(&rows))]);
    assert!(error(&symbols[2]).ends_with("row 11: `vod.l` seems to be another spelling of `VOD.L`"));
    assert!(load(&symbols[0].bars).is_ok());

    for (row, fault) in
        [("2024-01-05,,1,2,1,2,5\n", "the symbol is missing"), ("lost\n", "`lost` is not a bar")]
    {
        rows[9] = row.into();
        assert_eq!(
            error(&list([file(long(&rows))])[0]),
            format!("cannot load C in all.csv: row 11: {fault}")
        );
    }
}

#[test]
fn a_symbol_loads_again_and_with_extra_columns() {
    let symbols = list([file(long(&long_rows()))]);
    let bars = &symbols[1].bars;
    assert_eq!([(); 3].map(|()| load(bars).unwrap().description.bars), [70; 3]);
    let request = MarketRequest { bars: bars.clone(), columns: vec!["Volume".into()], ..Default::default() };
    assert_eq!(market::load(&request, &Task::default()).unwrap().market.columns[0].points[0].1, 1230.0);
}

#[test]
fn one_symbols_dates_show_the_order_of_anothers() {
    let text =
        "date,symbol,open,high,low,close\n01/02/2024,A,1,2,1,2\n01/03/2024,A,1,2,1,2\n01/15/2024,B,1,2,1,2\n";
    let description = load(&list([file(text)])[0].bars).unwrap().description;
    assert_eq!(description.first_time / 86_400_000, 19_724);
}

#[test]
fn a_chain_of_futures_is_one_symbol_and_other_successions_are_not() {
    let succession = |first: &str, second: &str| {
        let row = |day| format!("{},{},1,2,1,2,5\n", date(day), if day < 10 { first } else { second });
        list([file(long(&(0..20).map(row).collect::<Vec<_>>()))])
    };
    assert_eq!(names(&succession("ESH24", "ESM24")), ["all.csv"]);
    assert_eq!(names(&succession("AAPL", "MSFT")), ["AAPL", "MSFT"]);
}

#[test]
fn a_folder_gives_its_bar_files_under_unique_names() {
    let folder = Folder::new();
    let source = || BarSource::File(folder.path("").into());
    let others = ["README", "notes.txt", ".DS_Store", "a.pine", "p.toml", "r.html", "~$B.xlsx"];
    for name in
        others.iter().chain(&["B.csv.instrument.json", "B.csv.funding.csv", "B-8h-funding_rate.feather"])
    {
        folder.write(name, "");
    }
    fs::create_dir(folder.path("old")).unwrap();
    let refused = list_symbols(vec![source()], &Dialect::default(), &Task::default()).err().unwrap();
    assert!(refused.message.ends_with("the folder holds no file of bars"));

    for name in ["VOD.L.csv.gz", "B.csv", "B.CSV.txt"] {
        folder.days(name, &[1.0, 2.0, 3.0]);
    }
    folder.write("A.csv", "not bars");
    let symbols = list([source(), BarSource::File(folder.path("absent.csv").into())]);
    assert_eq!(names(&symbols), ["A", "B", "B (2)", "VOD.L", "absent"]);
    assert!(error(&symbols[0]).contains("A.csv") && error(&symbols[4]).contains("absent.csv"));
}

#[test]
fn a_parquet_data_set_is_one_symbol() {
    let symbols = list(
        ["folder.parquet", "yfinance.parquet"]
            .map(|name| BarSource::File(format!("tests/bar_files/{name}").into())),
    );
    assert_eq!(names(&symbols), ["folder", "yfinance"]);
    assert!(symbols.iter().all(|symbol| load(&symbol.bars).is_ok()));
}

#[test]
fn categorical_symbols_are_read() {
    for name in ["pandas.feather", "polars.feather", "deltas.feather", "pandas.parquet"] {
        let symbols = list([BarSource::File(format!("tests/bar_files/several/{name}").into())]);
        assert_eq!(names(&symbols), ["ABC", "XYZ"], "{name}");
        let closes = |at: usize| {
            load(&symbols[at].bars).unwrap().market.chart.bars.iter().map(|bar| bar.close).collect::<Vec<_>>()
        };
        assert_eq!([closes(0), closes(1)], [[1205.75, 1219.25], [2411.5, 2438.5]], "{name}");
    }
}
