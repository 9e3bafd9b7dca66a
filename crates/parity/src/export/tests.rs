//! Tests of reading exports in each layout and language, and of the errors for bad ones.

use std::io::{Cursor, Write};

use pineforge_base::format::date_time;
use pineforge_runtime::broker::Side;
use zip::write::SimpleFileOptions;

use super::*;

const LIST: &str = "\
Trade #,Type,Date and time,Signal,Price USDT,Size (qty),Size (value),Net P&L USD,Net P&L %,Favorable excursion USD,Favorable excursion %,Adverse excursion USD,Adverse excursion %,Cumulative P&L USD,Cumulative P&L %
1,Exit short,2025-03-14 09:30,Open,98.5,2.5,250,3.75,1.5,5,2,-1.25,-0.5,3.75,0.04
1,Entry short,2025-03-02 16:00,Sell,100,2.5,250,3.75,1.5,5,2,-1.25,-0.5,3.75,0.04
2,Exit long,2025-03-20 10:00,Open,99,2.5,246.25,1.25,0.51,2,0.8,-1,-0.4,5,0.05
2,Entry long,2025-03-14 09:30,Open,98.5,2.5,246.25,1.25,0.51,2,0.8,-1,-0.4,5,0.05
";

#[track_caller]
fn assert_is_list(export: &Export) {
    let [closed, open] = &export.trades[..] else { panic!("{:?}", export.trades) };
    assert_eq!(
        [closed.entry_time, closed.exit_time].map(date_time),
        ["2025-03-02 16:00", "2025-03-14 09:30"]
    );
    let figures =
        [closed.entry_price, closed.exit_price, closed.qty, closed.pnl, closed.runup, closed.drawdown];
    assert_eq!(figures, [100.0, 98.5, 2.5, 3.75, 5.0, 1.25]);
    assert_eq!(
        (closed.side, closed.is_open, open.side, open.is_open),
        (Side::Short, false, Side::Long, true)
    );
    assert_eq!(
        (export.price_currency.as_deref(), export.account_currency.as_deref()),
        (Some("USDT"), Some("USD"))
    );
}

