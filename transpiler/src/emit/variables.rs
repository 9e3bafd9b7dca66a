//! Where variables are kept, and how they are read and written.

use pineforge_syntax::ast::Persistence;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::body::{Body, Fields};
use super::usage::{Depth, Usage};
use super::{Emitter, rust_type, tuple};
use crate::ir::{Expr, VarId, Variable};
use crate::types::Type;

#[derive(Clone)]
pub(super) struct Storage {
    place: Place,
    history: Option<(Ident, Depth)>,
    /// The field that keeps a drawing from being collected, for a variable with a history.
    held: Option<Ident>,
}

#[derive(Clone)]
enum Place {
    Local(Ident),
    Field(Ident),
    Varip(Ident),
}

impl Storage {
    /// `local` names it if it need not outlive its block.
    fn new(
        var: VarId,
        variable: &Variable,
        usage: &Usage,
        fields: &mut Fields,
        local: Option<Ident>,
    ) -> Self {
        let (name, ty) = (&variable.name, &variable.ty);
        let place = match (local, variable.persistence) {
            (Some(local), _) => Place::Local(local),
            (None, Persistence::Varip) => Place::Varip(fields.add(name, quote!(Varip))),
            (None, Persistence::Var | Persistence::EachBar) => Place::Field(fields.add(name, rust_type(ty))),
        };
        let history = usage.history.get(&var).map(|&depth| {
            let ring = match depth {
                Depth::Ring(size) => Some(Literal::usize_unsuffixed(size)),
                Depth::Deep => None,
            };
            (
                fields.add(
                    &format!("{name} history"),
                    ring.map_or(quote!(DeepHistory), |size| quote!(History<#size>)),
                ),
                depth,
            )
        });
        if ty.is_traced() {
            history.iter().for_each(|(history, _)| fields.trace(history));
            match &place {
                Place::Varip(field) => fields.trace(field),
                Place::Field(field) if variable.persistence == Persistence::Var => {
                    fields.traces.push(quote!(tracer.mark(self.#field.into());));
                }
                Place::Field(_) | Place::Local(_) => {}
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
            let storage =
                Storage::new(var, &self.program.variables[var.0], &self.usage, &mut self.global_fields, None);
            self.globals.insert(var, storage);
        }
    }
}

impl<'p> Body<'_, 'p> {
    fn variable(&self, var: VarId) -> &'p Variable {
        &self.emitter.program.variables[var.0]
    }

    /// The variable's storage, made on first use, and the struct that its fields belong to.
    fn storage(&mut self, var: VarId) -> (Storage, TokenStream) {
        if let Some(storage) = self.emitter.globals.get(&var) {
            return (storage.clone(), self.globals());
        }
        let variable = self.variable(var);
        let storage = self.variables.entry(var).or_insert_with(|| {
            let is_local = variable.persistence == Persistence::EachBar && !self.crossing.contains(&var);
            let local = is_local.then(|| self.locals.snake(&variable.name, "value"));
            Storage::new(var, variable, &self.emitter.usage, &mut self.fields, local)
        });
        (storage.clone(), quote!(self))
    }

    pub(super) fn read(&mut self, var: VarId) -> TokenStream {
        let (storage, owner) = self.storage(var);
        let ty = rust_type(&self.variable(var).ty);
        match storage.place {
            Place::Local(name) => quote!(#name),
            Place::Field(name) => quote!(#owner.#name),
            Place::Varip(name) => quote!(#owner.#name.value().get::<#ty>()),
        }
    }

    /// The boxed value of `var[offset]`.
    pub(super) fn past(&mut self, var: VarId, offset: &'p Expr) -> TokenStream {
        let (storage, owner) = self.storage(var);
        let (history, depth) = storage.history.expect("every indexed variable has a history");
        match (depth, offset.number()) {
            (Depth::Ring(_), Some(bars)) => {
                let bars = Literal::usize_unsuffixed(bars as usize);
                quote!(#owner.#history.ago(#bars, &cx.frame))
            }
            _ => {
                let (bars, cx) = (self.expr(offset), self.cx_at(offset.at));
                quote!(#owner.#history.ago(#bars, &#cx.frame))
            }
        }
    }

    /// The pattern that binds a local, or `None` if the variable is kept in a field.
    pub(super) fn binding(&mut self, var: VarId) -> Option<TokenStream> {
        let mutable = self.emitter.usage.assigned.contains(&var).then(|| quote!(mut));
        if let Place::Local(name) = self.storage(var).0.place { Some(quote!(#mutable #name)) } else { None }
    }

    pub(super) fn declare(&mut self, var: VarId, value: &'p Expr) -> TokenStream {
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
            (_, Place::Varip(name)) => quote!(if !#owner.#name.is_set() { #first_value }),
            _ if variable.global => quote!(if cx.frame.index == 0 { #first_value }),
            _ => {
                let started = self.fields.add(&format!("{} started", variable.name), quote!(bool));
                quote!(if !self.#started { #first_value self.#started = true; })
            }
        };
        let written = self.written(var);
        quote!(#first_value #written)
    }

    pub(super) fn destructure(&mut self, vars: &[VarId], value: &'p Expr) -> TokenStream {
        let (ty, value) = (rust_type(&value.ty), self.expr(value));
        let (mut patterns, mut rest) = (Vec::new(), TokenStream::new());
        for &var in vars {
            patterns.push(self.binding(var).unwrap_or_else(|| {
                let item = self.locals.snake(&self.emitter.program.variables[var.0].name, "value");
                rest.extend(self.store(var, quote!(#item)));
                quote!(#item)
            }));
            rest.extend(self.written(var));
        }
        let patterns = tuple(patterns);
        quote!(let #patterns: #ty = #value; #rest)
    }

    pub(super) fn assign(&mut self, var: VarId, value: &'p Expr) -> TokenStream {
        let value = self.expr(value);
        let (stored, written) = (self.store(var, value), self.written(var));
        quote!(#stored #written)
    }

    fn store(&mut self, var: VarId, value: TokenStream) -> TokenStream {
        match self.storage(var) {
            (Storage { place: Place::Local(name), .. }, _) => quote!(#name = #value;),
            (Storage { place: Place::Field(name), .. }, owner) => quote!(#owner.#name = #value;),
            (Storage { place: Place::Varip(name), .. }, owner) => {
                quote!(#owner.#name.set(Value::from(#value));)
            }
        }
    }

    /// What follows every write. The last one on a bar is the one that history keeps.
    pub(super) fn written(&mut self, var: VarId) -> TokenStream {
        let (Storage { history, held, .. }, owner) = self.storage(var);
        let (variable, value) = (self.variable(var), self.read(var));
        let hold = held.map(|held| quote!(#owner.#held = drawing::hold(#owner.#held, #value, cx);));
        let record = history.map(|(history, depth)| {
            let method =
                if variable.global && depth != Depth::Deep { quote!(record) } else { quote!(resume) };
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
