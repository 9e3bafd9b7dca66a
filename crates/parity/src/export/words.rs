//! The words of an export, in the languages that TradingView translates it into.

use pineforge_data::bars::cells::{DateOrderClue, DecimalMark, ParsedTime};
use pineforge_data::market::parse_timeframe;
use pineforge_runtime::broker::Side;
use pineforge_runtime::market::Timeframe;

const ENTRY: &str = "entry|einstieg|вход|entrée|entrada|entrata|ingresso|giriş|进场|進場|エントリー|진입";
const EXIT: &str = "exit|ausstieg|выход|sortie|salida|saída|uscita|çıkış|出场|出場|決済|청산";
const LONG: &str = "long|длинн|larg|uzun|多|ロング|매수|롱";
const SHORT: &str = "short|коротк|court|cort|curt|kısa|空|ショート|매도|숏";
const OPEN: &str = "open|offen|открыта|открыто|открыть|ouvert|abierta|abierto|aberta|aberto|aperta|açık|开盘|未平仓|未決済|오픈";
const ON: &str = "on|true|yes|an|ein|вкл|activé|activado|ativado|açık|开|开启|オン|켜짐";
const OFF: &str = "off|false|no|aus|выкл|désactivé|desactivado|desativado|kapalı|关|关闭|オフ|꺼짐";
pub const CONTRACTS: &str = "contra|kontra|контракт|share|lot|unit|quantity|qty|menge|количеств|合约|枚|계약";

/// The stems of each unit of time, and its letter.
const UNITS: [(&str, &str); 6] = [
    ("sec|sek|seg|сек|秒|초", "s"),
    ("min|мин|dakika|分|분", "m"),
    ("hour|stunde|час|heure|hora|ora|ore|saat|小时|時間|시간", "h"),
    ("week|woche|недел|sem|settiman|hafta|周|週|주", "w"),
    ("month|monat|месяц|mois|mes|mês|月|ヶ月|달", "M"),
    ("day|tag|ден|дн|jour|día|dia|giorn|gün|天|日|일", "d"),
];

/// The prefixes of each month's name, with the English one first.
const MONTHS: [&str; 12] = [
    "jan|янв|ene|gen",
    "feb|фев|fév|fev",
    "mar|mär|mrz|мар",
    "apr|апр|avr|abr",
    "may|mai|мая|май|mag",
    "jun|июн|juin|giu",
    "jul|июл|juil|lug",
    "aug|авг|aoû|ago",
    "sep|сен|set",
    "oct|okt|окт|out|ott",
    "nov|ноя",
    "dec|dez|дек|déc|dic",
];

/// Whether `text` holds any of the `|`-separated `stems`, in any case.
pub fn contains_any(text: &str, stems: &str) -> bool {
    let text = text.to_lowercase();
    stems.split('|').any(|stem| text.contains(stem))
}

fn is_one_of(text: &str, words: &str) -> bool {
    let text = text.to_lowercase();
    words.split('|').any(|word| text == word)
}

fn begins_with(text: &str, stems: &str) -> bool {
    stems.split('|').any(|stem| text.starts_with(stem))
}

/// Converts to lower case, and keeps only letters, digits and percent signs.
pub fn normalize(text: &str) -> String {
    text.to_lowercase().chars().filter(|&c| c.is_alphanumeric() || c == '%').collect()
}

/// Reads the Type column: whether the row is an entry, and the side of its trade.
pub fn row_type(text: &str) -> Option<(bool, Side)> {
    let either =
        |yes, no| (contains_any(text, yes) != contains_any(text, no)).then(|| contains_any(text, yes));
    Some((either(ENTRY, EXIT)?, if either(LONG, SHORT)? { Side::Long } else { Side::Short }))
}

/// Whether an exit's signal is the one that TradingView gives to a trade that has not ended.
pub fn is_open_signal(signal: &str) -> bool {
    is_one_of(signal, OPEN)
}

pub fn flag(text: &str) -> Option<bool> {
    let text = text.trim_end_matches('.');
    (is_one_of(text, ON) || is_one_of(text, OFF)).then(|| is_one_of(text, ON))
}

/// Returns the first number in a text such as `10% of equity` or `0,0001`, and the text that follows it.
pub fn amount(text: &str) -> Option<(f64, &str)> {
    let text = &text[text.find(|c: char| c.is_ascii_digit())?..];
    let is_numeric = |c: char| c.is_ascii_digit() || c.is_whitespace() || ".,'".contains(c);
    let (digits, unit) = text.split_at(text.find(|c| !is_numeric(c)).unwrap_or(text.len()));
    let read = |mark: DecimalMark| mark.parse(digits.trim().as_bytes());
    let with_exponent = DecimalMark::Point.parse(text.as_bytes()).filter(|_| unit.starts_with(['e', 'E']));
    let number = with_exponent.map(|number| (number, ""));
    number.or_else(|| Some((read(DecimalMark::Point).or_else(|| read(DecimalMark::Comma))?, unit.trim())))
}

/// Parses a timeframe such as `4 hours`, `4 Stunden` or `240`.
pub fn timeframe(text: &str) -> Option<Timeframe> {
    parse_timeframe(text).ok().or_else(|| {
        let (count, unit) = amount(text)?;
        let (_, letter) = UNITS.iter().find(|(stems, _)| begins_with(&unit.to_lowercase(), stems))?;
        parse_timeframe(&format!("{count}{letter}")).ok()
    })
}

/// Parses a date such as `22. Jan. 2019, 00:00` or `01 янв. 2025 г., 16:30`.
pub fn date(text: &str) -> Option<ParsedTime> {
    let read = |text: &str| {
        ParsedTime::parse(text.trim().as_bytes()).filter(|at| at.order_clue != DateOrderClue::Ambiguous)
    };
    read(text).or_else(|| {
        let text = text.to_lowercase();
        let words = text.split(|c: char| !c.is_alphanumeric() && c != ':').filter_map(|word| {
            let is_number = word.starts_with(|c: char| c.is_ascii_digit());
            let month = MONTHS.iter().find(|stems| begins_with(word, stems)).map(|stems| &stems[..3]);
            if is_number || word == "am" || word == "pm" { Some(word) } else { month }
        });
        read(&words.collect::<Vec<_>>().join(" "))
    })
}

/// Returns the English name of the chart type if its bars are built from price moves and not from time.
pub fn synthetic_chart(text: &str) -> Option<&'static str> {
    let charts = [
        ("renko|ренко|砖形|練行足|렌코", "Renko"),
        ("kagi|каги|卡吉|カギ|카기", "Kagi"),
        ("break|bruch|прорыв|ruptura|新价|新値", "Line Break"),
        ("figur|крестики|点数|ポイント", "Point & Figure"),
        ("range|rango|рендж|диапазон|范围|レンジ|레인지", "Range"),
    ];
    charts.into_iter().find(|(stems, _)| contains_any(text, stems)).map(|(_, name)| name)
}

pub fn is_heikin_ashi(text: &str) -> bool {
    contains_any(text, "heikin|heiken|хейкен|хейкин|平均|하이킨")
}

/// Whether the chart is known to be drawn from the real bars.
pub fn is_plain_chart(text: &str) -> bool {
    let stems = "candle|bar|line|area|column|high|kerze|balken|linie|fläche|свеч|бар|лини|област|vela|bougie|k线|ローソク|캔들";
    contains_any(text, stems)
}
