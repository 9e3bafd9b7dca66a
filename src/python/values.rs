//! The values that Python gives for one input or setting of a sweep or a search.

use pineforge_base::error::{Result, invalid};
use pineforge_research::sweep::AxisValues;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(untagged)]
pub enum GivenValues {
    /// Ranges and lists in the syntax of the command line.
    Text(String),
    /// Exactly these values.
    List(Vec<String>),
}

impl GivenValues {
    /// `step` is the input's own, for a range that states none.
    pub fn read(&self, step: Option<f64>) -> Result<AxisValues, String> {
        match self {
            Self::Text(text) => AxisValues::parse(text, step),
            Self::List(texts) => AxisValues::list(texts.clone()),
        }
    }

    /// The values of `name` in the syntax of the command line, which is how a search takes them.
    pub fn to_text(&self, name: &str) -> Result<String> {
        let texts = match self {
            Self::Text(text) => return Ok(text.clone()),
            Self::List(texts) => texts,
        };
        let refuse = |why: &str| invalid("input", format!("cannot read the values of `{name}`: {why}"));
        let values = self.read(None).map_err(|why| refuse(&why))?;
        let text = texts.iter().map(|text| text.replace(',', "\\,")).collect::<Vec<_>>().join(",");
        match AxisValues::parse(&text, None) {
            Ok(read_back) if read_back == values => Ok(text),
            _ => Err(refuse("in a search, a listed value cannot look like a range or end in a backslash")),
        }
    }
}
