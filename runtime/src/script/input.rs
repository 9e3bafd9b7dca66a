//! The values that a job gives a script's inputs.

use serde::{Deserialize, Serialize};

use crate::base::color::Color;
use crate::base::heap::Heap;
use crate::base::market::{Market, Source};
use crate::base::value::Value;

/// The value of an input slot. Sources and enums are numbers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum InputValue {
    Na,
    Bool(bool),
    Number(f64),
    Text(String),
    /// A colour as `0xRRGGBBAA`.
    Color(u32),
    /// The name of one of the market's columns, as the value of a source input.
    Column(String),
}

/// Converts a job's inputs to Pine values. Columns are numbered after the built-in price sources.
pub(crate) fn input_values(inputs: &[InputValue], market: &Market, heap: &mut Heap) -> Vec<Value> {
    let value = |input: &InputValue| match input {
        InputValue::Na => Value::NA,
        InputValue::Bool(flag) => (*flag).into(),
        InputValue::Number(number) => (*number).into(),
        InputValue::Text(text) => heap.intern(text).into(),
        InputValue::Color(rgba) => Color::rgba(*rgba).into(),
        InputValue::Column(name) => match market.columns.iter().position(|column| column.name == *name) {
            Some(position) => ((Source::ALL.len() + position) as f64).into(),
            None => fail!("the column `{name}` was not loaded with the bars"),
        },
    };
    inputs.iter().map(value).collect()
}
