//! Walks the script, declares its local variables, and ties each name to what it means.
//!
//! The checker skips some code, such as a default that no call needs. So its notes decide only what depends on
//! types, and the rest is resolved here by scope.

use pineforge_syntax::ast::{self, ByteSpan, ExprKind, StatementKind};

use super::declarations::{block_scope, declared_names, new_symbol};
use super::index::{Reference, Symbol, SymbolId, SymbolIndex, SymbolKind, Target, unique};
use super::{byte_span, in_script};
use crate::check::{NotedCallee, dotted_path};
use crate::modules::LoadedModules;
use crate::types::Type;

pub fn add_references(index: &mut SymbolIndex, loaded: &LoadedModules) {
    let mut walker = ReferenceWalker { index, text: loaded.sources.text(0), early_reads: Vec::new() };
    loaded.modules[0].statements.iter().for_each(|statement| walker.statement(statement));
    for (read, declaration) in std::mem::take(&mut walker.early_reads) {
        walker.refer_to_symbol(read, walker.index.defined_at(in_script(declaration)));
    }
}

struct ReferenceWalker<'a> {
    index: &'a mut SymbolIndex,
    text: &'a str,
    /// The reads that come before their variable's declaration, each with that declaration.
    early_reads: Vec<(ByteSpan, ByteSpan)>,
}

