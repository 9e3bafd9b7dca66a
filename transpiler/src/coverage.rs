//! The built-in table as a reference, for `pineforge coverage`, the manual and MCP.

use std::collections::HashMap;

use serde::Serialize;

use crate::builtins::{self, Builtin};
use crate::sources::closest_name;
use crate::types::Qualifier;

/// One built-in name: a function with all its overloads, a variable or a constant.
#[derive(Clone, Debug, Serialize)]
pub struct CoverageEntry {
    pub name: &'static str,
    pub kind: CoverageEntryKind,
    pub topic: &'static str,
    pub description: String,
    pub versions: Vec<u32>,
    /// The name in Pine v4, if it differs from `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub v4_name: Option<&'static str>,
    pub overloads: Vec<Overload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CoverageEntryKind {
    Function,
    Variable,
    Constant,
}

#[derive(Clone, Debug, Serialize)]
pub struct Overload {
    pub signature: String,
    pub versions: Vec<u32>,
    pub parameters: Vec<CoverageParameter>,
}

#[derive(Clone, Debug, Serialize)]
pub struct CoverageParameter {
    pub name: &'static str,
    /// The strongest qualifier that an argument may have.
    pub qualifier: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub default: Option<&'static str>,
    pub repeats: bool,
}

/// Returns every built-in, topic by topic.
pub fn entries() -> Vec<CoverageEntry> {
    let (mut entries, mut positions) = (Vec::new(), HashMap::new());
    let v4_names: HashMap<_, _> = builtins::renamed(4).map(|(old, later)| (later, old)).collect();
    for builtin in builtins::all() {
        let (name, kind, topic) = (builtin.name, entry_kind(builtin), builtin.topic);
        let position = *positions.entry((name, kind)).or_insert_with(|| {
            let (description, v4_name) = (builtin.description.clone(), v4_names.get(name).copied());
            entries.push(CoverageEntry {
                name,
                kind,
                topic,
                description,
                versions: Vec::new(),
                v4_name,
                overloads: Vec::new(),
            });
            entries.len() - 1
        });
        entries[position].add_overload(builtin);
    }
    entries
}

/// Returns the built-ins called `query`, followed by those in the namespace or topic of that name.
pub fn find(query: &str) -> Vec<CoverageEntry> {
    let query = query.trim().trim_end_matches("()").trim_end_matches(".*");
    let (exact, others): (Vec<_>, Vec<_>) =
        entries().into_iter().partition(|entry| entry.name == query || entry.v4_name == Some(query));
    let is_in_group = |entry: &CoverageEntry| {
        entry.topic == query || entry.name.strip_prefix(query).is_some_and(|rest| rest.starts_with('.'))
    };
    exact.into_iter().chain(others.into_iter().filter(is_in_group)).collect()
}

/// The built-in that `query` is most likely a misspelling of.
pub fn suggestion(query: &str) -> Option<String> {
    closest_name(query, builtins::all().map(|builtin| builtin.name))
}

impl CoverageEntry {
    fn add_overload(&mut self, builtin: &Builtin) {
        let signature = builtin.signature.replace("nabool", "bool");
        let position =
            self.overloads.iter().position(|overload| overload.signature == signature).unwrap_or_else(|| {
                let parameters = builtin.parameters().iter().map(|parameter| CoverageParameter {
                    name: parameter.name,
                    qualifier: parameter.qualifier.to_string(),
                    type_name: parameter.type_name.replace("nabool", "bool"),
                    default: parameter.default.as_ref().map(|default| default.text),
                    repeats: parameter.variadic,
                });
                self.overloads.push(Overload {
                    signature,
                    versions: Vec::new(),
                    parameters: parameters.collect(),
                });
                self.overloads.len() - 1
            });
        for versions in [&mut self.overloads[position].versions, &mut self.versions] {
            *versions =
                (4..=6).filter(|version| versions.contains(version) || builtin.exists_in(*version)).collect();
        }
    }
}

fn entry_kind(builtin: &Builtin) -> CoverageEntryKind {
    match builtin.qualifier {
        _ if builtin.is_function() => CoverageEntryKind::Function,
        Qualifier::Const => CoverageEntryKind::Constant,
        _ => CoverageEntryKind::Variable,
    }
}
