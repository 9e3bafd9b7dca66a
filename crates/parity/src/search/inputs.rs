//! The values that an input might have had on TradingView.

use pineforge_backtest::inputs;
use pineforge_base::format::significant;
use pineforge_runtime::engine::InputValue;
use pineforge_transpiler::interface::{Input, InputKind};

/// How many steps above and below a number are tried.
const MAX_STEPS: i32 = 40;
const ROUND_NUMBERS: [f64; 13] =
    [1.0, 2.0, 3.0, 5.0, 10.0, 20.0, 50.0, 75.0, 100.0, 150.0, 200.0, 250.0, 500.0];
const TIMEFRAMES: [&str; 9] = ["", "5", "15", "30", "60", "120", "240", "1D", "1W"];

/// Returns other values for an input, likeliest first: the default, then the neighbours of `current`.
pub fn alternatives(input: &Input, current: &InputValue) -> Vec<InputValue> {
    let options = inputs::options(input);
    let others = match (&input.kind, current) {
        _ if !options.is_empty() => options,
        (_, InputValue::Bool(flag)) => vec![InputValue::Bool(!flag)],
        (InputKind::Timeframe, _) => TIMEFRAMES.map(|text| InputValue::Text(text.into())).into(),
        (InputKind::Int | InputKind::Float, &InputValue::Number(number)) => neighbours(input, number),
        _ => Vec::new(),
    };
    let mut values = Vec::new();
    for value in [inputs::value_of(&input.default)].into_iter().chain(others) {
        if value != *current && !values.contains(&value) {
            values.push(value);
        }
    }
    values
}

fn neighbours(input: &Input, number: f64) -> Vec<InputValue> {
    let tenth = if number == 0.0 { 0.1 } else { 10_f64.powi(number.abs().log10().floor() as i32 - 1) };
    let step = input.step.unwrap_or(if input.kind == InputKind::Int { 1.0 } else { tenth.min(1.0) });
    let near =
        (1..=MAX_STEPS).flat_map(|steps| [steps, -steps]).map(|steps| number + f64::from(steps) * step);
    let scaled = [0.5, 2.0, 0.25, 1.5, 3.0, 4.0, 0.1, 10.0].map(|factor| number * factor);
    let is_allowed = |value: &f64| {
        input.min.unwrap_or(number.min(0.0)) <= *value
            && input.max.is_none_or(|max| *value <= max)
            && (input.kind != InputKind::Int || value.fract() == 0.0)
    };
    let values =
        near.chain(scaled).chain(ROUND_NUMBERS).filter_map(|value| significant(value, 12).parse().ok());
    values.filter(is_allowed).map(InputValue::Number).collect()
}
