//! The JSON form of an instrument, in which every key is optional.

use std::collections::BTreeMap;
use std::path::Path;

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_runtime::market::{Calendar, Instrument};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{InstrumentLayers, ValueOrigin, sidecar};
use crate::bars::quoted;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct InstrumentSpec {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tickerid: Option<String>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub currency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub basecurrency: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mintick: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mincontract: Option<f64>,
    /// Another name for `mincontract`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub qty_step: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pointvalue: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timezone: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session: Option<String>,
    /// The extended hours, as one range that contains the session, or `""` for none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extended_session: Option<String>,
    /// The days on which the market is closed, as `YYYY-MM-DD`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub holidays: Option<Vec<String>>,
    /// The days with special hours, as a map from `YYYY-MM-DD` to `HHMM-HHMM`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub half_days: Option<BTreeMap<String, String>>,
    /// Other `syminfo.*` values by name, as text or numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub facts: Option<BTreeMap<String, Value>>,
}

const NUMBER_KEYS: [&str; 4] = ["mintick", "mincontract", "qty_step", "pointvalue"];
const OTHER_KEYS: [&str; 11] = [
    "tickerid",
    "type",
    "description",
    "currency",
    "basecurrency",
    "timezone",
    "session",
    "extended_session",
    "holidays",
    "half_days",
    "facts",
];

impl InstrumentSpec {
    /// Reads a `--syminfo` file, which may also be a sidecar.
    pub fn read(path: &Path) -> Result<Self> {
        let attempt = |text: &str| {
            let json: Value =
                serde_json::from_str(text).map_err(|error| invalid(format!("it is not JSON: {error}")))?;
            Self::from_json(&json, json["schema"] == sidecar::SCHEMA)
        };
        let text = files::read_text(path).map_err(|error| Error { code: "syminfo_unreadable", ..error })?;
        attempt(&text).map_err(|error| error.during(format_args!("cannot load {}", path.display())))
    }

    /// Reads and checks a JSON object that holds the instrument's keys, either directly or under `syminfo`.
    pub fn from_json(json: &Value, ignore_unknown_keys: bool) -> Result<Self> {
        let object = json.get("syminfo").unwrap_or(json).as_object();
        let object = object.ok_or_else(|| invalid(r#"it must be an object, such as {"mintick": 0.01}"#))?;
        let mut values = Map::new();
        for (key, value) in object {
            let same =
                |name: &&str| name.replace('_', "").eq_ignore_ascii_case(&key.replace(['_', '-', ' '], ""));
            let Some(name) = NUMBER_KEYS.into_iter().chain(OTHER_KEYS).find(same) else {
                // `ticker` is a part of `tickerid`.
                if ignore_unknown_keys || key == "ticker" {
                    continue;
                }
                return Err(unknown_key(key));
            };
            let value =
                value.as_str().map_or_else(|| value.clone(), |text| normalise_value(name, text.trim()));
            Self::deserialize(serde_json::json!({ name: value }))
                .map_err(|error| invalid(format!("`{name}`: {error}")))?;
            if values.insert(name.into(), value).is_some() {
                return Err(invalid(format!("`{name}` is given twice")));
            }
        }
        let spec = Self::deserialize(values).map_err(|error| invalid(error.to_string()))?;
        spec.check().map(|()| spec)
    }

    pub fn check(&self) -> Result<()> {
        let numbers = [self.mintick, self.mincontract, self.qty_step, self.pointvalue];
        for (name, number) in NUMBER_KEYS.into_iter().zip(numbers) {
            if let Some(number) = number.filter(|number| !(1e-12..=1e12).contains(number)) {
                return Err(invalid(format!("`{name}` is {number}, but must be from 1e-12 to 1e12")));
            }
        }
        if self.mincontract.zip(self.qty_step).is_some_and(|(one, other)| one != other) {
            return Err(invalid("`mincontract` and `qty_step` both name the lot step, but differ"));
        }
        let texts = [&self.tickerid, &self.kind, &self.currency, &self.basecurrency];
        for (name, text) in ["tickerid", "type", "currency", "basecurrency"].into_iter().zip(texts) {
            let is_label =
                |text: &str| (1..=64).contains(&text.chars().count()) && !text.contains(char::is_control);
            if text.as_deref().is_some_and(|text| !is_label(text)) {
                return Err(invalid(format!("`{name}` must be 1 to 64 printable characters")));
            }
        }
        if let Some((name, _)) =
            self.facts.iter().flatten().find(|(_, fact)| !fact.is_string() && !fact.is_number())
        {
            return Err(invalid(format!("the fact {} must be text or a number", quoted(name.as_bytes()))));
        }
        let mut alone = InstrumentLayers::default();
        alone.add(ValueOrigin::User, self);
        let mut instrument = alone.resolve();
        // Without a regular session, only the syntax of the extended session can be checked.
        if self.session.is_none() && !instrument.extended_session.is_empty() {
            instrument.session = std::mem::take(&mut instrument.extended_session);
        }
        Calendar::new(&instrument).map(drop).map_err(invalid)
    }
}

impl From<&Instrument> for InstrumentSpec {
    fn from(instrument: &Instrument) -> Self {
        fn non_default<T: Default + PartialEq>(value: T) -> Option<T> {
            (value != T::default()).then_some(value)
        }
        let instrument = instrument.clone();
        Self {
            tickerid: Some(instrument.tickerid),
            kind: Some(instrument.kind),
            description: non_default(instrument.description),
            currency: Some(instrument.currency),
            basecurrency: non_default(instrument.base_currency),
            mintick: Some(instrument.mintick),
            mincontract: Some(instrument.mincontract),
            qty_step: Some(instrument.mincontract),
            pointvalue: Some(instrument.pointvalue),
            timezone: Some(instrument.timezone),
            session: Some(instrument.session),
            extended_session: non_default(instrument.extended_session),
            holidays: non_default(instrument.holidays),
            half_days: non_default(instrument.half_days.into_iter().collect()),
            facts: non_default(
                instrument.facts.into_iter().map(|(name, fact)| (name, fact.into())).collect(),
            ),
        }
    }
}

/// Normalises a value that was given as text: `"0.25"` is a number, and `"Stock"` is Pine's `"stock"`.
fn normalise_value(key: &str, text: &str) -> Value {
    match text.parse() {
        Ok(number) if NUMBER_KEYS.contains(&key) => Value::Number(number),
        _ if key == "type" => text.to_lowercase().into(),
        _ => text.into(),
    }
}

pub fn fact_text(fact: Value) -> String {
    fact.as_str().map_or_else(|| fact.to_string(), str::to_owned)
}

fn invalid(message: impl Into<String>) -> Error {
    Error::input("syminfo_unreadable", message)
}

fn unknown_key(key: &str) -> Error {
    let keys = || NUMBER_KEYS.into_iter().chain(OTHER_KEYS);
    let hint = match keys().find(|name| key.len() < 32 && strsim::damerau_levenshtein(name, key) <= 2) {
        Some(near) => format!("did you mean `{near}`?"),
        None => format!("the keys are {}", keys().collect::<Vec<_>>().join(", ")),
    };
    invalid(format!("an instrument has no key {}", quoted(key.as_bytes()))).hint(hint)
}
