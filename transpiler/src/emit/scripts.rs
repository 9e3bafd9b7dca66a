//! Emits the structs for the main script, its signals and its slices.

use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::body::BodyEmitter;
use super::{Emitter, names, usage};
use crate::ir::TypedExpr;

/// The parts of a script's struct, before it has a name.
struct ScriptCode {
    fields: Vec<TokenStream>,
    /// The script's first state.
    initial: TokenStream,
    methods: TokenStream,
    traces: Vec<TokenStream>,
    has_columns: bool,
    uses_bar_or_heap: bool,
}

impl ScriptCode {
    /// `next_bar` moves the script on.
    fn named(&self, name: &Ident, has_signals: bool, next_bar: TokenStream) -> TokenStream {
        let Self { fields, initial, methods, traces, has_columns, .. } = self;
        let start = if has_signals {
            quote!(Signals::attach(Box::new(#initial), cx))
        } else {
            quote!(Box::new(#initial))
        };
        let columns = has_columns.then(|| {
            quote!(
                fn columns(&mut self) -> Option<ColumnsMut<'_>> {
                    Some(self.columns.as_mut())
                }
            )
        });
        quote! {
            #[derive(Clone, Default)]
            struct #name { #(#fields),* }

            impl #name {
                fn new(cx: &mut Context) -> Box<dyn Script> {
                    #start
                }

                #methods
            }

            impl Script for #name {
                fn run(&mut self, cx: &mut Context) {
                    loop {
                        self.on_bar(cx);
                        if !#next_bar {
                            break;
                        }
                    }
                }

                fn trace(&self, tracer: &mut Tracer) { #(#traces)* }

                fn snapshot(&self) -> Box<dyn Script> {
                    Box::new(self.clone())
                }

                #columns
            }
        }
    }
}

impl<'p> Emitter<'p> {
    pub(super) fn main(&mut self) -> TokenStream {
        let program = self.program;
        let (signals, has_signals) = (self.signals(), !program.signals.is_empty());
        let next_bar = match program.active_bars {
            Some(_) => {
                quote!(cx.next_active_bar(self.columns.first_bar, |row, cx| self.active_bars(row, cx)))
            }
            None => quote!(cx.next_bar()),
        };
        let script = self.script(
            &program.main,
            program.active_bars.as_ref(),
            has_signals || program.active_bars.is_some(),
        );
        let script = script.named(&names::ident("Main"), has_signals, next_bar);
        quote!(#signals #script)
    }

    pub(super) fn slice(&mut self, index: usize) -> Ident {
        if let Some(name) = self.slices.get(&index) {
            return name.clone();
        }
        let script = self.script(&self.program.slices[index], None, false);
        let next_bar = if script.uses_bar_or_heap || !self.program.is_optimised {
            quote!(cx.next_requested_bar())
        } else {
            quote!(cx.next_bar_index())
        };
        let named = |name: &Ident| script.named(name, false, next_bar.clone());
        let name = self.slice_code.entry(named(&format_ident!("Slice")).to_string()).or_insert_with(|| {
            let name = self.names.camel("", "Slice");
            self.items.extend(named(&name));
            self.state_structs.push(name.clone());
            name
        });
        self.slices.entry(index).or_insert(name.clone()).clone()
    }

    fn signals(&mut self) -> Option<TokenStream> {
        let statements = Some(&self.program.signals).filter(|statements| !statements.is_empty())?;
        let mut body = BodyEmitter::new(self, false);
        let parts = body.parts(statements);
        let methods = method(
            &names::ident("describe"),
            &quote!(graph: &mut Graph, cx: &mut Context),
            &quote!(graph, cx),
            parts,
        );
        let ScriptCode { fields, initial, .. } = body.into_script(TokenStream::new(), false);
        Some(quote! {
            #[derive(Default)]
            struct Signals { #(#fields),* }

            impl Signals {
                fn attach(script: Box<dyn Script>, cx: &mut Context) -> Box<dyn Script> {
                    let mut signals = #initial;
                    with_signals(script, &mut |graph, cx| signals.describe(graph, cx), cx)
                }

                #[cold]
                #methods
            }
        })
    }

    fn script(
        &mut self,
        statements: &'p [TypedExpr],
        active_bars: Option<&'p TypedExpr>,
        needs_columns: bool,
    ) -> ScriptCode {
        let mut body = BodyEmitter::new(self, false);
        body.skips_bars = active_bars.is_some();
        let mut parts = body.parts(statements);
        if let Some(first) = parts.first_mut() {
            let bar_starts = &body.fields.bar_starts;
            *first = quote!(#bar_starts #first);
        }
        let has_columns = needs_columns || body.columns != [0; 3];
        let row = has_columns.then(|| quote!(let row = self.columns.row(&cx.frame);));
        let parts = parts.into_iter().map(|part| quote!(#row #part)).collect();
        let mut methods = method(&names::ident("on_bar"), &quote!(cx: &mut Context), &quote!(cx), parts);
        if let Some(active_bars) = active_bars {
            let code = body.block(active_bars);
            methods.extend(quote!(fn active_bars(&self, row: usize, cx: &mut Context) -> u64 { #code }));
        }
        body.into_script(methods, has_columns)
    }
}

impl<'p> BodyEmitter<'_, 'p> {
    fn parts(&mut self, statements: &'p [TypedExpr]) -> Vec<TokenStream> {
        let parts;
        (parts, self.shared_between_parts) = usage::split(statements);
        parts.into_iter().map(|part| self.statements(part)).collect()
    }

    fn into_script(self, methods: TokenStream, has_columns: bool) -> ScriptCode {
        let Self { emitter, mut fields, uses_inputs, uses_globals, columns, uses_bar_or_heap, .. } = self;
        if has_columns {
            let columns = columns.map(Literal::usize_unsuffixed);
            fields.declarations.insert(0, quote!(columns: Columns<#(#columns),*>));
        }
        if uses_globals {
            let is_traced = !emitter.global_fields.traces.is_empty();
            fields.declarations.insert(0, quote!(globals: Globals));
            fields.traces.extend(is_traced.then(|| quote!(self.globals.trace(tracer);)));
        }
        let mut initial = quote!(Self::default());
        if uses_inputs {
            fields.declarations.insert(0, quote!(inputs: Inputs));
            initial = quote!(Self { inputs: Inputs::read(cx), ..#initial });
        }
        ScriptCode {
            fields: fields.declarations,
            initial,
            methods,
            traces: fields.traces,
            has_columns,
            uses_bar_or_heap,
        }
    }
}

/// A method that runs `parts` in turn. If there are several, each is a method of its own.
fn method(
    name: &Ident,
    parameters: &TokenStream,
    arguments: &TokenStream,
    parts: Vec<TokenStream>,
) -> TokenStream {
    if parts.len() <= 1 {
        return quote!(fn #name(&mut self, #parameters) { #(#parts)* });
    }
    let names: Vec<_> = (1..=parts.len()).map(|number| format_ident!("part_{number}")).collect();
    quote! {
        fn #name(&mut self, #parameters) { #(self.#names(#arguments);)* }

        #(#[inline(never)] fn #names(&mut self, #parameters) { #parts })*
    }
}
