//! Emits blocks, branches and loops.

use proc_macro2::TokenStream;
use quote::quote;

use super::body::BodyEmitter;
use crate::ir::{LoopHeader, NodeKind, TypedExpr};
use crate::sources::Location;
use crate::types::Type;

impl<'p> BodyEmitter<'_, 'p> {
    /// Emits the contents of a Rust block that evaluates `expr`, ending in its value if it has one.
    pub(super) fn block(&mut self, expr: &'p TypedExpr) -> TokenStream {
        match &expr.kind {
            _ if expr.ty == Type::Void => self.statement(expr),
            NodeKind::Block(items) => {
                let (last, earlier) = items.split_last().expect("a block with a value has items");
                let declaring = self.declaring.take();
                let earlier = self.statements(earlier);
                self.declaring = declaring;
                let last = self.block(last);
                quote!(#earlier #last)
            }
            _ => self.expr(expr),
        }
    }

    pub(super) fn statements(&mut self, statements: &'p [TypedExpr]) -> TokenStream {
        statements.iter().map(|statement| self.statement(statement)).collect()
    }

    /// Emits a statement. Every local has a unique name, so nested blocks need no braces.
    pub(super) fn statement(&mut self, statement: &'p TypedExpr) -> TokenStream {
        match &statement.kind {
            NodeKind::Block(items) => self.statements(items),
            NodeKind::Declare { var, value } => self.declare(*var, value),
            NodeKind::Destructure { vars, value } => self.destructure(vars, value),
            NodeKind::Assign { var, value } => self.assign(*var, value),
            NodeKind::If { .. } if statement.ty == Type::Void => self.expr(statement),
            NodeKind::Loop { header, body } => self.emit_loop(header, body, statement.at),
            NodeKind::Break => quote!(break;),
            NodeKind::Continue => quote!(continue;),
            _ if statement.is_trivial() => TokenStream::new(),
            _ => {
                let expr = self.expr(statement);
                quote!(#expr;)
            }
        }
    }

    pub(super) fn choice(
        &mut self,
        condition: &'p TypedExpr,
        then: &'p TypedExpr,
        otherwise: &'p TypedExpr,
    ) -> TokenStream {
        let declaring = self.declaring.take();
        let condition = self.expr(condition);
        self.declaring = declaring;
        let (then, rest) = (self.block(then), self.block(otherwise));
        match otherwise.kind {
            _ if rest.is_empty() => quote!(if #condition { #then }),
            NodeKind::If { .. } => quote!(if #condition { #then } else #rest),
            _ => quote!(if #condition { #then } else { #rest }),
        }
    }

    fn emit_loop(&mut self, header: &'p LoopHeader, body: &'p TypedExpr, at: Location) -> TokenStream {
        let outside = self.repeats;
        let (opening, each_pass) = match header {
            LoopHeader::While(condition) => {
                self.repeats = true;
                let condition = self.expr(condition);
                (quote!(while #condition), TokenStream::new())
            }
            LoopHeader::Each { index, size } => {
                let (index, size) = (self.read(*index), self.expr(size));
                (quote!(for #index in positions()), quote!(if #index >= #size { break; }))
            }
            LoopHeader::Range { counter, from, end, step, reread } => {
                let (name, range) = (self.read(*counter), self.locals.snake("range", ""));
                let from = self.expr(from);
                let step = if step.number().is_some_and(|step| step != 0.0) {
                    self.expr(step)
                } else {
                    self.at_site(step)
                };
                self.repeats |= reread;
                let (mut last, mut setup) = (self.expr(end), quote!(let mut #name: f64 = #from;));
                if !reread && end.value().is_none() {
                    let fixed = self.locals.snake("end", "");
                    setup.extend(quote!(let #fixed: f64 = #last;));
                    last = quote!(#fixed);
                }
                let opening = quote! {
                    #setup
                    let mut #range = Counter::by(#step);
                    while #range.advance(#last, &mut #name)
                };
                (opening, self.after_write(*counter))
            }
        };
        self.repeats = true;
        let (body, site) = (self.statement(body), self.emitter.site_id(at));
        self.repeats = outside;
        quote!(#opening { cx.check_loop(#site); #each_pass #body })
    }
}
