//! The checker: syntax trees to the typed IR, or to problems. Pine's versions end here.

mod builtin_calls;
mod calls;
mod control;
mod conversions;
mod declaration;
mod definitions;
mod fold;
mod functions;
mod history;
mod inputs;
mod legacy;
mod loops;
mod names;
mod objects;
mod operators;
mod overloads;
mod requests;
mod scope;
mod statements;
mod prescan;
mod untyped;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pineforge_syntax::ast::{self, ExprKind, Span};

use crate::interface::{Constant, Interface, ScriptKind};
use crate::ir::{Expr, Program, VarId};
use crate::modules::{Loaded, Module};
use crate::sources::{Location, Problem, Sources};
use crate::types::Type;
use definitions::{Definition, Names, ObjectType};
use scope::{Facts, Scope};
use untyped::Inferred;

/// How deeply expressions, blocks and the functions that they call may nest, all told.
const MAX_DEPTH: usize = 2_000;
/// How many expressions a script may come to once its functions are specialised.
const MAX_EXPRESSIONS: usize = 2_000_000;
/// How often a script is checked in search of the types of its variables. One that is still
/// unknown after that does not fit its value, which is reported.
const MAX_ROUNDS: usize = 20;

pub struct Outcome {
    pub program: Program,
    pub interface: Interface,
    pub problems: Vec<Problem>,
}

pub fn check(loaded: &Loaded) -> Outcome {
    let (mut inferred, mut rounds) = (Inferred::new(), 1);
    loop {
        let mut checker = Checker::new(loaded, inferred.clone());
        loaded.order.iter().for_each(|&module| checker.define(module));
        checker.script();
        if checker.inferred == inferred || rounds == MAX_ROUNDS {
            return Outcome {
                program: checker.program,
                interface: checker.interface,
                problems: checker.problems,
            };
        }
        (inferred, rounds) = (checker.inferred, rounds + 1);
    }
}

struct Checker<'a> {
    sources: &'a Sources,
    modules: &'a [Module],
    /// The top-level names of each module.
    names: Vec<Names<'a>>,
    definitions: Vec<Rc<Definition<'a>>>,
    objects: Vec<Rc<ObjectType<'a>>>,
    /// The title of each member of each enum.
    titles: Vec<Vec<String>>,
    /// The names of the functions whose bodies are expanded at every call.
    expanded: HashSet<&'a str>,
    /// The names of those whose definitions are `windowed`.
    windowed: HashSet<&'a str>,
    /// Whether a definition's body needs the parameter at this position to be simple.
    needs_simple: HashMap<(usize, usize), bool>,
    specialisations: HashMap<functions::Specialisation, usize>,
    /// The definitions that have been called.
    called: HashSet<usize>,
    /// The hidden globals that hold built-in variables, by name.
    chart_series: HashMap<&'static str, VarId>,
    /// What is known about each of the program's variables.
    facts: Vec<Facts>,
    inferred: Inferred,
    /// The variables that were declared early, by where the script declares them.
    early: HashMap<Location, VarId>,
    scope: Scope<'a>,
    declaration: declaration::Declared,
    depth: usize,
    expressions: usize,
    program: Program,
    interface: Interface,
    problems: Vec<Problem>,
}

/// Whether the value of a block or a structure is used.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Want {
    Nothing,
    /// The end of a function, whose callers may ignore its value.
    Maybe,
    Value,
}

impl<'a> Checker<'a> {
    fn new(loaded: &'a Loaded, inferred: Inferred) -> Self {
        let interface = Interface {
            kind: ScriptKind::Indicator,
            version: loaded.modules[0].version,
            title: String::new(),
            settings: Vec::new(),
            inputs: Vec::new(),
            requests: Vec::new(),
        };
        let mut checker = Self {
            sources: &loaded.sources,
            modules: &loaded.modules,
            names: loaded.modules.iter().map(|_| Names::default()).collect(),
            definitions: Vec::new(),
            objects: Vec::new(),
            titles: Vec::new(),
            expanded: HashSet::new(),
            windowed: HashSet::new(),
            needs_simple: HashMap::new(),
            specialisations: HashMap::new(),
            called: HashSet::new(),
            chart_series: HashMap::new(),
            facts: Vec::new(),
            inferred,
            early: HashMap::new(),
            scope: Scope::top_level(0, 0),
            declaration: declaration::Declared::default(),
            depth: 0,
            expressions: 0,
            program: Program::default(),
            interface,
            problems: Vec::new(),
        };
        checker.define_builtin_objects();
        checker
    }

