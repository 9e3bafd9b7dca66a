//! Emits expressions.

use proc_macro2::{Literal, TokenStream};
use quote::quote;

use super::body::BodyEmitter;
use super::precedence::{Precedence, parenthesise};
use super::{names, rust_type, tuple};
use crate::interface::Constant;
use crate::ir::{ColumnKind, NodeKind, PriceColumn, RequestCall, RequestSubject, TypedExpr};
use crate::types::Type;

impl<'p> BodyEmitter<'_, 'p> {
    pub(super) fn expr(&mut self, expr: &'p TypedExpr) -> TokenStream {
        self.uses_bar_or_heap |=
            expr.ty.is_reference() || matches!(expr.kind, NodeKind::Price { .. } | NodeKind::Request(_));
        match &expr.kind {
            NodeKind::Const(value) => self.constant(value, &expr.ty),
            NodeKind::Input(index) => self.input(*index),
            NodeKind::Var(var) => self.read(*var),
            NodeKind::Price { column, offset } => self.price(*column, offset),
            NodeKind::History { var, offset } => unboxed(self.read_history(*var, offset), &expr.ty),
            NodeKind::Builtin { builtin, args } => self.builtin(builtin, args, expr),
            NodeKind::Call { function, args } => self.call(*function, args),
            NodeKind::Request(request) => self.request(request, expr),
            NodeKind::Tuple(items) => tuple(items.iter().map(|item| self.expr(item)).collect()),
            NodeKind::New { fields, varip_fields } => {
                let fields: Vec<_> = fields.iter().map(|field| self.boxed(field)).collect();
                let cx = self.cx_at(expr.at);
                if *varip_fields == 0 {
                    return quote!(object::new(&[#(#fields),*], #cx));
                }
                let mask: TokenStream = format!("{varip_fields:#b}").parse().expect("a binary literal");
                quote!(object::with_varip(&[#(#fields),*], #mask, #cx))
            }
            NodeKind::Field { object, index } => {
                let (field, cx) = (self.field(object, *index), self.cx_at(expr.at));
                unboxed(quote!(object::get(#field, #cx)), &expr.ty)
            }
            NodeKind::SetField { object, index, value } => {
                let (field, value, cx) = (self.field(object, *index), self.boxed(value), self.cx_at(expr.at));
                quote!(object::set(#field, #value, #cx))
            }
            NodeKind::If { condition, then, otherwise } => self.choice(condition, then, otherwise),
            NodeKind::Lazy { and, left, right } => {
                let needed = if *and { Precedence::And } else { Precedence::Or };
                let (left, right) =
                    (parenthesise(self.expr(left), needed), parenthesise(self.expr(right), needed));
                if *and { quote!(#left && #right) } else { quote!(#left || #right) }
            }
            NodeKind::Cached(value) => self.cached(value),
            NodeKind::Column { kind, position } => self.column(*kind, *position, &expr.ty),
            NodeKind::Source(column) => self.source(*column),
            NodeKind::Slice(slice) => {
                let slice = self.emitter.slice(*slice);
                quote!(#slice::new)
            }
            NodeKind::Block(_)
            | NodeKind::Declare { .. }
            | NodeKind::Destructure { .. }
            | NodeKind::Assign { .. }
            | NodeKind::Loop { .. }
            | NodeKind::Break
            | NodeKind::Continue => {
                let block = self.block(expr);
                quote!({ #block })
            }
        }
    }

    /// Emits the expression as a `Value`.
    pub(super) fn boxed(&mut self, expr: &'p TypedExpr) -> TokenStream {
        // Searching a collection finds an na handle but never an na number, so an na handle must stay a handle.
        let is_handle = matches!(expr.ty, Type::Object(_) | Type::Drawing(_));
        if expr.value() == Some(&Constant::Na) && !is_handle {
            return quote!(Value::NA);
        }
        let value = self.expr(expr);
        quote!(Value::from(#value))
    }

    /// Emits an argument that also records the site, for a call that can fail but takes no context.
    pub(super) fn at_site(&mut self, expr: &'p TypedExpr) -> TokenStream {
        let (value, site) = (self.expr(expr), self.emitter.site_id(expr.at));
        quote!(at_site(#value, #site, cx))
    }

    fn constant(&mut self, value: &'p Constant, ty: &Type) -> TokenStream {
        match (value, ty) {
            (Constant::Number(position), Type::Enum(_)) => {
                let member = self.emitter.position_constant(ty, *position as usize);
                quote!(#member)
            }
            (Constant::Number(value), _) => number(*value),
            (Constant::Bool(true), Type::NaBool) => quote!(NaBool::True),
            (Constant::Bool(false), Type::NaBool) => quote!(NaBool::False),
            (Constant::Bool(truth), _) => quote!(#truth),
            (Constant::Text(text), _) if !text.is_empty() => {
                let name = self.emitter.text(text);
                quote!(#name)
            }
            (Constant::Color(rgba), _) => {
                let bits: TokenStream = format!("0x{rgba:08X}").parse().expect("a hexadecimal literal");
                quote!(Color::rgba(#bits))
            }
            (Constant::Na, Type::Bool) => quote!(false),
            (Constant::Na | Constant::Text(_), _) => match rust_type(ty) {
                ty if ty.to_string() == "f64" => quote!(NA),
                ty => quote!(#ty::NA),
            },
        }
    }

    fn input(&mut self, index: usize) -> TokenStream {
        let (inputs, name) = (self.inputs(), self.emitter.input(index));
        quote!(#inputs.#name)
    }

    fn source(&mut self, column: PriceColumn) -> TokenStream {
        match column {
            PriceColumn::Named(name) => {
                let variant = names::ident(&heck::AsUpperCamelCase(name).to_string());
                quote!(Source::#variant)
            }
            PriceColumn::Input(index) => self.input(index),
        }
    }

    fn price(&mut self, column: PriceColumn, offset: &'p TypedExpr) -> TokenStream {
        if let PriceColumn::Named(name @ ("open" | "high" | "low" | "close" | "volume")) = column
            && offset.number() == Some(0.0)
        {
            let name = names::ident(name);
            return quote!(cx.bar().#name);
        }
        let source = self.source(column);
        if let Some(bars) = offset.number() {
            let bars = Literal::u32_unsuffixed(bars as u32);
            return quote!(cx.past(#source, #bars));
        }
        let (bars, cx) = (self.expr(offset), self.cx_at(offset.at));
        quote!(past_price(#source, #bars, #cx))
    }

    fn field(&mut self, object: &'p TypedExpr, index: usize) -> TokenStream {
        let (value, position) = (self.expr(object), self.emitter.position_constant(&object.ty, index));
        quote!(#value, #position)
    }

    fn call(&mut self, function: usize, args: &'p [TypedExpr]) -> TokenStream {
        let callable = self.emitter.function(function);
        self.uses_bar_or_heap |= callable.uses_bar_or_heap;
        self.calls = self.calls.saturating_add(callable.calls).saturating_add(1);
        let callee = match &callable.state {
            Some(state) => {
                let site =
                    self.add_state_field(&self.emitter.program.functions[function].name, quote!(#state));
                if callable.traced {
                    self.fields.trace(&site);
                }
                quote!(self.#site.call)
            }
            None => {
                let name = self.emitter.names.function(function);
                quote!(#name)
            }
        };
        let mut args: Vec<_> = args.iter().map(|arg| self.expr(arg)).collect();
        let borrow = (!self.is_function).then(|| quote!(&));
        let borrowed =
            [callable.uses_inputs.then(|| self.inputs()), callable.uses_globals.then(|| self.globals())];
        args.extend(borrowed.into_iter().flatten().map(|borrowed| quote!(#borrow #borrowed)));
        quote!(#callee(#(#args,)* cx))
    }

    fn request(&mut self, request: &'p RequestCall, whole: &TypedExpr) -> TokenStream {
        let RequestSubject::Slice(slice) = request.subject else {
            unreachable!("requests are cut out before emission")
        };
        let site = self.add_state_field(
            "request",
            if request.intrabars { quote!(request::Intrabars) } else { quote!(request::Security) },
        );
        self.fields.trace(&site);
        let given = request.query.iter().map(|(name, value)| (*name, value));
        let (query, slice, cx) = (self.struct_fields(given), self.emitter.slice(slice), self.cx_at(whole.at));
        let fetch = |width| {
            let width = Literal::usize_unsuffixed(width);
            quote!(self.#site.fetch(request::Query { #query }, #slice::new, #width, #cx))
        };
        let Type::Tuple(items) = &whole.ty else {
            let values = fetch(1);
            return unboxed(quote!(#values[0]), &whole.ty);
        };
        let (values, name) = (fetch(items.len()), self.locals.snake("values", ""));
        let item = |(index, ty)| {
            let index = Literal::usize_unsuffixed(index);
            unboxed(quote!(#name[#index]), ty)
        };
        let items = tuple(items.iter().enumerate().map(item).collect());
        quote!({ let #name = #values; #items })
    }

    fn cached(&mut self, value: &'p TypedExpr) -> TokenStream {
        let ty = rust_type(&value.ty);
        let site = self.add_state_field("cached", quote!(Option<#ty>));
        if value.ty.is_traced() {
            self.fields.traces.push(quote!(tracer.mark(self.#site.unwrap_or_default().into());));
        }
        let value = self.expr(value);
        quote!(*self.#site.get_or_insert_with(|| #value))
    }

    fn column(&mut self, kind: ColumnKind, position: usize, ty: &Type) -> TokenStream {
        if let Some(count) = self.columns.get_mut(kind as usize) {
            *count = (position + 1).max(*count);
        }
        let position = Literal::usize_unsuffixed(position);
        match kind {
            ColumnKind::Numbers => quote!(self.columns.series[#position].numbers[row]),
            ColumnKind::Flags => quote!(self.columns.flag(#position, row)),
            ColumnKind::Fixed => unboxed(quote!(self.columns.fixed[#position]), ty),
            ColumnKind::FlagWord => quote!(self.columns.flag_word(#position, row)),
        }
    }
}

pub(super) fn unboxed(value: TokenStream, ty: &Type) -> TokenStream {
    let (mut value, ty) = (parenthesise(value, Precedence::Postfix), rust_type(ty));
    value.extend(quote!(.get::<#ty>()));
    value
}

fn number(value: f64) -> TokenStream {
    let sign = (value < 0.0).then(|| quote!(-));
    // TradingView keeps 16 decimals of a constant, unless it is tiny.
    let size = match value.abs() {
        size if (0.001..1.0).contains(&size) => format!("{size:.16}").parse().unwrap_or(size),
        size => size,
    };
    if !size.is_finite() {
        return if size.is_nan() { quote!(NA) } else { quote!(#sign f64::INFINITY) };
    }
    let literal = Literal::f64_unsuffixed(size);
    quote!(#sign #literal)
}
