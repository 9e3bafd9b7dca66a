//! Reading `PINEFORGE_*` variables. A blank one counts as unset.

use std::env;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use pineforge_base::error::{Error, Result};
use pineforge_base::json::pairs;

/// A variable, by its name without the prefix.
#[derive(Clone, Copy)]
pub struct Variable(pub &'static str);

impl Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PINEFORGE_{}", self.0)
    }
}

impl Variable {
    pub fn text(self) -> Option<String> {
        let text = env::var_os(self.to_string())?.to_string_lossy().trim().to_owned();
        (!text.is_empty()).then_some(text)
    }

    pub fn path(self) -> Option<PathBuf> {
        self.text().map(PathBuf::from)
    }

    /// The value as `parse` reads it. `expected` words what that accepts.
    pub fn read<T>(self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        let read = |text: String| {
            parse(&text).ok_or_else(|| self.invalid(format_args!("must be {expected}, not `{text}`")))
        };
        self.text().map(read).transpose()
    }

    pub fn integer<T: FromStr>(self) -> Result<Option<T>> {
        self.read("a whole number", |text| text.parse().ok())
    }

    pub fn flag(self) -> Result<Option<bool>> {
        self.read("true or false", |text| match text.to_lowercase().as_str() {
            "1" | "true" | "yes" | "on" => Some(true),
            "0" | "false" | "no" | "off" => Some(false),
            _ => None,
        })
    }

    /// The names and values of a JSON object.
    pub fn pairs(self) -> Result<Vec<(String, String)>> {
        let object =
            self.read(r#"a JSON object such as {"name": 1}"#, |text| serde_json::from_str(text).ok())?;
        pairs(&self.option(), &object.unwrap_or_default())
    }

    pub fn invalid(self, complaint: impl Display) -> Error {
        Error::input("run_request_invalid", format!("{self} {complaint}")).arg("option", self.option())
    }

    pub fn unsupported(self, complaint: impl Display) -> Error {
        Error { code: "setting_unsupported", ..self.invalid(complaint) }
    }

    fn option(self) -> String {
        self.0.to_lowercase()
    }
}
