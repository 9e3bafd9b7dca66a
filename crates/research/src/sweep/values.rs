//! The values of one parameter: a list whose items may be ranges.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

const MAX_DIGITS: usize = 18;

/// One or more values, each as the text that `run` would be given. Ranges are never expanded in memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<ValuesPart>", into = "Vec<ValuesPart>")]
pub struct AxisValues {
    parts: Vec<ValuesPart>,
    /// How many values there are up to the end of each part.
    ends: Vec<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum ValuesPart {
    One(String),
    Range(DecimalRange),
}

/// Evenly spaced decimals, held as integer counts of their last decimal place so that none is rounded.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[String; 3]", into = "[String; 3]")]
pub struct DecimalRange {
    first: i64,
    step: i64,
    count: u64,
    decimals: usize,
}

impl AxisValues {
    /// Parses `5..50`, `5..50:5` or `a,b,c`. `default_step` applies to a range of fractions that states no step.
    pub fn parse(text: &str, default_step: Option<f64>) -> Result<Self, String> {
        let parts = split_list(text).into_iter().map(|item| ValuesPart::parse(item, default_step));
        parts.collect::<Result<Vec<_>, _>>()?.try_into()
    }

    /// Takes each text as one value, even if it holds commas or dots.
    pub fn list(texts: impl IntoIterator<Item = String>) -> Result<Self, String> {
        texts.into_iter().map(ValuesPart::One).collect::<Vec<_>>().try_into()
    }

    pub fn one(text: String) -> Self {
        Self { parts: vec![ValuesPart::One(text)], ends: vec![1] }
    }

    pub fn count(&self) -> u64 {
        self.ends[self.ends.len() - 1]
    }

    pub fn text(&self, position: u64) -> Cow<'_, str> {
        let at = self.ends.partition_point(|&end| end <= position);
        match &self.parts[at] {
            ValuesPart::One(text) => text.into(),
            ValuesPart::Range(steps) => steps.text(position + steps.count - self.ends[at]).into(),
        }
    }

    /// Validates the values with `read`, and replaces each listed value with its result. In a range, only the first
    /// `leading` values and the last are checked.
    pub(super) fn check<E>(
        &mut self,
        leading: u64,
        read: impl Fn(&str) -> Result<String, E>,
    ) -> Result<(), E> {
        for part in &mut self.parts {
            match part {
                ValuesPart::One(text) => *text = read(text)?,
                ValuesPart::Range(steps) => (0..steps.count.min(leading))
                    .chain([steps.count - 1])
                    .try_for_each(|position| read(&steps.text(position)).map(drop))?,
            }
        }
        Ok(())
    }
}

impl TryFrom<Vec<ValuesPart>> for AxisValues {
    type Error = String;

    fn try_from(parts: Vec<ValuesPart>) -> Result<Self, String> {
        let (mut ends, mut total) = (Vec::new(), 0u64);
        for part in &parts {
            let count = if let ValuesPart::Range(steps) = part { steps.count } else { 1 };
            total = total
                .checked_add(count)
                .filter(|&total| total <= 1 << 62)
                .ok_or("there are too many values")?;
            ends.push(total);
        }
        if parts.is_empty() { Err("there are no values".into()) } else { Ok(Self { parts, ends }) }
    }
}

impl From<AxisValues> for Vec<ValuesPart> {
    fn from(values: AxisValues) -> Self {
        values.parts
    }
}

/// Splits at commas, except those escaped as `\,`.
fn split_list(text: &str) -> Vec<String> {
    let mut items: Vec<String> = Vec::new();
    for piece in text.split(',') {
        match items.last_mut().filter(|item| item.ends_with('\\')) {
            Some(item) => {
                item.pop();
                item.extend([",", piece]);
            }
            None => items.push(piece.into()),
        }
    }
    items
}

