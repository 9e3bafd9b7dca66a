//! Reads `PINEFORGE_*` environment variables. A blank one counts as unset.

use std::env;
use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;

use pineforge_base::error::{Error, Result};
use pineforge_base::json::pairs;

/// An environment variable, named without the `PINEFORGE_` prefix.
#[derive(Clone, Copy)]
pub struct EnvVar(pub &'static str);

impl Display for EnvVar {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "PINEFORGE_{}", self.0)
    }
}

impl EnvVar {
    pub fn text(self) -> Option<String> {
        let text = env::var_os(self.to_string())?.to_string_lossy().trim().to_owned();
        (!text.is_empty()).then_some(text)
    }

    pub fn path(self) -> Option<PathBuf> {
        self.text().map(PathBuf::from)
    }

    /// Parses the value, if there is one. `expected` describes the valid values for the error message.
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
        pairs(&self.option_name(), &object.unwrap_or_default())
    }

    pub fn invalid(self, complaint: impl Display) -> Error {
        Error::input("run_request_invalid", format!("{self} {complaint}")).arg("option", self.option_name())
    }

    pub fn unsupported(self, complaint: impl Display) -> Error {
        Error { code: "setting_unsupported", ..self.invalid(complaint) }
    }

    /// The variable's name in an error's `args`.
    fn option_name(self) -> String {
        self.0.to_lowercase()
    }
}
