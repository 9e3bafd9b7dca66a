//! Emits user functions, each with a struct if it keeps state.

use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::body::BodyEmitter;
use super::{Emitter, rust_type};
use crate::types::Type;

/// A function that leads to more calls than this is watched as a slow call. A chain of functions that each
/// call the previous one twice takes exponential time, and can stall a bar without any loop.
const MAX_UNWATCHED_CALLS: usize = 10_000;

/// The facts that a caller needs about a function that has been emitted.
#[derive(Clone)]
pub(super) struct EmittedFunction {
    /// The struct that each call site owns, if the function keeps state.
    pub state: Option<Ident>,
    pub traced: bool,
    /// How many calls of other functions one call can lead to.
    pub calls: usize,
    pub uses_inputs: bool,
    pub uses_globals: bool,
    pub uses_bar_or_heap: bool,
}

impl Emitter<'_> {
    pub(super) fn function(&mut self, index: usize) -> EmittedFunction {
        if let Some(callable) = self.functions.get(&index) {
            return callable.clone();
        }
        let program = self.program;
        let function = &program.functions[index];
        let mut body = BodyEmitter::new(self, true);
        body.repeats = function.repeats;
        let (mut parameters, mut code) = (Vec::new(), TokenStream::new());
        for &var in &function.parameters {
            let (binding, ty) = (body.binding(var), rust_type(&program.variables[var.0].ty));
            parameters.push(quote!(#binding: #ty));
            code.extend(body.after_write(var));
        }
        code.extend(body.block(&function.body));
        if body.calls > MAX_UNWATCHED_CALLS {
            let cx = body.cx_at(function.body.at);
            code = quote!(#cx.slow_function(|cx| { #code }));
        }

        let BodyEmitter { fields, calls, uses_inputs, uses_globals, uses_bar_or_heap, .. } = body;
        parameters.extend(uses_inputs.then(|| quote!(inputs: &Inputs)));
        parameters.extend(uses_globals.then(|| quote!(globals: &Globals)));
        let result =
            Some(&function.body.ty).filter(|&ty| *ty != Type::Void).map(rust_type).map(|ty| quote!(-> #ty));
        let (declarations, trace) = (&fields.declarations, fields.trace_method());
        let state = (!declarations.is_empty()).then(|| self.names.camel(&function.name, "State"));
        self.state_structs.extend(state.clone());
        let name = self.names.function(index);
        self.items.extend(match &state {
            None => quote!(fn #name(#(#parameters,)* cx: &mut Context) #result { #code }),
            Some(state) => quote! {
                #[derive(Clone, Default)]
                struct #state { #(#declarations),* }

                impl #state {
                    fn call(&mut self, #(#parameters,)* cx: &mut Context) #result { #code }

                    #trace
                }
            },
        });
        let callable = EmittedFunction {
            state,
            traced: trace.is_some(),
            calls,
            uses_inputs,
            uses_globals,
            uses_bar_or_heap,
        };
        self.functions.entry(index).or_insert(callable).clone()
    }
}
