//! Finds the bars on which a strategy's decisions might act, so that the run can pass over the others.
//!
//! To act is to do anything that outlasts the bar: to place an order, change a `var`, advance an indicator, draw or
//! fail. Until something acts or an order fills, the position and every `var` keep their values, and are *steady*. So
//! the condition of the first action can be worked out in advance for many bars at once, from steady values and the
//! signals' columns. Whatever else a condition depends on is taken to go either way.

use std::collections::{BTreeSet, HashMap};

use super::effects::{EffectAnalysis, Effects};
use super::usage::{Usage, drop_unused};
use crate::builtins::{self, Builtin, BuiltinFlags};
use crate::interface::Constant;
use crate::ir::{ColumnKind, NodeKind, PriceColumn, TypedExpr, TypedProgram, VarId};
use crate::sources::Location;
use crate::types::{Qualifier, Type};

const BARS: Type = Type::Runtime("u64");
const ACTIONS: Effects = Effects::OBSERVABLE.difference(Effects::ASSIGNS).union(Effects::VOLATILE);
/// With more steps than this, looking ahead costs about as much as running the bars.
const MAX_STEPS: usize = 1_000;
/// An expression that is tested row by row is no quicker than running the bars if it has more nodes than this.
const MAX_NODES_PER_ROW: usize = 16;

/// Returns code that gives one word of flags, for the bars on which `program.main` might act. Returns `None` if it might
/// on any bar.
pub fn active_bars(program: &mut TypedProgram, analysis: &EffectAnalysis) -> Option<TypedExpr> {
    let (main, at) = (program.main.clone(), program.declared_at);
    let with_history = main.iter().flat_map(|statement| analysis.summary(statement).history_reads).collect();
    let mut pass = ActiveBarsPass {
        program,
        analysis,
        at,
        with_history,
        steps: Vec::new(),
        locals: HashMap::new(),
        active: Bars::Empty,
    };
    main.iter().for_each(|statement| pass.top_level(statement));
    pass.watch_histories();
    if pass.active == Bars::All {
        return None;
    }
    pass.steps.push(pass.active.expr(at));
    drop_unused(&mut pass.steps, |_| false);
    (pass.steps.len() <= MAX_STEPS).then(|| TypedExpr::new(NodeKind::Block(pass.steps), BARS, at))
}

/// A set of bars.
#[derive(Clone, Copy, PartialEq)]
enum Bars {
    Empty,
    Flagged(VarId),
    All,
}

/// What is known of a value on the bars before the next action.
#[derive(Clone)]
enum Known {
    Steady(TypedExpr),
    /// A number that this expression gives for any row of the columns.
    PerRow(TypedExpr),
    /// A bool, with the bars on which it might be true and those on which it might not.
    Test(Bars, Bars),
    Nothing,
}

struct ActiveBarsPass<'a> {
    program: &'a mut TypedProgram,
    analysis: &'a EffectAnalysis,
    at: Location,
    with_history: BTreeSet<VarId>,
    steps: Vec<TypedExpr>,
    /// The variables that do not persist.
    locals: HashMap<VarId, Known>,
    active: Bars,
}