    fn script(&mut self) {
        self.find_declaration();
        self.scope = Scope::top_level(0, 0);
        self.program.main = self.declare_early(&self.modules[0].statements);
        for statement in &self.modules[0].statements {
            self.scope = Scope::top_level(0, statement.span.start);
            let checked = self.statement(statement, Want::Nothing);
            self.run_on_every_bar(checked);
        }
        self.check_uncalled_functions();
    }

    /// Appends to the top level, so before the top-level statement that is being checked.
    fn run_on_every_bar(&mut self, statement: Expr) {
        if !statement.is_nothing() {
            self.program.main.push(statement);
        }
    }

    fn value(&mut self, expr: &'a ast::Expr) -> Expr {
        self.expr(expr, Want::Value)
    }

    fn expr(&mut self, expr: &'a ast::Expr, want: Want) -> Expr {
        let at = self.at(expr.span);
        self.expressions += 1;
        if self.depth == MAX_DEPTH || self.expressions > MAX_EXPRESSIONS {
            return self.too_large(at);
        }
        self.depth += 1;
        let checked = self.expr_kind(&expr.kind, want, at);
        self.depth -= 1;
        if want == Want::Nothing { checked.discarded() } else { checked }
    }

    fn expr_kind(&mut self, kind: &'a ExprKind, want: Want, at: Location) -> Expr {
        match kind {
            ExprKind::Int(number) => Expr::int(*number, at),
            ExprKind::Float(number) => Expr::constant(Constant::Number(*number), Type::Float, at),
            ExprKind::Bool(truth) => Expr::bool(*truth, at),
            ExprKind::String(text) => Expr::text(text, at),
            ExprKind::Color(rgba) => Expr::constant(Constant::Color(*rgba), Type::Color, at),
            ExprKind::Name(name) => self.name(name, at),
            ExprKind::Member { object, name } => self.member(object, name, at),
            ExprKind::Call { callee, type_arguments, arguments } => {
                self.call(callee, type_arguments, arguments, at)
            }
            ExprKind::History { series, offset } => self.history(series, offset, at),
            ExprKind::Unary { operator, operand } => self.unary(*operator, operand, at),
            ExprKind::Binary { operator, left, right } => self.binary(*operator, left, right, at),
            ExprKind::Ternary { condition, then, otherwise } => {
                self.ternary(condition, then, otherwise, want, at)
            }
            ExprKind::Tuple(items) => self.tuple(items, at),
            ExprKind::If { branches, otherwise } => {
                self.branches(None, branches, otherwise.as_ref(), want, at)
            }
            ExprKind::Switch { subject, arms, otherwise } => {
                self.switch(subject.as_deref(), arms, otherwise.as_ref(), want, at)
            }
            ExprKind::For { counter, from, to, step, body } => {
                self.for_range(counter, [from, to], step.as_deref(), body, want, at)
            }
            ExprKind::ForIn { index, item, collection, body } => {
                self.for_in(index.as_ref(), item, collection, body, want, at)
            }
            ExprKind::While { condition, body } => self.while_loop(condition, body, want, at),
        }
    }

    fn tuple(&mut self, items: &'a [ast::Expr], at: Location) -> Expr {
        let items = items.iter().map(|item| {
            let item = self.value(item);
            self.single(item)
        });
        Expr::tuple(items.collect(), at)
    }

    fn too_large(&mut self, at: Location) -> Expr {
        let message = if self.depth == MAX_DEPTH {
            format!("expressions and function calls nest more than {MAX_DEPTH} levels deep here")
        } else {
            format!("the script comes to more than {MAX_EXPRESSIONS} expressions once its calls are expanded")
        };
        if !self.problems.iter().any(|problem| problem.code == "limit") {
            self.problems.push(Problem::error("limit", at, message));
        }
        Expr::na(&Type::Error, at)
    }

    /// Reports a problem, and gives the expression that stands in for the faulty one.
    fn fail(&mut self, problem: Problem) -> Expr {
        let stand_in = Expr::na(&Type::Error, problem.at);
        self.problems.push(problem);
        stand_in
    }

    fn at(&self, span: Span) -> Location {
        self.scope.builtin_call.unwrap_or(Location { file: self.scope.module, span })
    }

    fn version(&self) -> u32 {
        self.modules[self.scope.module].version
    }
}
