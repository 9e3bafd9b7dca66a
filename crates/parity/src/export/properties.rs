//! The workbook's Properties sheet: the chart, then the script's inputs, then the strategy's settings.

use super::sheet::Sheet;
use super::words;

#[derive(Clone, Debug)]
pub struct Property {
    pub key: Key,
    /// As the sheet has them.
    pub name: String,
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Key {
    /// From the first trade on.
    TradingRange,
    /// The bars that the script ran on.
    Range,
    Start,
    End,
    Symbol,
    Timeframe,
    Timezone,
    PointValue,
    ChartType,
    TickSize,
    OrderSize,
    Commission,
    /// An argument of `strategy()` that is a number.
    Amount(&'static str),
    /// An argument of `strategy()` that is on or off.
    Flag(&'static str),
    Input,
    /// Has no bearing on the trades, or is known from the list.
    Ignored,
    Unknown,
}

/// The fixed rows at the top, in their order, with their English names.
const CHART: [(Key, &str); 9] = [
    (Key::TradingRange, "tradingrange"),
    (Key::Range, "backtestingrange|backtestrange|daterange|testingrange"),
    (Key::Symbol, "symbol|ticker"),
    (Key::Timeframe, "timeframe|resolution|interval"),
    (Key::PointValue, "pointvalue"),
    (Key::ChartType, "charttype"),
    (Key::Ignored, "currency"),
    (Key::TickSize, "ticksize"),
    (Key::Ignored, "precision"),
];

/// The fixed rows at the bottom. A name that starts with `*` may have anything before it.
const STRATEGY: [(Key, &str); 12] = [
    (Key::Amount("initial_capital"), "initialcapital"),
    (Key::OrderSize, "ordersize|defaultordersize"),
    (Key::Amount("pyramiding"), "pyramiding"),
    (Key::Commission, "commission"),
    (Key::Amount("slippage"), "slippage"),
    (Key::Amount("backtest_fill_limits_assumption"), "verifypriceforlimitorders"),
    (Key::Amount("margin_long"), "marginforlongpositions"),
    (Key::Amount("margin_short"), "marginforshortpositions"),
    (Key::Flag("calc_on_order_fills"), "*afterorderisfilled"),
    (Key::Flag("calc_on_every_tick"), "*oneverytick"),
    (Key::Flag("process_orders_on_close"), "*onbarclose"),
    (Key::Flag("use_bar_magnifier"), "*barmagnifier"),
];

const OTHERS: [(Key, &str); 4] = [
    (Key::Timezone, "timezone"),
    (Key::Start, "startdate|from"),
    (Key::End, "enddate|to"),
    (Key::Flag("fill_orders_on_standard_ohlc"), "*standardohlc"),
];

/// `None` if this is another sheet.
pub fn read(sheet: &Sheet) -> Option<Vec<Property>> {
    let has_header = sheet.rows.first()?.cells.iter().map(|cell| words::squeezed(cell)).eq(["name", "value"]);
    if !has_header && !words::mentions(&sheet.name, "properties|settings") {
        return None;
    }
    let rows = sheet.rows[usize::from(has_header)..].iter().map(|row| {
        let parts: Vec<&str> =
            row.cells.iter().skip(1).map(String::as_str).filter(|cell| !cell.is_empty()).collect();
        Property { key: key_by_name(row.cell(0)), name: row.cell(0).into(), value: parts.join(" ") }
    });
    let mut properties: Vec<Property> = rows.collect();
    if begins_with_chart(&properties) {
        key_by_order(&mut properties);
        return Some(properties);
    }
    Some(key_by_section(properties))
}

fn key_by_name(name: &str) -> Key {
    let name = words::squeezed(name);
    let fits = |known: &str| known.strip_prefix('*').map_or(name == known, |end| name.ends_with(end));
    let mut known = CHART.iter().chain(&STRATEGY).chain(&OTHERS);
    known.find(|(_, names)| names.split('|').any(fits)).map_or(Key::Unknown, |&(key, _)| key)
}

/// Whether the first rows are those of [`CHART`], in whatever language.
fn begins_with_chart(properties: &[Property]) -> bool {
    let is_number = |at: usize| words::amount(&properties[at].value).is_some_and(|(_, unit)| unit.is_empty());
    let agrees =
        |(property, (key, _)): (&Property, &(Key, &str))| [Key::Unknown, *key].contains(&property.key);
    properties.len() >= CHART.len()
        && properties.iter().zip(&CHART).all(agrees)
        && split_range(&properties[1].value).is_some()
        && is_number(4)
        && is_number(7)
}

fn ends_with_strategy(properties: &[Property]) -> bool {
    let fits = |(property, &(key, _)): (&Property, &(Key, &str))| {
        let is_margin = matches!(key, Key::Amount("margin_long" | "margin_short"));
        [Key::Unknown, key].contains(&property.key)
            && words::amount(&property.value).is_none() == matches!(key, Key::Flag(_))
            && (!is_margin || property.value.contains('%'))
    };
    properties.len() >= STRATEGY.len() && properties.iter().rev().zip(STRATEGY.iter().rev()).all(fits)
}

/// Position tells an input called `Timeframe` from the chart's, and serves for every language.
fn key_by_order(properties: &mut [Property]) {
    let (chart, rest) = properties.split_at_mut(CHART.len());
    chart.iter_mut().zip(CHART).for_each(|(property, (key, _))| property.key = key);
    let inputs = if ends_with_strategy(rest) {
        let inputs = rest.len() - STRATEGY.len();
        rest[inputs..].iter_mut().zip(STRATEGY).for_each(|(property, (key, _))| property.key = key);
        inputs
    } else {
        rest.iter().rposition(|property| property.key == STRATEGY[0].0).unwrap_or(rest.len())
    };
    rest[..inputs].iter_mut().for_each(|property| property.key = Key::Input);
}

/// In any other layout, a name with no value opens a section.
fn key_by_section(mut properties: Vec<Property>) -> Vec<Property> {
    let mut in_inputs = false;
    properties.retain_mut(|property| {
        if property.value.is_empty() {
            in_inputs = words::mentions(&property.name, "input");
        } else if in_inputs {
            property.key = Key::Input;
        }
        !property.value.is_empty()
    });
    if let Some(at) = properties.iter().position(|property| words::squeezed(&property.name) == "fillorders") {
        let choices = properties.remove(at);
        properties.extend(fill_choices(&choices));
    }
    properties
}

/// `Fill orders` lists the choices that are on.
fn fill_choices(property: &Property) -> [Property; 2] {
    [("process_orders_on_close", "on bar close"), ("use_bar_magnifier", "bar magnifier")].map(
        |(setting, choice)| Property {
            key: Key::Flag(setting),
            name: format!("{} {choice}", property.name),
            value: words::mentions(&property.value, choice).to_string(),
        },
    )
}

pub fn split_range(text: &str) -> Option<(&str, &str)> {
    ["\u{2014}", "\u{2013}", " - ", " to "].into_iter().find_map(|dash| text.split_once(dash))
}
