//! The checker, which turns syntax trees into the typed IR, and reports problems. It applies the rules of
//! each Pine version, so that later stages need not.

mod builtin_calls;
mod calls;
mod control;
mod conversions;
mod declaration;
mod definitions;
mod directions;
mod fold;
mod functions;
mod history;
mod inputs;
mod legacy;
mod loops;
mod names;
mod notes;
mod objects;
mod operators;
mod overloads;
mod prescan;
mod requests;
mod scope;
mod statements;
mod untyped;

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use pineforge_syntax::ast::{self, ByteSpan, ExprKind};

use crate::interface::{Constant, Interface, ScriptKind};
use crate::ir::{TypedExpr, TypedProgram, VarId};
use crate::modules::{LoadedModules, Module};
use crate::sources::{Location, MAX_DIAGNOSTICS, Problem, Sources};
use crate::types::Type;
pub use definitions::POINT_FIELDS;
use definitions::{FunctionDefinition, ModuleNames, ObjectType};
pub use legacy::NO_VERSION_HINT;
pub use names::dotted_path;
pub use notes::{CheckerNotes, NotedCall, NotedCallee};
use scope::{CheckScope, VariableFacts};
use untyped::InferredTypes;

/// The limit on the combined nesting of expressions, blocks and the functions that they call.
const MAX_DEPTH: usize = 2_000;
/// The limit on a script's expressions, counted after its functions are specialised and expanded.
const MAX_EXPRESSIONS: usize = 2_000_000;
/// The limit on how many times a script is checked to infer the types of its variables (see `untyped`). A
/// type that is still unsettled after that does not fit its value, which is reported.
const MAX_INFERENCE_ROUNDS: usize = 20;

pub struct CheckedProgram {
    pub program: TypedProgram,
    pub interface: Interface,
    pub problems: Vec<Problem>,
}

pub fn check(loaded: &LoadedModules) -> CheckedProgram {
    run_checker(loaded, false).0
}

/// Checks a script for an editor. The modules may have syntax errors.
pub fn check_with_notes(loaded: &LoadedModules) -> (CheckedProgram, CheckerNotes) {
    run_checker(loaded, true)
}

fn run_checker(loaded: &LoadedModules, wants_notes: bool) -> (CheckedProgram, CheckerNotes) {
    let (mut inferred, mut rounds) = (InferredTypes::new(), 1);
    loop {
        let mut checker = Checker::new(loaded, inferred.clone());
        checker.notes = wants_notes.then(CheckerNotes::default);
        loaded.order.iter().for_each(|&module| checker.define_module(module));
        checker.check_script();
        if checker.inferred == inferred || rounds == MAX_INFERENCE_ROUNDS {
            let notes = checker.finish_notes().unwrap_or_default();
            let Checker { program, interface, problems, .. } = checker;
            return (CheckedProgram { program, interface, problems }, notes);
        }
        (inferred, rounds) = (checker.inferred, rounds + 1);
    }
}

struct Checker<'a> {
    sources: &'a Sources,
    modules: &'a [Module],
    /// The top-level names of each module.
    names: Vec<ModuleNames<'a>>,
    definitions: Vec<Rc<FunctionDefinition<'a>>>,
    objects: Vec<Rc<ObjectType<'a>>>,
    /// The title of each member of each enum.
    titles: Vec<Vec<String>>,
    /// The names of the functions whose bodies are expanded at every call.
    expanded: HashSet<&'a str>,
    /// The names of the functions that call a window function. See `FunctionDefinition::calls_window`.
    window_callers: HashSet<&'a str>,
    /// Whether a function's body needs a parameter to be simple, by definition index and parameter position.
    needs_simple: HashMap<(usize, usize), bool>,
    specialisations: HashMap<functions::Specialisation, usize>,
    /// The definitions that have been called.
    called: HashSet<usize>,
    /// The hidden globals that hold built-in variables, by name.
    chart_series: HashMap<&'static str, VarId>,
    /// The checker's facts about each variable, indexed by `VarId`.
    facts: Vec<VariableFacts>,
    inferred: InferredTypes,
    /// The variables that were declared early, by the location of the script's own declaration.
    early: HashMap<Location, VarId>,
    scope: CheckScope<'a>,
    declaration: declaration::ScriptDeclaration,
    depth: usize,
    expressions: usize,
    program: TypedProgram,
    interface: Interface,
    problems: Vec<Problem>,
    /// The unknown names for which a similar name has been sought.
    misspellings: HashSet<Location>,
    notes: Option<CheckerNotes>,
}

/// Whether the value of a block or a structure is used.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ValueUse {
    Nothing,
    /// The value may be used: this is the end of a function, whose callers may ignore its result.
    Maybe,
    Value,
}

