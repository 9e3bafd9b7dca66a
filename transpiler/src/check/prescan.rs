//! A scan of the syntax tree before checking. It finds reassigned variables, early history reads and callees.

use std::collections::{HashMap, HashSet};

use pineforge_syntax::ast::{self, ByteSpan, ExprKind, StatementKind};

#[derive(Default)]
pub(super) struct Prescan<'a> {
    /// The spans of the declared names that are later assigned to.
    pub reassigned: HashSet<ByteSpan>,
    /// Maps each `x[n]` that comes above or inside a declaration of `x` in an enclosing block to the name in
    /// that declaration. Only in v1 and v2 does such a read mean that variable.
    pub read_early: HashMap<ByteSpan, ByteSpan>,
    /// The callee of every call in the top-level statement that was scanned last.
    pub callees: Vec<&'a ast::Expr>,
    blocks: Vec<BlockNames<'a>>,
}

#[derive(Default)]
struct BlockNames<'a> {
    declared: HashMap<&'a str, ByteSpan>,
    /// The history reads of each name that this block has not declared so far.
    undeclared: HashMap<&'a str, Vec<ByteSpan>>,
}

impl<'a> Prescan<'a> {
    pub fn top_level(&mut self, statement: &'a ast::Statement) {
        self.blocks.resize_with(1, BlockNames::default);
        self.callees.clear();
        self.statement(statement);
    }

    fn statement(&mut self, statement: &'a ast::Statement) {
        match &statement.kind {
            StatementKind::Expr(expr) => self.expr(expr),
            StatementKind::Declare(ast::Declaration { name, value, .. }) => {
                self.expr(value);
                self.declare(name);
            }
            StatementKind::Destructure { names, value } => {
                self.expr(value);
                names.iter().for_each(|name| self.declare(name));
            }
            StatementKind::Assign { target, value, .. } => {
                self.expr(target);
                self.expr(value);
                if let ExprKind::Name(name) = &target.kind {
                    self.reassigned
                        .extend(self.blocks.iter().rev().find_map(|block| block.declared.get(name.as_str())));
                }
            }
            StatementKind::Once { condition, body } => {
                condition.iter().for_each(|condition| self.expr(condition));
                self.block([], body);
            }
            StatementKind::Function(function) => {
                function
                    .parameters
                    .iter()
                    .flat_map(|parameter| &parameter.default)
                    .for_each(|value| self.expr(value));
                self.block(function.parameters.iter().map(|parameter| &parameter.name), &function.body);
            }
            StatementKind::Break
            | StatementKind::Continue
            | StatementKind::Type(_)
            | StatementKind::Enum(_)
            | StatementKind::Import(_) => {}
        }
    }

    fn declare(&mut self, name: &'a ast::Name) {
        if let Some(block) = self.blocks.last_mut() {
            block.declared.insert(&name.text, name.span);
            for read in block.undeclared.remove(name.text.as_str()).unwrap_or_default() {
                self.read_early.entry(read).or_insert(name.span);
            }
        }
    }

    fn block(&mut self, given: impl IntoIterator<Item = &'a ast::Name>, body: &'a ast::StatementBlock) {
        self.blocks.push(BlockNames::default());
        given.into_iter().for_each(|name| self.declare(name));
        body.iter().for_each(|statement| self.statement(statement));
        self.blocks.pop();
    }

    fn arms(
        &mut self,
        arms: &'a [(ast::Expr, ast::StatementBlock)],
        otherwise: &'a Option<ast::StatementBlock>,
    ) {
        for (condition, body) in arms {
            self.expr(condition);
            self.block([], body);
        }
        otherwise.iter().for_each(|body| self.block([], body));
    }

    fn expr(&mut self, expr: &'a ast::Expr) {
        match &expr.kind {
            ExprKind::Int(_)
            | ExprKind::Float(_)
            | ExprKind::Bool(_)
            | ExprKind::String(_)
            | ExprKind::Color(_)
            | ExprKind::Name(_)
            | ExprKind::Missing => {}
            ExprKind::Member { object: only, .. } | ExprKind::Unary { operand: only, .. } => self.expr(only),
            ExprKind::Call { callee, arguments, .. } => {
                self.callees.push(callee);
                self.expr(callee);
                arguments.iter().for_each(|argument| self.expr(&argument.value));
            }
            ExprKind::History { series, offset } => {
                if let ExprKind::Name(name) = &series.kind {
                    let blocks = self.blocks.iter_mut().rev();
                    for block in blocks.take_while(|block| !block.declared.contains_key(name.as_str())) {
                        block.undeclared.entry(name).or_default().push(series.span);
                    }
                }
                self.expr(series);
                self.expr(offset);
            }
            ExprKind::Binary { left, right, .. } => {
                self.expr(left);
                self.expr(right);
            }
            ExprKind::Ternary { condition, then, otherwise } => {
                [condition, then, otherwise].into_iter().for_each(|part| self.expr(part));
            }
            ExprKind::Tuple(items) => items.iter().for_each(|item| self.expr(item)),
            ExprKind::If { branches, otherwise } => self.arms(branches, otherwise),
            ExprKind::Switch { subject, arms, otherwise } => {
                subject.iter().for_each(|subject| self.expr(subject));
                self.arms(arms, otherwise);
            }
            ExprKind::For { counter, from, to, step, body } => {
                [from, to].into_iter().chain(step).for_each(|part| self.expr(part));
                self.block([counter], body);
            }
            ExprKind::ForIn { index, item, collection, body } => {
                self.expr(collection);
                self.block(index.iter().chain([item]), body);
            }
            ExprKind::While { condition, body } => {
                self.expr(condition);
                self.block([], body);
            }
        }
    }
}