/// Builds a workbook with its text inside the cells, as TradingView writes one, and returns it in base64.
fn workbook(sheets: &[(&str, &str)]) -> String {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, text: String| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    };
    const TYPES: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
    let relation =
        |id, kind, target| format!(r#"<Relationship Id="{id}" Type="{TYPES}/{kind}" Target="{target}"/>"#);
    let cell = |text: &str| match text.parse::<f64>() {
        Ok(_) => format!("<c><v>{text}</v></c>"),
        Err(_) => format!(r#"<c t="str"><v>{}</v></c>"#, text.replace('&', "&amp;")),
    };
    let (mut names, mut relations) = (String::new(), String::new());
    for (number, (name, rows)) in sheets.iter().enumerate() {
        names += &format!(r#"<sheet name="{name}" sheetId="{number}" r:id="s{number}"/>"#);
        relations += &relation(format!("s{number}"), "worksheet", format!("worksheets/{number}.xml"));
        let rows: Vec<_> = rows.lines().map(|row| row.split(';').map(cell).collect::<String>()).collect();
        let rows = rows.join("</row><row>");
        add(
            &format!("xl/worksheets/{number}.xml"),
            format!("<worksheet><sheetData><row>{rows}</row></sheetData></worksheet>"),
        );
    }
    let root = relation("w".into(), "officeDocument", "xl/workbook.xml".into());
    add("_rels/.rels", format!("<Relationships>{root}</Relationships>"));
    add("xl/workbook.xml", format!(r#"<workbook xmlns:r="{TYPES}"><sheets>{names}</sheets></workbook>"#));
    add("xl/_rels/workbook.xml.rels", format!("<Relationships>{relations}</Relationships>"));
    BASE64_STANDARD.encode(zip.finish().unwrap().into_inner())
}

fn in_german(list: &str) -> String {
    let words = [
        ("Type", "Typ"),
        ("Date and time", "Datum und Uhrzeit"),
        ("Price", "Preis"),
        ("Exit short", "Short-Ausstieg"),
        ("Entry short", "Short-Einstieg"),
        ("Exit long", "Long-Ausstieg"),
        ("Entry long", "Long-Einstieg"),
        ("Open", "Offen"),
    ];
    words.iter().fold(list.replace(',', ";"), |text, (english, german)| text.replace(english, german))
}

#[test]
fn every_layout_gives_the_same_trades() {
    let newest_first = "\
Trade #,Type,Signal,Date/Time,Price USDT,Contracts,Profit USD,Profit %,Cum. Profit USD,Cum. Profit %,Run-up USD,Run-up %,Drawdown USD,Drawdown %
2,Exit Long,Open,,,,,,,,,,,
2,Entry Long,Buy,2025-03-14 09:30,98.5,,,,,,,,,
1,Exit Short,Buy,2025-03-14 09:30,98.5,2.5,3.75,1.5,3.75,0.04,5,2,1.25,0.5
1,Entry Short,Sell,2025-03-02 16:00,100,2.5,3.75,1.5,3.75,0.04,5,2,1.25,0.5";
    let with_commission = LIST.lines().map(|row| {
        let mut cells: Vec<&str> = row.split(',').collect();
        cells.insert(9, "0");
        cells.join(",") + ",7\r\n"
    });
    let with_commission =
        with_commission.collect::<String>().replace("Trade #", "Trade number").replace("P&L", "PnL");
    let spreadsheet = LIST.replace(',', ";").replace('.', ",").replace("2025-03-02", "02.03.2025");
    let titled = format!("\u{feff}My trades\n\n{LIST}\nTotal,,,\n");
    for text in [LIST, newest_first, &with_commission, &spreadsheet, &titled] {
        assert_is_list(&Export::from_text(text).unwrap());
    }
    for text in [LIST, newest_first, &with_commission] {
        assert_is_list(
            &Export::from_text(&in_german(text).replace("Exit Long", "Выход из длинной позиции")).unwrap(),
        );
    }
}

#[test]
fn a_translated_workbook_is_read_by_position() {
    let properties = "name;value\nHandelsspanne;02. März 2025, 16:00 — 20. März 2025, 10:00
Backtesting-Bereich;01. März 2025, 00:00 — 20. März 2025, 10:00\nSymbol;ABC:XYZ\nZeitrahmen;30 Minuten\nPunktwert;1
Charttyp;Kerzen\nWährung;USDT\nTickgröße;0,5\nPräzision;Standard\nTimeframe;Chart\nAnfangskapital;10000
Größe;2.5 Kontrakte\nPyramiding;1 Orders\nProvision;0\nSlippage;0 Ticks\nPrüfen;0 Ticks\nLong;100%\nShort;100%
Order;Aus\nTick;Aus\nSchluss;An\nLupe;Aus";
    let list = in_german(LIST).replace("2025-03-02 16:00", "45718.66666666666");
    let encoded =
        workbook(&[("Performance", "Gewinn;5"), ("Liste der Trades", &list), ("Eigenschaften", properties)]);
    let export = Export::from_text(&format!("data:application/zip;base64,{encoded}")).unwrap();
    assert_is_list(&export);
    assert_eq!((export.format, export.symbol()), ("xlsx", Some("ABC:XYZ")));
    assert_eq!(export.property(PropertyKey::Timeframe), Some("30 Minuten"));
    assert_eq!(export.property(PropertyKey::Input), Some("Chart"));
    assert_eq!(export.property(PropertyKey::Flag("process_orders_on_close")), Some("An"));
}

#[test]
fn values_are_read_in_any_language() {
    for text in
        ["Mar 1, 2025, 16:30", "01. März 2025, 16:30", "01 мар. 2025 г., 16:30", "1 de marzo de 2025, 16:30"]
    {
        assert_eq!(
            words::date(text).map(|stamp| date_time(stamp.wall)).as_deref(),
            Some("2025-03-01 16:30"),
            "{text}"
        );
    }
    for (text, pine) in [("4 Stunden", "240"), ("30 минут", "30"), ("1 Tag", "1D"), ("1 Monat", "1M")] {
        assert_eq!(words::timeframe(text).unwrap().to_string(), pine);
    }
    assert_eq!(words::amount("0,0001"), Some((0.0001, "")));
    assert_eq!(words::amount("1,000,000 USD"), Some((1e6, "USD")));
    assert_eq!(words::amount("10% des Kapitals"), Some((10.0, "% des Kapitals")));
    assert_eq!(words::synthetic_chart("Ренко"), Some("Renko"));
}

#[test]
fn errors_name_their_row() {
    let slashed = LIST
        .replace("2025-03-02", "3/2/2025")
        .replace("2025-03-14", "3/4/2025")
        .replace("2025-03-20", "3/5/2025");
    for (text, expected) in [
        (LIST.replace("Sell,100", "Sell,1oo"), "row 3, column 5: `1oo` is not a number"),
        (LIST.replace("2025-03-02", "2025-13-02"), "row 3, column 3"),
        (LIST.replace("Entry long", "Buy"), "row 5, column 2"),
        (LIST.replace("2,E", "1,E"), "also the number of the trade in row 2"),
        (LIST.replace("Price", "Cost"), "no `Price` column"),
        (slashed, "could have the day or the month first"),
        (LIST.lines().next().unwrap().into(), "no closed trade"),
        ("time,open,high,low,close\n1,2,3,4,5".into(), "no list of trades"),
        ("UEsDBAAA".into(), "not a readable XLSX"),
    ] {
        let message = Export::from_text(&text).unwrap_err().message;
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn a_damaged_export_never_panics() {
    let mut random = fastrand::Rng::with_seed(9);
    let (mut read, mut refused) = (0, 0);
    for _ in 0..1000 {
        let mut bytes = LIST.as_bytes().to_vec();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = *random.choice(b",;\"\n-9e. \xff").unwrap();
        }
        *if Export::read(&bytes, &Dialect::default()).is_ok() { &mut read } else { &mut refused } += 1;
    }
    assert!(read > 100 && refused > 100, "{read} and {refused}");
}
