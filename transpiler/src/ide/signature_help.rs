//! Shows the overloads of the call that holds the cursor, and the parameter that is being given.

use pineforge_syntax::ast::ByteSpan;
use pineforge_syntax::cursor::{self, NameOwner, OpenCall, QualifiedName};

use super::Analysis;
use super::describe::Signature;
use super::index::unique;
use crate::types::Type;

pub struct SignatureHelp {
    /// Each overload, with the parameter that the cursor's argument goes to if it has one.
    pub overloads: Vec<(Signature, Option<usize>)>,
    pub active: usize,
}

impl Analysis {
    pub fn signature_help(&self, offset: u32) -> Option<SignatureHelp> {
        self.overloads(&cursor::context(self.text(), offset)?.call?)
    }

    pub(super) fn overloads(&self, call: &OpenCall) -> Option<SignatureHelp> {
        let QualifiedName { owner, span } = &call.callee;
        let name = self.text_at(*span);
        let path = match owner {
            NameOwner::Path(owner) => format!("{owner}.{name}"),
            NameOwner::None | NameOwner::Value => name.to_owned(),
        };
        let functions =
            self.index.functions(&path, span.start).into_iter().filter(|_| *owner != NameOwner::Value);
        let methods = self
            .owner_types(&call.callee)
            .into_iter()
            .flat_map(|ty| self.index.methods(&ty, name, span.start));
        let targets =
            unique(methods.map(|method| (method, true)).chain(functions.map(|function| (function, false))));

        let chosen = self.index.noted_calls(*span).first().and_then(|call| self.index.target_of(call));
        let chosen = targets.iter().position(|(target, _)| Some(*target) == chosen);
        let overloads = targets.into_iter().map(|(target, is_method)| {
            let signature = self.signature(target, if is_method { name } else { &path }, is_method);
            let parameter = active_parameter(&signature, call);
            (signature, parameter)
        });
        let overloads: Vec<_> = overloads.collect();
        let fits = |at: &usize| overloads[*at].1.is_some();
        let active = chosen.filter(fits).or_else(|| (0..overloads.len()).find(fits)).or(chosen).unwrap_or(0);
        (!overloads.is_empty()).then_some(SignatureHelp { overloads, active })
    }

    /// Returns the types of the value before a name's dot.
    pub(super) fn owner_types(&self, name: &QualifiedName) -> Vec<Type> {
        let start = name.span.start;
        let by_scope = match &name.owner {
            NameOwner::None => return Vec::new(),
            NameOwner::Path(path) => self.index.types_of_path(path, start),
            NameOwner::Value => Vec::new(),
        };
        // The cursor may be in the middle of the name that the checker saw.
        let rest = self.text()[start as usize..].chars().take_while(|&char| cursor::is_word_character(char));
        let noted = self.index.receivers(ByteSpan { start, end: start + rest.count() as u32 });
        if noted.is_empty() { by_scope } else { noted }
    }
}

fn active_parameter(signature: &Signature, call: &OpenCall) -> Option<usize> {
    let parameters = &signature.parameters;
    match &call.argument_name {
        Some(name) => parameters.iter().position(|parameter| parameter.name == *name),
        // After a named argument, the next must have a name too.
        None if !call.earlier_names.is_empty() => None,
        None if call.position < parameters.len() => Some(call.position),
        None => parameters.iter().position(|parameter| parameter.repeats),
    }
}
