//! Emits the structs and functions for the script, its slices and its user functions.

use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

use super::body::BodyEmitter;
use super::{Emitter, rust_type, usage};
use crate::ir::TypedExpr;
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
}

/// The emitted code of a script or a slice, before its struct has a name.
pub(super) struct ScriptCode {
    fields: Vec<TokenStream>,
    methods: TokenStream,
    traces: Vec<TokenStream>,
}

impl ScriptCode {
    pub fn named(&self, name: &Ident) -> TokenStream {
        let Self { fields, methods, traces } = self;
        let next_bar = if name == "Main" { quote!(next_bar) } else { quote!(next_requested_bar) };
        quote! {
            #[derive(Clone, Default)]
            struct #name { #(#fields),* }

            impl #name { #methods }

            impl Script for #name {
                fn run(&mut self, cx: &mut Context) {
                    loop {
                        self.on_bar(cx);
                        if !cx.#next_bar() {
                            break;
                        }
                    }
                }

                fn trace(&self, tracer: &mut Tracer) { #(#traces)* }

                fn snapshot(&self) -> Box<dyn Script> {
                    Box::new(self.clone())
                }
            }
        }
    }
}

impl<'p> Emitter<'p> {
    pub(super) fn script(&mut self, statements: &'p [TypedExpr]) -> ScriptCode {
        let traced_globals = !self.global_fields.traces.is_empty();
        let mut body = BodyEmitter::new(self, false);
        let (parts, shared_between_parts) = usage::split(statements);
        body.shared_between_parts = shared_between_parts;
        let mut parts: Vec<_> = parts.into_iter().map(|part| body.statements(part)).collect();
        let (on_bar, parts) = if parts.len() > 1 {
            let names: Vec<_> = (1..=parts.len()).map(|number| format_ident!("part_{number}")).collect();
            (
                quote!(#(self.#names(cx);)*),
                quote!(#(#[inline(never)] fn #names(&mut self, cx: &mut Context) { #parts })*),
            )
        } else {
            (parts.pop().unwrap_or_default(), TokenStream::new())
        };

        let BodyEmitter { mut fields, uses_inputs, uses_globals, .. } = body;
        if uses_globals {
            fields.declarations.insert(0, quote!(globals: Globals));
            fields.traces.extend(traced_globals.then(|| quote!(self.globals.trace(tracer);)));
        }
        let mut initial = quote!(Self::default());
        if uses_inputs {
            fields.declarations.insert(0, quote!(inputs: Inputs));
            initial = quote!(Self { inputs: Inputs::read(cx), ..#initial });
        }
        let methods = quote! {
            fn new(cx: &Context) -> Box<dyn Script> {
                Box::new(#initial)
            }

            fn on_bar(&mut self, cx: &mut Context) { #on_bar }

            #parts
        };
        ScriptCode { fields: fields.declarations, methods, traces: fields.traces }
    }

    pub(super) fn slice(&mut self, index: usize) -> Ident {
        if let Some(name) = self.slices.get(&index) {
            return name.clone();
        }
        let script = self.script(&self.program.slices[index]);
        let code = script.named(&format_ident!("Slice")).to_string();
        let name = self.slice_code.entry(code).or_insert_with(|| {
            let name = self.names.camel("", "Slice");
            self.items.extend(script.named(&name));
            self.state_structs.push(name.clone());
            name
        });
        self.slices.entry(index).or_insert(name.clone()).clone()
    }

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

        let BodyEmitter { fields, calls, uses_inputs, uses_globals, .. } = body;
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
        let callable = EmittedFunction { state, traced: trace.is_some(), calls, uses_inputs, uses_globals };
        self.functions.entry(index).or_insert(callable).clone()
    }
}