impl<'a> Checker<'a> {
    fn new(loaded: &'a LoadedModules, inferred: InferredTypes) -> Self {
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
            names: loaded.modules.iter().map(|_| ModuleNames::default()).collect(),
            definitions: Vec::new(),
            objects: Vec::new(),
            titles: Vec::new(),
            expanded: HashSet::new(),
            window_callers: HashSet::new(),
            needs_simple: HashMap::new(),
            specialisations: HashMap::new(),
            called: HashSet::new(),
            chart_series: HashMap::new(),
            facts: Vec::new(),
            inferred,
            early: HashMap::new(),
            scope: CheckScope::top_level(0, 0),
            declaration: declaration::ScriptDeclaration::default(),
            depth: 0,
            expressions: 0,
            program: TypedProgram::default(),
            interface,
            problems: Vec::new(),
            misspellings: HashSet::new(),
            notes: None,
        };
        checker.define_builtin_objects();
        checker
    }

    fn check_script(&mut self) {
        self.find_declaration();
        self.scope = CheckScope::top_level(0, 0);
        self.program.main = self.declare_early(&self.modules[0].statements);
        for statement in &self.modules[0].statements {
            self.scope = CheckScope::top_level(0, statement.span.start);
            let checked = self.check_statement(statement, ValueUse::Nothing);
            self.run_on_every_bar(checked);
        }
        self.check_uncalled_functions();
    }

    /// Appends a statement to the top level, where it runs before the top-level statement that is being checked.
    fn run_on_every_bar(&mut self, statement: TypedExpr) {
        if !statement.is_nothing() {
            self.program.main.push(statement);
        }
    }

    fn check_value(&mut self, expr: &'a ast::Expr) -> TypedExpr {
        self.check_expr(expr, ValueUse::Value)
    }

    fn check_expr(&mut self, expr: &'a ast::Expr, value_use: ValueUse) -> TypedExpr {
        let at = self.location(expr.span);
        self.expressions += 1;
        if self.depth == MAX_DEPTH || self.expressions > MAX_EXPRESSIONS {
            return self.report_too_large(at);
        }
        self.depth += 1;
        let checked = self.check_expr_kind(&expr.kind, value_use, at);
        self.depth -= 1;
        if value_use == ValueUse::Nothing { checked.discarded() } else { checked }
    }

    fn check_expr_kind(&mut self, kind: &'a ExprKind, value_use: ValueUse, at: Location) -> TypedExpr {
        match kind {
            ExprKind::Int(number) => TypedExpr::int(*number, at),
            ExprKind::Float(number) => TypedExpr::constant(Constant::Number(*number), Type::Float, at),
            ExprKind::Bool(truth) => TypedExpr::bool(*truth, at),
            ExprKind::String(text) => TypedExpr::text(text, at),
            ExprKind::Color(rgba) => TypedExpr::constant(Constant::Color(*rgba), Type::Color, at),
            ExprKind::Name(name) => self.check_name(name, at),
            ExprKind::Member { object, name } => self.check_member(object, name, at),
            ExprKind::Call { callee, type_arguments, arguments } => {
                self.check_call(callee, type_arguments, arguments, at)
            }
            ExprKind::History { series, offset } => self.check_history(series, offset, at),
            ExprKind::Unary { operator, operand } => self.check_unary(*operator, operand, at),
            ExprKind::Binary { operator, left, right } => self.check_binary(*operator, left, right, at),
            ExprKind::Ternary { condition, then, otherwise } => {
                self.check_ternary(condition, then, otherwise, value_use, at)
            }
            ExprKind::Tuple(items) => self.check_tuple(items, at),
            ExprKind::If { branches, otherwise } => {
                self.check_branches(None, branches, otherwise.as_ref(), value_use, at)
            }
            ExprKind::Switch { subject, arms, otherwise } => {
                self.check_switch(subject.as_deref(), arms, otherwise.as_ref(), value_use, at)
            }
            ExprKind::For { counter, from, to, step, body } => {
                self.for_range(counter, [from, to], step.as_deref(), body, value_use, at)
            }
            ExprKind::ForIn { index, item, collection, body } => {
                self.for_in(index.as_ref(), item, collection, body, value_use, at)
            }
            ExprKind::While { condition, body } => self.while_loop(condition, body, value_use, at),
            ExprKind::Missing => TypedExpr::na(&Type::Error, at),
        }
    }

    fn check_tuple(&mut self, items: &'a [ast::Expr], at: Location) -> TypedExpr {
        let items = items.iter().map(|item| {
            let item = self.check_value(item);
            self.require_single_value(item)
        });
        TypedExpr::tuple(items.collect(), at)
    }

    fn report_too_large(&mut self, at: Location) -> TypedExpr {
        let message = if self.depth == MAX_DEPTH {
            format!("expressions and function calls nest more than {MAX_DEPTH} levels deep here")
        } else {
            format!("the script comes to more than {MAX_EXPRESSIONS} expressions once its calls are expanded")
        };
        if !self.problems.iter().any(|problem| problem.code == "limit") {
            self.problems.push(Problem::error("limit", at, message));
        }
        TypedExpr::na(&Type::Error, at)
    }

    /// Reports a problem, and returns a placeholder of the error type for the faulty expression.
    fn fail(&mut self, problem: Problem) -> TypedExpr {
        let placeholder = TypedExpr::na(&Type::Error, problem.at);
        self.problems.push(problem);
        placeholder
    }

    /// Lets `suggest` add a "did you mean" to a problem. That reads every known name, so it is skipped for a
    /// problem that will not be reported: a repeat, or one far past the limit.
    fn fail_with_suggestion(
        &mut self,
        problem: Problem,
        suggest: impl FnOnce(&Self, Problem) -> Problem,
    ) -> TypedExpr {
        let may_be_reported =
            self.misspellings.len() < 2 * MAX_DIAGNOSTICS && self.misspellings.insert(problem.at);
        let problem = if may_be_reported { suggest(self, problem) } else { problem };
        self.fail(problem)
    }

    /// Returns the location of `span`. Inside a Pine expression from the table, that is the script's call.
    fn location(&self, span: ByteSpan) -> Location {
        self.scope.builtin_call.unwrap_or(Location { file: self.scope.module, span })
    }

    fn version(&self) -> u32 {
        self.modules[self.scope.module].version
    }
}
