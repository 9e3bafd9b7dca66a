//! The emitter's state for one script, slice or function, and the fields of its generated struct.

use std::collections::{HashMap, HashSet};

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::Emitter;
use super::names::IdentAllocator;
use super::variables::VariableStorage;
use crate::ir::VarId;
use crate::sources::Location;

pub(super) struct BodyEmitter<'e, 'p> {
    pub emitter: &'e mut Emitter<'p>,
    pub is_function: bool,
    pub locals: IdentAllocator,
    pub fields: StateFields,
    pub variables: HashMap<VarId, VariableStorage>,
    /// The variables that several parts of a split `on_bar` use, which must therefore be fields.
    pub shared_between_parts: HashSet<VarId>,
    /// Whether the current code can run several times on one bar.
    pub repeats: bool,
    /// The variable being declared. The state field of its value is named after it.
    pub declaring: Option<&'p str>,
    /// How many function calls one run of this code can lead to, counting a loop's body once.
    pub calls: usize,
    pub uses_inputs: bool,
    pub uses_globals: bool,
    /// Whether the code might read the current bar's prices or allocate, and not only know the bar's index.
    pub uses_bar_or_heap: bool,
    /// How many columns of numbers, of flags and of fixed values the code uses.
    pub columns: [usize; 3],
    /// Whether the code is not run on some bars.
    pub skips_bars: bool,
}

impl<'e, 'p> BodyEmitter<'e, 'p> {
    pub fn new(emitter: &'e mut Emitter<'p>, is_function: bool) -> Self {
        Self {
            locals: emitter.names.locals(),
            emitter,
            is_function,
            fields: StateFields::default(),
            variables: HashMap::new(),
            shared_between_parts: HashSet::new(),
            repeats: false,
            declaring: None,
            calls: 0,
            uses_inputs: false,
            uses_globals: false,
            uses_bar_or_heap: false,
            columns: [0; 3],
            skips_bars: false,
        }
    }

    /// Returns the path to the inputs. A script owns its inputs and globals, and a function borrows them.
    pub fn inputs(&mut self) -> TokenStream {
        self.uses_inputs = true;
        if self.is_function { quote!(inputs) } else { quote!(self.inputs) }
    }

    pub fn globals(&mut self) -> TokenStream {
        self.uses_globals = true;
        if self.is_function { quote!(globals) } else { quote!(self.globals) }
    }

    /// Returns code that records the call site in the context and evaluates to it, for a call that can fail.
    pub fn cx_at(&mut self, at: Location) -> TokenStream {
        let site = self.emitter.site_id(at);
        quote!(cx.at(#site))
    }

    /// Adds a field for a call site's state.
    pub fn add_state_field(&mut self, name: &str, ty: TokenStream) -> Ident {
        self.fields.add(self.declaring.take().unwrap_or(name), ty)
    }
}

/// The fields of a state struct.
pub(super) struct StateFields {
    names: IdentAllocator,
    pub declarations: Vec<TokenStream>,
    /// The statements that report the fields' heap values to the garbage collector.
    pub traces: Vec<TokenStream>,
    /// What the fields need at the start of each bar.
    pub bar_starts: TokenStream,
}

impl Default for StateFields {
    fn default() -> Self {
        Self {
            names: IdentAllocator::fields(),
            declarations: Vec::new(),
            traces: Vec::new(),
            bar_starts: TokenStream::new(),
        }
    }
}

impl StateFields {
    pub fn add(&mut self, name: &str, ty: TokenStream) -> Ident {
        let name = self.names.snake(name, "state");
        self.declarations.push(quote!(#name: #ty));
        name
    }

    /// Traces a field whose type has a `trace` method.
    pub fn trace(&mut self, field: impl quote::ToTokens) {
        self.traces.push(quote!(self.#field.trace(tracer);));
    }

    pub fn trace_method(&self) -> Option<TokenStream> {
        let traces = &self.traces;
        (!traces.is_empty()).then(|| quote!(fn trace(&self, tracer: &mut Tracer) { #(#traces)* }))
    }
}