impl ReferenceWalker<'_> {
    fn refer(&mut self, span: ByteSpan, targets: Vec<Target>) {
        self.index.references.push(Reference { span, targets: unique(targets) });
    }

    fn refer_to_symbol(&mut self, span: ByteSpan, symbol: Option<SymbolId>) {
        if let Some(id) = symbol {
            self.refer(span, vec![Target::Symbol(id)]);
        }
    }

    fn statement(&mut self, statement: &ast::Statement) {
        match &statement.kind {
            StatementKind::Expr(value) | StatementKind::Destructure { value, .. } => self.expr(value),
            StatementKind::Declare(declaration) => {
                self.typed(declaration.ty.as_ref(), Some(&declaration.value))
            }
            StatementKind::Assign { target, value, .. } => self.exprs([target, value]),
            StatementKind::Once { condition, body } => {
                self.exprs(condition);
                self.block(body);
            }
            StatementKind::Function(function) => {
                for parameter in &function.parameters {
                    self.typed(parameter.ty.as_ref(), parameter.default.as_ref());
                }
                self.block(&function.body);
            }
            StatementKind::Type(definition) => {
                definition
                    .fields
                    .iter()
                    .for_each(|field| self.typed(Some(&field.ty), field.default.as_ref()));
            }
            StatementKind::Break
            | StatementKind::Continue
            | StatementKind::Enum(_)
            | StatementKind::Import(_) => {}
        }
    }

    fn typed(&mut self, ty: Option<&ast::TypeName>, value: Option<&ast::Expr>) {
        ty.into_iter().for_each(|ty| self.type_name(ty));
        self.exprs(value);
    }

    fn block(&mut self, body: &[ast::Statement]) {
        let block = Some(block_scope(self.text, body));
        for statement in body {
            self.statement(statement);
            for name in declared_names(statement) {
                self.index.add(Symbol { block, ..new_symbol(name, SymbolKind::Variable, 0, statement.span) });
            }
        }
    }

    /// Walks a loop's body, whose variables can be named after the last expression of its header.
    fn loop_body<'n>(
        &mut self,
        names: impl IntoIterator<Item = &'n ast::Name>,
        last: &ast::Expr,
        body: &[ast::Statement],
    ) {
        let (block, visible_from) = (Some(block_scope(self.text, body)), last.span.end);
        for name in names.into_iter().filter(|name| name.text != "_") {
            self.index.add(Symbol {
                block,
                visible_from,
                ..new_symbol(name, SymbolKind::Variable, 0, name.span)
            });
        }
        self.block(body);
    }

    fn arms(&mut self, arms: &[(ast::Expr, ast::StatementBlock)], otherwise: Option<&ast::StatementBlock>) {
        for (condition, body) in arms {
            self.expr(condition);
            self.block(body);
        }
        otherwise.into_iter().for_each(|body| self.block(body));
    }

    fn exprs<'e>(&mut self, exprs: impl IntoIterator<Item = &'e ast::Expr>) {
        exprs.into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &ast::Expr) {
        match &expr.kind {
            ExprKind::Int(_)
            | ExprKind::Float(_)
            | ExprKind::Bool(_)
            | ExprKind::String(_)
            | ExprKind::Color(_)
            | ExprKind::Missing => {}
            ExprKind::Name(name) => self.variable(name, expr.span),
            ExprKind::Member { object, name } => self.member(expr, object, name),
            ExprKind::Call { callee, type_arguments, arguments } => {
                let targets = self.callee(callee);
                type_arguments.iter().for_each(|ty| self.type_name(ty));
                arguments.iter().for_each(|argument| self.argument(argument, &targets));
            }
            ExprKind::History { series: left, offset: right } | ExprKind::Binary { left, right, .. } => {
                self.exprs([&**left, right]);
            }
            ExprKind::Unary { operand, .. } => self.expr(operand),
            ExprKind::Ternary { condition, then, otherwise } => self.exprs([&**condition, then, otherwise]),
            ExprKind::Tuple(items) => self.exprs(items),
            ExprKind::If { branches, otherwise } => self.arms(branches, otherwise.as_ref()),
            ExprKind::Switch { subject, arms, otherwise } => {
                self.exprs(subject.as_deref());
                self.arms(arms, otherwise.as_ref());
            }
            ExprKind::For { counter, from, to, step, body } => {
                self.exprs([&**from, to].into_iter().chain(step.as_deref()));
                self.loop_body([counter], step.as_deref().unwrap_or(to), body);
            }
            ExprKind::ForIn { index, item, collection, body } => {
                self.expr(collection);
                self.loop_body(index.iter().chain([item]), collection, body);
            }
            ExprKind::While { condition, body } => {
                self.expr(condition);
                self.block(body);
            }
        }
    }

    fn variable(&mut self, name: &str, span: ByteSpan) {
        if let Some(&declaration) = self.index.notes.early_reads.get(&span) {
            return self.early_reads.push((span, declaration));
        }
        let variable = self.index.variable(name, span.start).map(Target::Symbol);
        if let Some(target) = variable.or_else(|| self.index.static_value(name)) {
            self.refer(span, vec![target]);
        }
    }

    fn member(&mut self, whole: &ast::Expr, object: &ast::Expr, name: &ast::Name) {
        let receivers = self.receivers(object, name);
        let fields = receivers.iter().filter_map(|ty| self.index.field(ty, &name.text));
        let fields: Vec<_> = fields.map(Target::Symbol).collect();
        let path = dotted_path(whole).filter(|_| fields.is_empty());
        if let Some(target) = path.and_then(|path| self.index.static_value(&path)) {
            return self.static_member(whole, object, name, vec![target]);
        }
        self.expr(object);
        if receivers.is_empty() || !fields.is_empty() {
            self.refer(name.span, fields);
        }
    }

    fn receivers(&self, object: &ast::Expr, name: &ast::Name) -> Vec<Type> {
        let noted = self.index.receivers(name.span);
        match dotted_path(object).filter(|_| noted.is_empty()) {
            Some(path) => self.index.types_of_path(&path, object.span.start),
            None => noted,
        }
    }

    /// Refers to a built-in, a member of an enum, or a library's function or variable.
    fn static_member(
        &mut self,
        whole: &ast::Expr,
        owner: &ast::Expr,
        name: &ast::Name,
        targets: Vec<Target>,
    ) {
        let Some(&Target::Symbol(id)) = targets.first() else { return self.refer(whole.span, targets) };
        let (Symbol { kind, at, .. }, path) =
            (&self.index.symbols[id], dotted_path(owner).unwrap_or_default());
        if *kind == SymbolKind::EnumMember {
            self.type_path(&path, owner.span);
        } else {
            self.refer_to_symbol(owner.span, self.index.import(&path, at.file));
        }
        self.refer(name.span, targets);
    }

    /// Refers to what a call calls, and returns it. Where the checker chose no overload, that is all of them.
    fn callee(&mut self, callee: &ast::Expr) -> Vec<Target> {
        let member =
            if let ExprKind::Member { object, name } = &callee.kind { Some((object, name)) } else { None };
        let noted = self.index.noted_calls(member.map_or(callee.span, |(_, name)| name.span)).to_vec();
        let chosen: Vec<_> = noted.iter().filter_map(|call| self.index.target_of(call)).collect();
        let offset = callee.span.start;
        let functions =
            dotted_path(callee).map(|path| self.index.functions(&path, offset)).unwrap_or_default();
        let Some((object, name)) = member else {
            let targets = if noted.is_empty() { functions } else { chosen };
            if !targets.is_empty() {
                self.refer(callee.span, targets.clone());
            }
            return targets;
        };

        let is_method = noted.first().map(|call| call.is_method);
        let owner = dotted_path(object).filter(|path| self.index.user_type(path).is_some());
        let may_be_of_type = matches!(name.text.as_str(), "new" | "copy")
            && noted.iter().all(|call| !call.is_method && call.callee == NotedCallee::OfType);
        if let Some(owner) = owner.filter(|_| may_be_of_type) {
            self.type_path(&owner, object.span);
            return functions;
        }
        if !is_method.unwrap_or(functions.is_empty()) {
            let targets = if noted.is_empty() { functions } else { chosen };
            self.static_member(callee, object, name, targets.clone());
            return targets;
        }
        self.expr(object);
        let methods = self
            .receivers(object, name)
            .into_iter()
            .flat_map(|ty| self.index.methods(&ty, &name.text, offset));
        let targets = if noted.is_empty() { methods.collect() } else { chosen };
        // The `copy` of an object is known, but has no definition.
        if noted.is_empty() || !targets.is_empty() {
            self.refer(name.span, targets.clone());
        }
        targets
    }

    fn argument(&mut self, argument: &ast::Argument, callees: &[Target]) {
        if let Some(name) = &argument.name {
            let parameter = |callee: &Target| match *callee {
                Target::Symbol(function) => self.index.child(function, &name.text).map(Target::Symbol),
                Target::Builtin(_) => None,
            };
            let parameters: Vec<_> = callees.iter().filter_map(parameter).collect();
            if callees.is_empty() || !parameters.is_empty() {
                self.refer(name.span, parameters);
            }
        }
        self.expr(&argument.value);
    }

    fn type_name(&mut self, ty: &ast::TypeName) {
        self.type_path(&ty.name, ty.span);
        ty.arguments.iter().for_each(|argument| self.type_name(argument));
    }

    /// Refers to the user's type `T` or `alias.T`, which is written at the start of `span`.
    fn type_path(&mut self, path: &str, span: ByteSpan) {
        let Some(id) = self.index.user_type(path) else { return };
        let (alias, name) = path.split_once('.').unwrap_or(("", path));
        let start = span.start as usize + alias.len();
        let Some(gap) = self.text.get(start..span.end as usize).and_then(|rest| rest.find(name)) else {
            return;
        };
        let import = self.index.import(alias, self.index.symbols[id].at.file);
        self.refer_to_symbol(byte_span(span.start as usize, alias.len()), import);
        self.refer_to_symbol(byte_span(start + gap, name.len()), Some(id));
    }
}
