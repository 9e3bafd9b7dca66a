//! Decides where variables are stored, and emits their reads and writes.

use pineforge_syntax::ast::Persistence;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::body::{BodyEmitter, StateFields};
use super::usage::HistoryDepth;
use super::{Emitter, rust_type, tuple};
use crate::ir::{TypedExpr, TypedVariable, VarId};
use crate::types::Type;

#[derive(Clone)]
pub(super) struct VariableStorage {
    place: StorageKind,
    history: Option<(Ident, HistoryDepth)>,
    /// The field that keeps a drawing from being collected, for a variable that persists or has a history.
    held: Option<Ident>,
}

#[derive(Clone)]
enum StorageKind {
    Local(Ident),
    Field(Ident),
    Varip(Ident),
}

impl VariableStorage {
    /// Adds the fields that a variable needs. `local` is its name if it need not outlive its block.
    fn new(
        variable: &TypedVariable,
        history: Option<HistoryDepth>,
        fields: &mut StateFields,
        local: Option<Ident>,
    ) -> Self {
        let (name, ty) = (&variable.name, &variable.ty);
        let place = match (local, variable.persistence) {
            (Some(local), _) => StorageKind::Local(local),
            (None, Persistence::Varip) => StorageKind::Varip(fields.add(name, quote!(Varip))),
            (None, Persistence::Var | Persistence::EachBar) => {
                StorageKind::Field(fields.add(name, rust_type(ty)))
            }
        };
        let history = history.map(|depth| {
            let ty = match depth {
                HistoryDepth::Short => quote!(ShortHistory),
                HistoryDepth::Ring(size) => {
                    let size = Literal::usize_unsuffixed(size);
                    quote!(History<#size>)
                }
                HistoryDepth::Deep => quote!(DeepHistory),
            };
            let field = fields.add(&format!("{name} history"), ty);
            fields
                .bar_starts
                .extend((depth == HistoryDepth::Short).then(|| quote!(self.#field.begin_bar();)));
            (field, depth)
        });
        if ty.is_traced() {
            history.iter().for_each(|(history, _)| fields.trace(history));
            match &place {
                StorageKind::Varip(field) => fields.trace(field),
                StorageKind::Field(field) if variable.persistence == Persistence::Var => {
                    fields.traces.push(quote!(tracer.mark(self.#field.into());));
                }
                StorageKind::Field(_) | StorageKind::Local(_) => {}
            }
        }
        let holds = matches!(ty, Type::Drawing(_))
            && (history.is_some() || variable.persistence != Persistence::EachBar);
        let held = holds.then(|| fields.add(&format!("{name} held"), quote!(Drawing)));
        Self { place, history, held }
    }
}

impl Emitter<'_> {
    pub(super) fn declare_globals(&mut self) {
        for &var in &self.usage.captured {
            let storage = VariableStorage::new(
                &self.program.variables[var.0],
                self.usage.history.get(&var).copied(),
                &mut self.global_fields,
                None,
            );
            self.globals.insert(var, storage);
        }
    }
}

impl<'p> BodyEmitter<'_, 'p> {
    fn variable(&self, var: VarId) -> &'p TypedVariable {
        &self.emitter.program.variables[var.0]
    }

    /// Returns the variable's storage, made on first use, and the path to the struct that holds its fields.
    fn storage(&mut self, var: VarId) -> (VariableStorage, TokenStream) {
        if let Some(storage) = self.emitter.globals.get(&var) {
            return (storage.clone(), self.globals());
        }
        let variable = self.variable(var);
        let storage = self.variables.entry(var).or_insert_with(|| {
            let is_local =
                variable.persistence == Persistence::EachBar && !self.shared_between_parts.contains(&var);
            let local = is_local.then(|| self.locals.snake(&variable.name, "value"));
            // Only a script, and not a function, knows when a bar begins.
            let history = self.emitter.usage.history.get(&var).map(|&depth| match depth {
                HistoryDepth::Ring(..=2) if !self.is_function && self.emitter.program.is_optimised => {
                    HistoryDepth::Short
                }
                other => other,
            });
            VariableStorage::new(variable, history, &mut self.fields, local)
        });
        (storage.clone(), quote!(self))
    }

    pub(super) fn read(&mut self, var: VarId) -> TokenStream {
        let (storage, owner) = self.storage(var);
        let ty = rust_type(&self.variable(var).ty);
        match storage.place {
            StorageKind::Local(name) => quote!(#name),
            StorageKind::Field(name) => quote!(#owner.#name),
            StorageKind::Varip(name) => quote!(#owner.#name.value().get::<#ty>()),
        }
    }

    /// Emits `var[offset]` as a `Value`.
    pub(super) fn read_history(&mut self, var: VarId, offset: &'p TypedExpr) -> TokenStream {
        let (storage, owner) = self.storage(var);
        let (history, depth) = storage.history.expect("every indexed variable has a history");
        match (depth, offset.number()) {
            (HistoryDepth::Short | HistoryDepth::Ring(_), Some(bars)) => {
                let bars = Literal::usize_unsuffixed(bars as usize);
                quote!(#owner.#history.ago(#bars, &cx.frame))
            }
            _ => {
                let (bars, cx) = (self.expr(offset), self.cx_at(offset.at));
                quote!(#owner.#history.ago(#bars, &#cx.frame))
            }
        }
    }

    /// Returns the pattern that binds a local, or `None` if the variable is stored in a field.
    pub(super) fn binding(&mut self, var: VarId) -> Option<TokenStream> {
        let mutable = self.emitter.usage.assigned.contains(&var).then(|| quote!(mut));
        if let StorageKind::Local(name) = self.storage(var).0.place {
            Some(quote!(#mutable #name))
        } else {
            None
        }
    }

    pub(super) fn declare(&mut self, var: VarId, value: &'p TypedExpr) -> TokenStream {
        let variable = self.variable(var);
        self.declaring = Some(&variable.name);
        let value = self.expr(value);
        self.declaring = None;
        let ty = rust_type(&variable.ty);
        let first_value = match self.binding(var) {
            Some(binding) => quote!(let #binding: #ty = #value;),
            None => self.store(var, value),
        };
        let (storage, owner) = self.storage(var);
        let first_value = match (variable.persistence, storage.place) {
            (Persistence::EachBar, _) => first_value,
            (_, StorageKind::Varip(name)) => quote!(if !#owner.#name.is_set() { #first_value }),
            _ if variable.global => quote!(if cx.frame.index == 0 { #first_value }),
            _ => {
                let started = self.fields.add(&format!("{} started", variable.name), quote!(bool));
                quote!(if !self.#started { #first_value self.#started = true; })
            }
        };
        let written = self.after_write(var);
        quote!(#first_value #written)
    }

    pub(super) fn destructure(&mut self, vars: &[VarId], value: &'p TypedExpr) -> TokenStream {
        let (ty, value) = (rust_type(&value.ty), self.expr(value));
        let (mut patterns, mut rest) = (Vec::new(), TokenStream::new());
        for &var in vars {
            patterns.push(self.binding(var).unwrap_or_else(|| {
                let item = self.locals.snake(&self.emitter.program.variables[var.0].name, "value");
                rest.extend(self.store(var, quote!(#item)));
                quote!(#item)
            }));
            rest.extend(self.after_write(var));
        }
        let patterns = tuple(patterns);
        quote!(let #patterns: #ty = #value; #rest)
    }

    pub(super) fn assign(&mut self, var: VarId, value: &'p TypedExpr) -> TokenStream {
        let value = self.expr(value);
        let (stored, written) = (self.store(var, value), self.after_write(var));
        quote!(#stored #written)
    }

    fn store(&mut self, var: VarId, value: TokenStream) -> TokenStream {
        match self.storage(var) {
            (VariableStorage { place: StorageKind::Local(name), .. }, _) => quote!(#name = #value;),
            (VariableStorage { place: StorageKind::Field(name), .. }, owner) => {
                quote!(#owner.#name = #value;)
            }
            (VariableStorage { place: StorageKind::Varip(name), .. }, owner) => {
                quote!(#owner.#name.set(Value::from(#value));)
            }
        }
    }

    /// Emits the code that follows every write: it holds a drawing, and records the value in the history. The
    /// history keeps the last write of each bar.
    pub(super) fn after_write(&mut self, var: VarId) -> TokenStream {
        let (VariableStorage { history, held, .. }, owner) = self.storage(var);
        let (variable, value) = (self.variable(var), self.read(var));
        let hold = held.map(|held| quote!(#owner.#held = drawing::hold(#owner.#held, #value, cx);));
        let record = history.map(|(history, depth)| {
            let is_written_on_every_bar = variable.global && !self.skips_bars;
            let method = match depth {
                HistoryDepth::Short => quote!(record),
                HistoryDepth::Ring(_) if is_written_on_every_bar => quote!(record),
                HistoryDepth::Ring(_) | HistoryDepth::Deep => quote!(resume),
            };
            let entry = if variable.ty.is_collection() {
                quote!(heap::snapshot(#value.into(), &mut cx.heap))
            } else {
                quote!(#value.into())
            };
            quote!(#owner.#history.#method(#entry, &cx.frame);)
        });
        quote!(#hold #record)
    }
}
