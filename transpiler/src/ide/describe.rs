//! Describes symbols and built-ins in Pine's terms, for hovers, completions and signatures.

use std::ops::Range;

use pineforge_syntax::ast::ByteSpan;

use super::Analysis;
use super::comments::DocComment;
use super::index::{Symbol, SymbolKind, Target, unique};
use crate::builtins::{Builtin, BuiltinParameter};
use crate::sources::Location;
use crate::types::{Qualifier, Type};

pub struct Hover {
    pub span: ByteSpan,
    /// The definition, as Pine.
    pub code: String,
    pub description: String,
}

#[derive(Debug, PartialEq)]
pub struct Signature {
    pub label: String,
    pub description: String,
    pub parameters: Vec<SignatureParameter>,
}

#[derive(Debug, PartialEq)]
pub struct SignatureParameter {
    pub name: String,
    /// The parameter's bytes in the signature's label.
    pub range: Range<usize>,
    pub description: String,
    /// Whether it takes any number of arguments.
    pub repeats: bool,
}

impl Analysis {
    pub fn hover(&self, offset: u32) -> Option<Hover> {
        let reference = self.index.reference_at(offset)?;
        let first = *reference.targets.first()?;
        let code = reference.targets.iter().map(|&target| match target {
            Target::Symbol(id) if self.index.symbols[id].is_type() => {
                self.type_listing(&self.index.symbols[id])
            }
            // A method is written without its namespace, which its first parameter needs.
            Target::Builtin(builtin)
                if self.index.builtins(self.text_at(reference.span)).all(|named| named != builtin) =>
            {
                self.label(target, builtin.name)
            }
            _ => self.label(target, self.text_at(reference.span)),
        });
        Some(Hover {
            span: reference.span,
            code: unique(code).join("\n"),
            description: self.description(first),
        })
    }

    /// Returns a definition on one line. `name` is what the script calls it.
    pub(super) fn label(&self, target: Target, name: &str) -> String {
        match target {
            Target::Builtin(builtin) if !builtin.is_function() => {
                format!("{} {name}", builtin_result(builtin))
            }
            Target::Symbol(id) if !self.index.symbols[id].is_function() => {
                self.symbol_label(&self.index.symbols[id])
            }
            _ => self.signature(target, name, false).label,
        }
    }

    pub(super) fn description(&self, target: Target) -> String {
        match target {
            Target::Builtin(builtin) => builtin.description.clone(),
            Target::Symbol(id) => {
                let symbol = &self.index.symbols[id];
                match symbol.parent {
                    Some(parent) => self.doc_comment(&self.index.symbols[parent]).about(&symbol.name),
                    None => self.doc_comment(symbol).summary(),
                }
            }
        }
    }

    /// Describes a function, or a type's constructor. A method's call does not list its first parameter.
    pub(super) fn signature(&self, target: Target, name: &str, is_method_call: bool) -> Signature {
        let parameter = |name: &str, description, repeats| SignatureParameter {
            name: name.into(),
            range: 0..0,
            description,
            repeats,
        };
        let (mut label, result, parameters): (_, _, Vec<_>) = match target {
            Target::Builtin(builtin) => {
                let describe = |given: &BuiltinParameter| {
                    (parameter_label(given), parameter(given.name, String::new(), given.variadic))
                };
                let generics: Vec<_> = builtin.type_parameters.iter().map(char::to_string).collect();
                let head = if generics.is_empty() {
                    name.into()
                } else {
                    format!("{name}<{}>", generics.join(", "))
                };
                (head, Some(builtin_result(builtin)), builtin.parameters().iter().map(describe).collect())
            }
            Target::Symbol(id) => {
                let (symbol, comment) = (&self.index.symbols[id], self.doc_comment(&self.index.symbols[id]));
                let children = symbol.children.iter().map(|&child| &self.index.symbols[child]);
                let describe = |child: &Symbol| {
                    (self.as_written(child), parameter(&child.name, comment.about(&child.name), false))
                };
                let result =
                    if symbol.is_type() { Some(symbol.name.clone()) } else { self.inferred_type(symbol) };
                (name.into(), result, children.map(describe).collect())
            }
        };
        label.push('(');
        let mut listed = Vec::new();
        for (text, parameter) in parameters.into_iter().skip(usize::from(is_method_call)) {
            label += if listed.is_empty() { "" } else { ", " };
            listed.push(SignatureParameter { range: label.len()..label.len() + text.len(), ..parameter });
            label += &text;
        }
        label.push(')');
        label.extend(result.map(|result| format!(" → {result}")));
        Signature { label, description: self.description(target), parameters: listed }
    }

    fn symbol_label(&self, symbol: &Symbol) -> String {
        match (symbol.kind, self.inferred_type(symbol)) {
            (SymbolKind::Type, _) => format!("type {}", symbol.name),
            (SymbolKind::Enum, _) => format!("enum {}", symbol.name),
            (SymbolKind::Namespace, _) => self.text_at(symbol.extent).into(),
            (_, Some(ty)) if symbol.written_type.is_none() => format!("{ty} {}", self.as_written(symbol)),
            _ => self.as_written(symbol),
        }
    }

    fn type_listing(&self, symbol: &Symbol) -> String {
        let lines = symbol
            .children
            .iter()
            .map(|&child| format!("\n    {}", self.as_written(&self.index.symbols[child])));
        self.symbol_label(symbol) + &lines.collect::<String>()
    }

    fn as_written(&self, symbol: &Symbol) -> String {
        let ty = symbol.written_type.as_ref().map(|ty| format!("{ty} ")).unwrap_or_default();
        let default = symbol
            .default
            .map(|span| format!(" = {}", self.loaded.sources.text_at(Location { span, ..symbol.at })));
        format!("{ty}{}{}", symbol.name, default.unwrap_or_default())
    }

    /// Returns the strongest qualifier, and every type, that the checker found for a variable or a function's result.
    fn inferred_type(&self, symbol: &Symbol) -> Option<String> {
        let values = self.index.notes.values.get(&symbol.at)?.iter().filter(|(ty, _)| *ty != Type::Error);
        let qualifier = values.clone().map(|(_, qualifier)| *qualifier).max()?;
        let is_plain = |ty: &Type| ty.is_reference() || matches!(ty, Type::Void | Type::Tuple(_));
        let types = unique(values.clone().map(|(ty, _)| ty.to_string())).join(" | ");
        Some(if values.clone().all(|(ty, _)| is_plain(ty)) { types } else { format!("{qualifier} {types}") })
    }

    fn doc_comment(&self, symbol: &Symbol) -> DocComment<'_> {
        DocComment::above(self.loaded.sources.text(symbol.at.file), symbol.extent.start)
    }
}

fn builtin_result(builtin: &Builtin) -> String {
    readable(builtin.signature.rsplit(" -> ").next().unwrap_or_default())
}

fn parameter_label(parameter: &BuiltinParameter) -> String {
    let qualifier = if parameter.qualifier == Qualifier::Series {
        String::new()
    } else {
        format!("{} ", parameter.qualifier)
    };
    let dots = if parameter.variadic { "..." } else { "" };
    let default =
        parameter.default.as_ref().map(|default| format!(" = {}", default.text)).unwrap_or_default();
    format!("{qualifier}{} {dots}{}{default}", readable(parameter.type_name), parameter.name)
}

/// Replaces the table's own names for types.
fn readable(type_name: &str) -> String {
    type_name.replace("nabool", "bool").replace('N', "int/float")
}