impl ValuesPart {
    fn parse(item: String, default_step: Option<f64>) -> Result<Self, String> {
        let Some((from, rest)) = item.split_once("..").filter(|(from, _)| split_decimal(from).is_some())
        else {
            return Ok(Self::One(item));
        };
        let (to, step) = rest.split_once(':').map_or((rest, None), |(to, step)| (to, Some(step)));
        if to.starts_with('.') || split_decimal(to).is_none() {
            return Err(format!("`{item}` is not a range such as 5..50 or 0.5..3:0.25"));
        }
        let is_whole = |text| split_decimal(text).is_some_and(|(_, fraction)| fraction.is_empty());
        let step = match (step, default_step) {
            (Some(step), _) => step.to_owned(),
            _ if is_whole(from) && is_whole(to) => "1".into(),
            (None, Some(step)) => step.to_string(),
            (None, None) => return Err(format!("`{item}` needs a step, as in {item}:0.1")),
        };
        DecimalRange::try_from([from.into(), to.into(), step]).map(Self::Range)
    }
}

/// Splits a plain decimal into its signed whole part and its fraction without trailing zeros.
fn split_decimal(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut all = whole.strip_prefix(['-', '+']).unwrap_or(whole).bytes().chain(fraction.bytes()).peekable();
    (all.peek().is_some() && all.all(|byte| byte.is_ascii_digit()))
        .then(|| (whole, fraction.trim_end_matches('0')))
}

impl DecimalRange {
    fn text(&self, position: u64) -> String {
        format_decimal(self.first + self.step * position as i64, self.decimals)
    }
}

fn format_decimal(units: i64, decimals: usize) -> String {
    if decimals == 0 {
        return units.to_string();
    }
    let (sign, one) =
        if units < 0 { ("-", -10i64.pow(decimals as u32)) } else { ("", 10i64.pow(decimals as u32)) };
    let mut text = format!("{sign}{}.{:0decimals$}", units / one, (units % one).abs());
    text.truncate(text.trim_end_matches('0').trim_end_matches('.').len());
    text
}

/// Builds a range from its first value, its last value and its step.
impl TryFrom<[String; 3]> for DecimalRange {
    type Error = String;

    fn try_from(texts: [String; 3]) -> Result<Self, String> {
        let read = |at: usize| {
            split_decimal(&texts[at]).ok_or_else(|| format!("`{}` is not a number such as 0.25", texts[at]))
        };
        let numbers = [read(0)?, read(1)?, read(2)?];
        let decimals = numbers.iter().map(|(_, fraction)| fraction.len()).max().unwrap_or(0);
        let too_long = || format!("a range can have at most {MAX_DIGITS} digits");
        if decimals > MAX_DIGITS {
            return Err(too_long());
        }
        let units = numbers.map(|(whole, fraction)| {
            let zero = if whole.ends_with(|last: char| last.is_ascii_digit()) { "" } else { "0" };
            let units = format!("{whole}{zero}{fraction:0<decimals$}").parse::<i64>().ok();
            units.filter(|units| units.unsigned_abs() < 10u64.pow(MAX_DIGITS as u32))
        });
        let [Some(first), Some(last), Some(step)] = units else { return Err(too_long()) };
        let [from, to, by] = texts.each_ref().map(|text| text.trim());
        if last < first {
            return Err(format!("a range goes upwards, so write {to}..{from}"));
        }
        if step <= 0 {
            return Err(format!("the step must be above 0, not {by}"));
        }
        let mut steps = Self { first, step, count: ((last - first) / step) as u64 + 1, decimals };
        // Drop decimal places that only the upper bound has, so that equal ranges compare equal.
        while steps.decimals > 0 && steps.first % 10 == 0 && steps.step % 10 == 0 {
            steps = Self {
                first: steps.first / 10,
                step: steps.step / 10,
                decimals: steps.decimals - 1,
                ..steps
            };
        }
        Ok(steps)
    }
}

impl From<DecimalRange> for [String; 3] {
    fn from(steps: DecimalRange) -> Self {
        [steps.text(0), steps.text(steps.count - 1), format_decimal(steps.step, steps.decimals)]
    }
}