impl ActiveBarsPass<'_> {
    fn top_level(&mut self, statement: &TypedExpr) {
        let always = Known::Steady(TypedExpr::bool(true, self.at));
        match &statement.kind {
            NodeKind::Block(items) => items.iter().for_each(|item| self.top_level(item)),
            // The first bar always runs.
            NodeKind::Declare { var, .. } if self.analysis.persists(*var) => {}
            NodeKind::Declare { var, value } => {
                let value = self.visit(value, &always);
                self.locals.insert(*var, value);
            }
            _ => _ = self.visit(statement, &always),
        }
    }

    /// A skipped bar repeats the history's last entry, so a bar on which the variable has another value must run.
    fn watch_histories(&mut self) {
        for var in self.with_history.clone() {
            let changes = match self.locals.get(&var).cloned() {
                _ if self.program.variables[var.0].ty.is_collection() => Bars::All,
                Some(Known::Steady(value)) => {
                    self.bars("_all_bars_if", vec![differs(value, self.last_entry(var))])
                }
                Some(_) => Bars::All,
                None => Bars::Empty,
            };
            self.active = self.either(self.active, changes);
        }
    }

    fn last_entry(&self, var: VarId) -> TypedExpr {
        let offset = TypedExpr::int(0.0, self.at).into();
        TypedExpr::new(NodeKind::History { var, offset }, self.program.variables[var.0].ty.clone(), self.at)
    }

    /// Notes the actions in `expr`, which runs where `runs` is true, and returns what is known of its value.
    fn visit(&mut self, expr: &TypedExpr, runs: &Known) -> Known {
        match &expr.kind {
            NodeKind::Const(_) | NodeKind::Input(_) | NodeKind::Column { kind: ColumnKind::Fixed, .. } => {
                Known::Steady(expr.clone())
            }
            NodeKind::Column { kind: ColumnKind::Flags, position } => {
                let word = TypedExpr::new(
                    NodeKind::Column { kind: ColumnKind::FlagWord, position: *position },
                    BARS,
                    self.at,
                );
                let set = self.step(word.clone());
                Known::Test(Bars::Flagged(set), self.bars("_other_bars", vec![word]))
            }
            NodeKind::Column { .. } => Known::PerRow(expr.clone()),
            NodeKind::Price { column: column @ PriceColumn::Named(_), offset } if expr.is_trivial() => {
                let source = TypedExpr::new(NodeKind::Source(*column), Type::Runtime("Source"), self.at);
                Known::PerRow(TypedExpr::operation(
                    "_price_in_row",
                    vec![source, *offset.clone()],
                    Type::Float,
                    self.at,
                ))
            }
            NodeKind::Var(var) if self.analysis.persists(*var) => Known::Steady(expr.clone()),
            NodeKind::Var(var) => self.locals.get(var).cloned().unwrap_or(Known::Nothing),
            NodeKind::History { var, offset }
                if offset.number() == Some(0.0) && !self.analysis.persists(*var) =>
            {
                self.locals.get(var).filter(|_| expr.ty.is_number()).cloned().unwrap_or(Known::Nothing)
            }
            NodeKind::History { var, offset } if offset.number() == Some(1.0) && !expr.ty.is_reference() => {
                Known::Steady(TypedExpr { ty: expr.ty.clone(), ..self.last_entry(*var) })
            }
            // The read fails if it is too deep.
            NodeKind::History { offset, .. } if !offset.is_small_count() => {
                self.visit(offset, runs);
                self.act(runs, Bars::All);
                Known::Nothing
            }
            NodeKind::Block(items) => items.iter().fold(Known::Nothing, |_, item| self.visit(item, runs)),
            NodeKind::If { condition, then, otherwise } => {
                self.choice(condition, [then, otherwise], runs, Self::visit)
            }
            NodeKind::Lazy { and, left, right } => {
                let decided = TypedExpr::bool(!and, self.at);
                self.choice(left, if *and { [right, &decided] } else { [&decided, right] }, runs, Self::visit)
            }
            NodeKind::Declare { value, .. } | NodeKind::Destructure { value, .. } => {
                let (value, vars) = (self.visit(value, runs), expr.declared_variables());
                if vars.iter().any(|&var| self.analysis.persists(var) || self.with_history.contains(&var)) {
                    self.act(runs, Bars::All);
                } else if let NodeKind::Declare { var, .. } = expr.kind {
                    self.locals.insert(var, value);
                }
                Known::Nothing
            }
            NodeKind::Assign { var, value } => self.assign(expr, *var, value, runs),
            NodeKind::Loop { .. } => {
                let usage = Usage::of(expr, self.analysis);
                let keeps_state =
                    usage.summary.state > 0 || usage.assigned.iter().any(|&var| self.analysis.persists(var));
                if keeps_state || usage.summary.effects.intersects(ACTIONS) {
                    self.act(runs, Bars::All);
                }
                usage
                    .assigned
                    .iter()
                    .for_each(|var| _ = self.locals.get_mut(var).map(|local| *local = Known::Nothing));
                Known::Nothing
            }
            _ => {
                let mut operands = Vec::new();
                expr.children(|child| operands.push(self.visit(child, runs)));
                self.operation(expr, &operands, runs)
            }
        }
    }

    fn choice(
        &mut self,
        condition: &TypedExpr,
        branches: [&TypedExpr; 2],
        runs: &Known,
        mut visit: impl FnMut(&mut Self, &TypedExpr, &Known) -> Known,
    ) -> Known {
        let test = self.visit(condition, runs);
        let [then, otherwise] =
            [(test.clone(), branches[0]), (self.not(&test), branches[1])].map(|(test, branch)| {
                let runs = self.and(runs, &test);
                visit(self, branch, &runs)
            });
        self.select(&test, &then, &otherwise, &branches[0].ty)
    }

    fn assign(&mut self, assignment: &TypedExpr, var: VarId, value: &TypedExpr, runs: &Known) -> Known {
        if self.analysis.node_effects(assignment).contains(Effects::FAILS) {
            self.act(runs, Bars::All);
        }
        if !self.analysis.persists(var) {
            let (new, old) = (self.visit(value, runs), self.locals.get(&var).cloned());
            if let Some(old) = old {
                let selected = self.select(runs, &new, &old, &value.ty);
                self.locals.insert(var, selected);
            }
        } else if let NodeKind::If { condition, then, otherwise } = &value.kind {
            self.choice(condition, [then, otherwise], runs, |pass, value, runs| {
                pass.assign(assignment, var, value, runs)
            });
        } else {
            let old = TypedExpr::series(var, &value.ty, self.at);
            let changes = match self.visit(value, runs) {
                _ if is_counting(var, value) => Bars::All,
                Known::Steady(new) => self.bars("_all_bars_if", vec![differs(new, old)]),
                Known::PerRow(new) => self.bars_from_first(differs(new, old), runs),
                Known::Test(..) | Known::Nothing => Bars::All,
            };
            self.act(runs, changes);
        }
        Known::Nothing
    }

    /// A node that evaluates all its `operands` and then does one thing.
    fn operation(&mut self, expr: &TypedExpr, operands: &[Known], runs: &Known) -> Known {
        let (effects, steady) = (
            self.analysis.node_effects(expr),
            operands.iter().map(Known::steady).collect::<Option<Vec<_>>>(),
        );
        let keeps_state = match &expr.kind {
            NodeKind::Builtin { builtin, .. } => builtin.has_state(),
            NodeKind::Call { function, .. } => self.analysis.functions[*function].state > 0,
            _ => false,
        };
        if keeps_state || effects.intersects(ACTIONS) {
            let has_effect = match &expr.kind {
                NodeKind::Builtin { builtin, .. } => self.bars_with_effect(builtin, operands),
                _ => Bars::All,
            };
            self.act(runs, has_effect);
            return Known::Nothing;
        }
        let NodeKind::Builtin { builtin, .. } = expr.kind else { return Known::Nothing };
        let is_arithmetic =
            builtin.qualifier <= Qualifier::Simple && !expr.ty.is_traced() && expr.ty != Type::Void;
        match (builtin.name, operands, steady) {
            ("_both", [a, b], _) => self.and(a, b),
            ("_either", [a, b], _) => {
                self.select(a, &Known::Steady(TypedExpr::bool(true, self.at)), b, &Type::Bool)
            }
            (_, _, Some(args)) if is_arithmetic || builtin.flags.contains(BuiltinFlags::STEADY) => {
                self.steady(TypedExpr::new(NodeKind::Builtin { builtin, args }, expr.ty.clone(), expr.at))
            }
            ("_not", [a], _) => self.not(a),
            ("_widen" | "_is_true", [a], _) => a.clone(),
            _ if is_arithmetic => self.per_row(expr, builtin, operands, runs).unwrap_or(Known::Nothing),
            _ => Known::Nothing,
        }
    }

    /// The bars on which a call that can act would. Many scripts repeat an order on every bar, mostly to no effect.
    fn bars_with_effect(&mut self, builtin: &Builtin, operands: &[Known]) -> Bars {
        let at = self.at;
        let argument = |name: &str| match builtin.position(name) {
            Some(position) => operands[position].steady(),
            None => Some(TypedExpr::constant(Constant::Na, Type::Float, at)),
        };
        let test = |name, args| TypedExpr::operation(name, args, Type::Bool, at);
        let condition = match builtin.name {
            "strategy.entry" | "strategy.order" => test("_may_trade", Vec::new()),
            "strategy.close" | "strategy.close_all" => {
                match argument("id").filter(|id| id.ty == Type::String) {
                    Some(id) => test("_holds", vec![id]),
                    None => test("_has_position", Vec::new()),
                }
            }
            "strategy.cancel" | "strategy.cancel_all" => test("_has_pending", Vec::new()),
            "strategy.exit" => {
                let parameters = builtins::operation("_is_new_exit").parameters();
                match parameters.iter().map(|parameter| argument(parameter.name)).collect() {
                    Some(args) => test("_is_new_exit", args),
                    None => {
                        test("_has_entry", vec![argument("from_entry").unwrap_or(TypedExpr::text("", at))])
                    }
                }
            }
            "ta.valuewhen" if argument("occurrence").as_ref().is_some_and(TypedExpr::is_small_count) => {
                return self.outcomes(&operands[0]).0;
            }
            // A risk rule that was set on the first bar stays in force.
            _ if builtin.flags.contains(BuiltinFlags::HOISTED | BuiltinFlags::ORDERS)
                && operands.iter().all(Known::is_fixed) =>
            {
                return Bars::Empty;
            }
            _ => return Bars::All,
        };
        self.bars("_all_bars_if", vec![condition])
    }

    fn act(&mut self, runs: &Known, has_effect: Bars) {
        let (runs, _) = self.outcomes(runs);
        let acts = self.both(runs, has_effect);
        self.active = self.either(self.active, acts);
    }

    /// The bars from the first on which `test`, an expression of one row, holds where the code `runs`.
    fn bars_from_first(&mut self, test: TypedExpr, runs: &Known) -> Bars {
        let (runs, _) = self.outcomes(runs);
        self.bars("_bars_from_first", vec![runs.expr(self.at), test])
    }

    /// Applies arithmetic or a comparison to `operands`, of which some change from row to row.
    fn per_row(
        &mut self,
        call: &TypedExpr,
        builtin: &'static Builtin,
        operands: &[Known],
        runs: &Known,
    ) -> Option<Known> {
        let operand = |operand: &Known| match operand {
            Known::Steady(value) | Known::PerRow(value) => Some(value.clone()),
            Known::Test(..) | Known::Nothing => None,
        };
        let args = operands.iter().map(operand).collect::<Option<_>>()?;
        let (value, mut nodes) =
            (TypedExpr::new(NodeKind::Builtin { builtin, args }, call.ty.clone(), call.at), 0);
        value.walk(&mut |_| nodes += 1);
        let is_cheap =
            builtins::kernels(builtin.name).any(|kernel| !kernel.flags.contains(BuiltinFlags::COSTLY));
        if nodes > MAX_NODES_PER_ROW || !is_cheap {
            return None;
        }
        if !call.ty.is_bool() {
            return Some(Known::PerRow(value));
        }
        let is_true = is_true(value);
        let is_not_true = TypedExpr::operation("_not", vec![is_true.clone()], Type::Bool, self.at);
        Some(Known::Test(self.bars_from_first(is_true, runs), self.bars_from_first(is_not_true, runs)))
    }

    fn not(&mut self, test: &Known) -> Known {
        match test {
            Known::Steady(value) => {
                self.steady(TypedExpr::operation("_not", vec![value.clone()], Type::Bool, self.at))
            }
            Known::Test(if_true, if_false) => Known::Test(*if_false, *if_true),
            Known::PerRow(_) | Known::Nothing => Known::Nothing,
        }
    }

    fn and(&mut self, a: &Known, b: &Known) -> Known {
        self.select(a, b, &Known::Steady(TypedExpr::bool(false, self.at)), &Type::Bool)
    }

    fn select(&mut self, test: &Known, then: &Known, otherwise: &Known, ty: &Type) -> Known {
        match (test, then, otherwise) {
            _ if *ty == Type::Void => Known::Nothing,
            (Known::Steady(test), ..) if test.as_bool() == Some(true) => then.clone(),
            (Known::Steady(test), Known::Steady(then), Known::Steady(otherwise)) => {
                self.steady(TypedExpr::choice(test.clone(), then.clone(), otherwise.clone()))
            }
            _ if ty.is_bool() => {
                let [test, then, otherwise] = [test, then, otherwise].map(|known| self.outcomes(known));
                let [if_true, if_false] =
                    [(then.0, otherwise.0), (then.1, otherwise.1)].map(|(then, otherwise)| {
                        // Where both branches can give the outcome, the test makes no difference.
                        let (then_taken, otherwise_taken) =
                            (self.both(test.0, then), self.both(test.1, otherwise));
                        if then == otherwise { then } else { self.either(then_taken, otherwise_taken) }
                    });
                Known::Test(if_true, if_false)
            }
            _ => Known::Nothing,
        }
    }

    /// The bars on which a bool might be true, and those on which it might not.
    fn outcomes(&mut self, test: &Known) -> (Bars, Bars) {
        match test {
            Known::Test(if_true, if_false) => (*if_true, *if_false),
            Known::PerRow(_) | Known::Nothing => (Bars::All, Bars::All),
            Known::Steady(value) => match value.value() {
                Some(Constant::Bool(true)) => (Bars::All, Bars::Empty),
                Some(_) => (Bars::Empty, Bars::All),
                None => {
                    let if_true = self.step(TypedExpr::operation(
                        "_all_bars_if",
                        vec![is_true(value.clone())],
                        BARS,
                        self.at,
                    ));
                    (
                        Bars::Flagged(if_true),
                        self.bars("_other_bars", vec![TypedExpr::series(if_true, &BARS, self.at)]),
                    )
                }
            },
        }
    }

    fn both(&mut self, a: Bars, b: Bars) -> Bars {
        self.combine("_bars_in_both", a, b, Bars::All)
    }

    fn either(&mut self, a: Bars, b: Bars) -> Bars {
        self.combine("_bars_in_either", a, b, Bars::Empty)
    }

    /// Applies an operation on sets for which `identity` changes nothing, and the other constant decides the result.
    fn combine(&mut self, operation: &str, a: Bars, b: Bars, identity: Bars) -> Bars {
        match (a, b) {
            (Bars::Flagged(a), Bars::Flagged(b)) => {
                self.bars(operation, [a, b].map(|var| TypedExpr::series(var, &BARS, self.at)).into())
            }
            (kept, other) | (other, kept) if other == identity => kept,
            (Bars::Flagged(_), deciding) | (deciding, _) => deciding,
        }
    }

    fn bars(&mut self, operation: &str, args: Vec<TypedExpr>) -> Bars {
        Bars::Flagged(self.step(TypedExpr::operation(operation, args, BARS, self.at)))
    }

    fn steady(&mut self, value: TypedExpr) -> Known {
        let ty = value.ty.clone();
        Known::Steady(TypedExpr::series(self.step(value), &ty, self.at))
    }

    fn step(&mut self, value: TypedExpr) -> VarId {
        let var = self.program.add_local(if value.ty == BARS { "bars" } else { "steady" }, &value.ty);
        self.steps.push(TypedExpr::declare(var, value));
        var
    }
}

