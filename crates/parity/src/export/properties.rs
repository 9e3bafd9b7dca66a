//! Reads the workbook's Properties sheet, which lists the chart, then the script's inputs, then the strategy's
//! settings.

use super::sheet::ExportSheet;
use super::words;

#[derive(Clone, Debug)]
pub struct Property {
    pub key: PropertyKey,
    /// The name as the sheet spells it. The value is also unchanged.
    pub name: String,
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyKey {
    /// The dates from the first trade on.
    TradingRange,
    /// The dates of the bars that the script ran on.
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
    /// A row that does not affect the trades, or whose value the list of trades already gives.
    Ignored,
    Unknown,
}

/// The fixed rows at the top, in their order, with their English names.
const CHART_ROWS: [(PropertyKey, &str); 9] = [
    (PropertyKey::TradingRange, "tradingrange"),
    (PropertyKey::Range, "backtestingrange|backtestrange|daterange|testingrange"),
    (PropertyKey::Symbol, "symbol|ticker"),
    (PropertyKey::Timeframe, "timeframe|resolution|interval"),
    (PropertyKey::PointValue, "pointvalue"),
    (PropertyKey::ChartType, "charttype"),
    (PropertyKey::Ignored, "currency"),
    (PropertyKey::TickSize, "ticksize"),
    (PropertyKey::Ignored, "precision"),
];

/// The fixed rows at the bottom. A name that starts with `*` may have anything before it.
const STRATEGY_ROWS: [(PropertyKey, &str); 12] = [
    (PropertyKey::Amount("initial_capital"), "initialcapital"),
    (PropertyKey::OrderSize, "ordersize|defaultordersize"),
    (PropertyKey::Amount("pyramiding"), "pyramiding"),
    (PropertyKey::Commission, "commission"),
    (PropertyKey::Amount("slippage"), "slippage"),
    (PropertyKey::Amount("backtest_fill_limits_assumption"), "verifypriceforlimitorders"),
    (PropertyKey::Amount("margin_long"), "marginforlongpositions"),
    (PropertyKey::Amount("margin_short"), "marginforshortpositions"),
    (PropertyKey::Flag("calc_on_order_fills"), "*afterorderisfilled"),
    (PropertyKey::Flag("calc_on_every_tick"), "*oneverytick"),
    (PropertyKey::Flag("process_orders_on_close"), "*onbarclose"),
    (PropertyKey::Flag("use_bar_magnifier"), "*barmagnifier"),
];

const OTHER_ROWS: [(PropertyKey, &str); 4] = [
    (PropertyKey::Timezone, "timezone"),
    (PropertyKey::Start, "startdate|from"),
    (PropertyKey::End, "enddate|to"),
    (PropertyKey::Flag("fill_orders_on_standard_ohlc"), "*standardohlc"),
];

/// Reads the properties, or returns `None` if this is not the Properties sheet.
pub fn read(sheet: &ExportSheet) -> Option<Vec<Property>> {
    let has_header =
        sheet.rows.first()?.cells.iter().map(|cell| words::normalize(cell)).eq(["name", "value"]);
    if !has_header && !words::contains_any(&sheet.name, "properties|settings") {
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

fn key_by_name(name: &str) -> PropertyKey {
    let name = words::normalize(name);
    let fits = |pattern: &str| pattern.strip_prefix('*').map_or(name == pattern, |end| name.ends_with(end));
    let mut fixed_rows = CHART_ROWS.iter().chain(&STRATEGY_ROWS).chain(&OTHER_ROWS);
    fixed_rows.find(|(_, names)| names.split('|').any(fits)).map_or(PropertyKey::Unknown, |&(key, _)| key)
}

/// Whether the first rows are those of [`CHART_ROWS`], in whatever language.
fn begins_with_chart(properties: &[Property]) -> bool {
    let is_number = |at: usize| words::amount(&properties[at].value).is_some_and(|(_, unit)| unit.is_empty());
    let agrees = |(property, (key, _)): (&Property, &(PropertyKey, &str))| {
        [PropertyKey::Unknown, *key].contains(&property.key)
    };
    properties.len() >= CHART_ROWS.len()
        && properties.iter().zip(&CHART_ROWS).all(agrees)
        && split_range(&properties[1].value).is_some()
        // Rows 4 and 7 are the point value and the tick size.
        && is_number(4)
        && is_number(7)
}

fn ends_with_strategy(properties: &[Property]) -> bool {
    let fits = |(property, &(key, _)): (&Property, &(PropertyKey, &str))| {
        let is_margin = matches!(key, PropertyKey::Amount("margin_long" | "margin_short"));
        [PropertyKey::Unknown, key].contains(&property.key)
            && words::amount(&property.value).is_none() == matches!(key, PropertyKey::Flag(_))
            && (!is_margin || property.value.contains('%'))
    };
    properties.len() >= STRATEGY_ROWS.len()
        && properties.iter().rev().zip(STRATEGY_ROWS.iter().rev()).all(fits)
}

/// Assigns keys by position, which works in every language and tells an input called `Timeframe` from the chart's.
fn key_by_order(properties: &mut [Property]) {
    let (chart, rest) = properties.split_at_mut(CHART_ROWS.len());
    chart.iter_mut().zip(CHART_ROWS).for_each(|(property, (key, _))| property.key = key);
    let inputs = if ends_with_strategy(rest) {
        let inputs = rest.len() - STRATEGY_ROWS.len();
        rest[inputs..].iter_mut().zip(STRATEGY_ROWS).for_each(|(property, (key, _))| property.key = key);
        inputs
    } else {
        rest.iter().rposition(|property| property.key == STRATEGY_ROWS[0].0).unwrap_or(rest.len())
    };
    rest[..inputs].iter_mut().for_each(|property| property.key = PropertyKey::Input);
}

/// Assigns keys in a sheet of any other layout, where a name with no value starts a section.
fn key_by_section(mut properties: Vec<Property>) -> Vec<Property> {
    let mut in_inputs = false;
    properties.retain_mut(|property| {
        if property.value.is_empty() {
            in_inputs = words::contains_any(&property.name, "input");
        } else if in_inputs {
            property.key = PropertyKey::Input;
        }
        !property.value.is_empty()
    });
    if let Some(at) = properties.iter().position(|property| words::normalize(&property.name) == "fillorders")
    {
        let choices = properties.remove(at);
        properties.extend(fill_choices(&choices));
    }
    properties
}

/// Splits the `Fill orders` row, which lists the choices that are on, into one flag per choice.
fn fill_choices(property: &Property) -> [Property; 2] {
    [("process_orders_on_close", "on bar close"), ("use_bar_magnifier", "bar magnifier")].map(
        |(setting, choice)| Property {
            key: PropertyKey::Flag(setting),
            name: format!("{} {choice}", property.name),
            value: words::contains_any(&property.value, choice).to_string(),
        },
    )
}

pub fn split_range(text: &str) -> Option<(&str, &str)> {
    ["\u{2014}", "\u{2013}", " - ", " to "].into_iter().find_map(|dash| text.split_once(dash))
}
