//! The built-in table as a reference, for `pineforge coverage`, the manual and MCP.

use std::collections::HashMap;

use serde::Serialize;

use crate::builtins::{self, Row};
use crate::sources::closest;
use crate::types::Qualifier;

/// A function with all its overloads, a variable or a constant.
#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: &'static str,
    pub kind: EntryKind,
    pub topic: &'static str,
    pub description: String,
    pub versions: Vec<u32>,
    /// What v4 calls it, if not `name`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub v4_name: Option<&'static str>,
    pub overloads: Vec<Overload>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum EntryKind {
    Function,
    Variable,
    Constant,
}

#[derive(Clone, Debug, Serialize)]
pub struct Overload {
    pub signature: String,
    pub versions: Vec<u32>,
    pub parameters: Vec<Parameter>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Parameter {
    pub name: &'static str,
    /// The strongest qualifier that it takes.
    pub qualifier: String,
    #[serde(rename = "type")]
    pub type_name: String,
    pub default: Option<&'static str>,
    pub repeats: bool,
}

/// Every built-in, topic by topic.
pub fn entries() -> Vec<Entry> {
    let (mut entries, mut positions) = (Vec::new(), HashMap::new());
    let v4_names: HashMap<_, _> = builtins::renamed(4).map(|(old, later)| (later, old)).collect();
    for row in builtins::all() {
        let (name, kind, topic) = (row.name, kind(row), row.topic);
        let position = *positions.entry((name, kind)).or_insert_with(|| {
            let (description, v4_name) = (row.description.clone(), v4_names.get(name).copied());
            entries.push(Entry {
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
        entries[position].add(row);
    }
    entries
}

/// The built-ins of this name, or else those in this namespace or topic.
pub fn find(query: &str) -> Vec<Entry> {
    let query = query.trim().trim_end_matches("()").trim_end_matches(".*");
    let (exact, others): (Vec<_>, Vec<_>) =
        entries().into_iter().partition(|entry| entry.name == query || entry.v4_name == Some(query));
    let within = |entry: &Entry| {
        entry.topic == query || entry.name.strip_prefix(query).is_some_and(|rest| rest.starts_with('.'))
    };
    exact.into_iter().chain(others.into_iter().filter(within)).collect()
}

/// The built-in that `query` is most likely a misspelling of.
pub fn suggestion(query: &str) -> Option<String> {
    closest(query, builtins::all().map(|row| row.name))
}

impl Entry {
    fn add(&mut self, row: &Row) {
        let signature = row.signature.replace("nabool", "bool");
        let position =
            self.overloads.iter().position(|known| known.signature == signature).unwrap_or_else(|| {
                let parameters = row.parameters().iter().map(|parameter| Parameter {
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
                (4..=6).filter(|version| versions.contains(version) || row.exists_in(*version)).collect();
        }
    }
}

fn kind(row: &Row) -> EntryKind {
    match row.qualifier {
        _ if row.is_function() => EntryKind::Function,
        Qualifier::Const => EntryKind::Constant,
        _ => EntryKind::Variable,
    }
}
