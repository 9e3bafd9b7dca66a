//! The code of one script, slice or function while it is being emitted, and the state it owns.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::names::Names;
use super::variables::Storage;
use crate::ir::VarId;
use crate::sources::Location;

pub(super) struct Body<'e, 'p> {
    pub emitter: &'e mut Emitter<'p>,
    pub is_function: bool,
    pub locals: Names,
    pub fields: Fields,
    pub variables: HashMap<VarId, Storage>,
    /// The variables that several parts of a long bar share.
    pub crossing: HashSet<VarId>,
    /// Whether the current code can run several times on one bar.
    pub repeats: bool,
    /// The variable being declared, which lends its name to the state of its value.
    pub declaring: Option<&'p str>,
    /// How many calls of functions one pass through the code can lead to.
    pub calls: usize,
    pub uses_inputs: bool,
    pub uses_globals: bool,
}

impl<'e, 'p> Body<'e, 'p> {
    pub fn new(emitter: &'e mut Emitter<'p>, is_function: bool) -> Self {
        Self {
            locals: emitter.names.locals(),
            emitter,
            is_function,
            fields: Fields::default(),
            variables: HashMap::new(),
            crossing: HashSet::new(),
            repeats: false,
            declaring: None,
            calls: 0,
            uses_inputs: false,
            uses_globals: false,
        }
    }

    /// A script owns its inputs and globals, and a function is lent them.
    pub fn inputs(&mut self) -> TokenStream {
        self.uses_inputs = true;
        if self.is_function { quote!(inputs) } else { quote!(self.inputs) }
    }

    pub fn globals(&mut self) -> TokenStream {
        self.uses_globals = true;
        if self.is_function { quote!(globals) } else { quote!(self.globals) }
    }

    /// The context, for a call that can fail.
    pub fn cx_at(&mut self, at: Location) -> TokenStream {
        let site = self.emitter.site_id(at);
        quote!(cx.at(#site))
    }

    /// A field for a call site's state.
    pub fn site(&mut self, name: &str, ty: TokenStream) -> Ident {
        self.fields.add(self.declaring.take().unwrap_or(name), ty)
    }
}

/// The fields of a state struct.
pub(super) struct Fields {
    names: Names,
    pub declarations: Vec<TokenStream>,
    /// Statements that show the collector what the fields hold.
    pub traces: Vec<TokenStream>,
}

impl Default for Fields {
    fn default() -> Self {
        Self { names: Names::fields(), declarations: Vec::new(), traces: Vec::new() }
    }
}

impl Fields {
    pub fn add(&mut self, name: &str, ty: TokenStream) -> Ident {
        let name = self.names.snake(name, "state");
        self.declarations.push(quote!(#name: #ty));
        name
    }

    /// Traces a field that knows how.
    pub fn trace(&mut self, field: impl quote::ToTokens) {
        self.traces.push(quote!(self.#field.trace(tracer);));
    }

    pub fn trace_method(&self) -> Option<TokenStream> {
        let traces = &self.traces;
        (!traces.is_empty()).then(|| quote!(fn trace(&self, tracer: &mut Tracer) { #(#traces)* }))
    }
}
