//! Takes secrets from the environment, which keeps them off the command line and out of the journal.

use std::env;

use pineforge_base::error::{Error, Result, invalid};

use super::template::placeholder_names;

/// Returns the value of the placeholder `env.NAME`. Only the user's own template may use this, since a script
/// could otherwise post any variable.
pub fn env_placeholder(name: &str) -> Option<String> {
    read_variable(name.strip_prefix("env.")?)
}

/// Checks that every `{{env.NAME}}` in the user's template has a value.
pub fn check_template(template: &str) -> Result<()> {
    let mut variables = placeholder_names(template).filter_map(|name| name.strip_prefix("env."));
    match variables.find(|name| read_variable(name).is_none()) {
        Some(name) => Err(unset_error("message", name)),
        None => Ok(()),
    }
}

/// Returns an option's value, or the variable's if it is `env:NAME`. A value that came from a file often ends
/// with a newline, so it is trimmed.
pub(super) fn resolve(option: &str, given: &str) -> Result<String> {
    let value = match given.strip_prefix("env:") {
        Some(name) => read_variable(name).ok_or_else(|| unset_error(option, name))?,
        None => given.into(),
    };
    Ok(value.trim().into())
}

/// An empty variable counts as unset, since that is how containers pass on a missing one.
fn read_variable(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn unset_error(option: &str, name: &str) -> Error {
    // After the slip `env:$URL`, the name is the secret itself. So only a name in the usual style is shown.
    let is_usual =
        !name.is_empty() && name.bytes().all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
    let variable =
        if is_usual { &format!("the environment variable {name}") } else { "an environment variable" };
    invalid(option, format!("`--{option}` names {variable}, which is empty or not set"))
}