fn is_true(value: TypedExpr) -> TypedExpr {
    let at = value.at;
    if value.ty == Type::NaBool {
        TypedExpr::operation("_is_true", vec![value], Type::Bool, at)
    } else {
        value
    }
}

fn differs(new: TypedExpr, old: TypedExpr) -> TypedExpr {
    let at = new.at;
    TypedExpr::operation("_has_other_bits", vec![new, old], Type::Bool, at)
}

/// Whether `value` is `var` plus or minus a constant, which is not worth testing for a change.
fn is_counting(var: VarId, value: &TypedExpr) -> bool {
    matches!(value.builtin(), Some(("_add" | "_subtract", [TypedExpr { kind: NodeKind::Var(read), .. }, step])) if *read == var && step.number().is_some())
}

impl Bars {
    fn expr(self, at: Location) -> TypedExpr {
        match self {
            Self::Flagged(var) => TypedExpr::series(var, &BARS, at),
            constant => TypedExpr::operation(
                "_all_bars_if",
                vec![TypedExpr::bool(constant == Self::All, at)],
                BARS,
                at,
            ),
        }
    }
}

impl Known {
    fn steady(&self) -> Option<TypedExpr> {
        if let Self::Steady(value) = self { Some(value.clone()) } else { None }
    }

    fn is_fixed(&self) -> bool {
        matches!(self, Self::Steady(value) if matches!(value.kind, NodeKind::Const(_) | NodeKind::Input(_) | NodeKind::Column { .. }))
    }
}
