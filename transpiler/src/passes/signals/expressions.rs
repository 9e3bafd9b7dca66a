//! Lifts expressions into the graph, from their leaves up.

use super::graph::{SIGNAL, signal_operation};
use super::{Condition, Lifted, MAX_INLINED_NODES, SignalPass, column_types, fits_column};
use crate::builtins::{self, Builtin, BuiltinFlags, BuiltinParameter, TypePattern};
use crate::interface::Constant;
use crate::ir::{NodeKind, RequestCall, RequestSubject, TypedExpr};
use crate::passes::effects::Effects;
use crate::types::{Qualifier, Type};

impl SignalPass<'_> {
    pub(super) fn lift(&mut self, expr: &TypedExpr) -> Lifted {
        self.visits += 1;
        let (followed_fallible_code, was_in_test) = (self.follows_fallible_code, self.is_in_test);
        self.is_in_test |= expr.ty.is_bool();
        let lifted = self.lift_node(expr);
        self.is_in_test = was_in_test;
        let Lifted::Code(code) = lifted else { return lifted };
        if self.can_loop(&code, followed_fallible_code) {
            self.follows_fallible_code = followed_fallible_code;
            return self.loop_of_expression(code);
        }
        self.follows_fallible_code |= self.analysis.node_effects(&code).contains(Effects::FAILS);
        Lifted::Code(code)
    }

    fn lift_node(&mut self, expr: &TypedExpr) -> Lifted {
        match &expr.kind {
            NodeKind::Const(_) | NodeKind::Input(_) => Lifted::Fixed(expr.clone()),
            NodeKind::Var(var) => self
                .bindings
                .get(var)
                .map_or_else(|| Lifted::Code(expr.clone()), |binding| binding.value.clone()),
            NodeKind::If { condition, then, otherwise } => self.choice(expr, condition, [then, otherwise]),
            NodeKind::Lazy { and, left, right } => {
                let decided = TypedExpr::bool(!and, expr.at);
                self.choice(expr, left, if *and { [right, &decided] } else { [&decided, right] })
            }
            NodeKind::Block(items) => self.block(expr, items),
            NodeKind::Loop { .. } => self.under(Condition::Unknown, |pass| pass.keep_as_code(expr)),
            NodeKind::Declare { var, .. } if self.analysis.persists(*var) => {
                self.under(Condition::Unknown, |pass| pass.keep_as_code(expr))
            }
            _ => {
                let operands = self.lift_children(expr);
                let value =
                    if operands.iter().any(Lifted::is_code) { None } else { self.combine(expr, &operands) };
                value.unwrap_or_else(|| self.with_children(expr, operands))
            }
        }
    }

    fn lift_children(&mut self, expr: &TypedExpr) -> Vec<Lifted> {
        let mut children = Vec::new();
        expr.children(|child| children.push(self.lift(child)));
        children
    }

    /// Lifts only the children of `expr`.
    pub(super) fn keep_as_code(&mut self, expr: &TypedExpr) -> Lifted {
        if self.assigns_bound_variable(expr) {
            return Lifted::Code(expr.clone());
        }
        let children = self.lift_children(expr);
        self.with_children(expr, children)
    }

    /// Code that assigns a bound variable cannot be rewritten. Its statement is tried again without that binding.
    pub(super) fn assigns_bound_variable(&self, expr: &TypedExpr) -> bool {
        expr.any(|part| matches!(part.kind, NodeKind::Assign { var, .. } if self.bindings.contains_key(&var)))
    }

    /// Returns `expr` as code, with what its children have become.
    pub(super) fn with_children(&mut self, expr: &TypedExpr, children: Vec<Lifted>) -> Lifted {
        let (mut code, mut children) = (expr.clone(), children.into_iter());
        code.children_mut(|child| match children.next() {
            // A price is as quick to read from its bar.
            Some(Lifted::Signal(_)) if matches!(child.kind, NodeKind::Price { .. }) && child.is_trivial() => {
            }
            Some(lifted) => *child = self.code(lifted, &child.ty, child.at),
            None => {}
        });
        Lifted::Code(code)
    }

    /// Lifts a node whose `operands` have all been lifted.
    fn combine(&mut self, expr: &TypedExpr, operands: &[Lifted]) -> Option<Lifted> {
        let can_fail = self.analysis.node_effects(expr).contains(Effects::FAILS);
        if can_fail && self.follows_fallible_code {
            return None;
        }
        match (&expr.kind, operands) {
            (NodeKind::Cached(_), [value]) => Some(value.clone()),
            (NodeKind::Tuple(_), items) => Some(Lifted::Tuple(items.to_vec())),
            (NodeKind::Assign { var, .. }, [value]) if self.bindings.contains_key(var) => {
                self.bind(*var, value.clone());
                Some(Lifted::Nothing)
            }
            (NodeKind::Price { column, offset }, [Lifted::Fixed(bars)]) => {
                let source = TypedExpr::new(NodeKind::Source(*column), Type::Runtime("Source"), expr.at);
                self.past("_price", source, TypedExpr { at: offset.at, ..bars.clone() }, can_fail)
            }
            (NodeKind::History { var, offset }, [Lifted::Fixed(bars)]) if fits_column(&expr.ty) => {
                let binding = self.bindings.get(var).filter(|binding| binding.has_history)?;
                let mut series = self.signal(binding.value.clone(), expr.at);
                let conversion = match (self.program.variables[var.0].ty == Type::Bool, expr.ty == Type::Bool)
                {
                    (true, false) => Some("_signal_widen"),
                    (false, true) => Some("_signal_truthy"),
                    _ => None,
                };
                if let Some(conversion) = conversion {
                    series = self.add_fixed(signal_operation(conversion, vec![series], expr.at));
                }
                let name = if expr.ty == Type::Bool { "_flag_history" } else { "_history" };
                self.past(name, series, TypedExpr { at: offset.at, ..bars.clone() }, can_fail)
            }
            (NodeKind::Builtin { builtin, args }, _) => self
                .fixed_builtin(expr, builtin, operands, can_fail)
                .or_else(|| self.kernel(expr, builtin, args, operands, can_fail)),
            (NodeKind::Call { function, .. }, _) => self.inline(*function, operands),
            (NodeKind::Request(request), _) if self.runs_on_every_bar() => {
                self.request(expr, request, operands)
            }
            _ => None,
        }
    }

    /// `series[offset]`. A wrong offset fails only on a bar that reads it, so the graph is told which bars do.
    fn past(
        &mut self,
        operation: &str,
        series: TypedExpr,
        offset: TypedExpr,
        can_fail: bool,
    ) -> Option<Lifted> {
        let at = offset.at;
        let mut is_read = self.signal(Lifted::Fixed(TypedExpr::bool(true, at)), at);
        if !offset.is_small_count() {
            let mut conditions = Vec::new();
            for condition in &self.conditions {
                match condition {
                    Condition::Fixed(value) => conditions.push(self.signal(Lifted::Fixed(value.clone()), at)),
                    Condition::Signal(signal) => conditions.push(signal.clone()),
                    // Only prices have no limit on their depth.
                    Condition::Unknown if can_fail || operation != "_price" => return None,
                    Condition::Unknown => {}
                }
            }
            for condition in conditions {
                is_read = self.add_fixed(signal_operation("_signal_and", vec![is_read, condition], at));
            }
        }
        if can_fail {
            self.begin_call(at);
        }
        let var = self.add(signal_operation(operation, vec![series, offset, is_read], at));
        self.fallible.extend(can_fail.then_some(var));
        Some(Lifted::Signal(var))
    }

    /// A built-in that gives the same value on every bar.
    fn fixed_builtin(
        &mut self,
        call: &TypedExpr,
        builtin: &'static Builtin,
        operands: &[Lifted],
        can_fail: bool,
    ) -> Option<Lifted> {
        let effects = self.analysis.node_effects(call) - Effects::FAILS - Effects::SERIES;
        let is_value = !matches!(call.ty, Type::Void | Type::Tuple(_)) && !call.ty.is_reference();
        if builtin.qualifier > Qualifier::Simple
            || !effects.is_empty()
            || !is_value
            || (can_fail && !self.runs_on_every_bar())
        {
            return None;
        }
        let args = operands.iter().map(|operand| fixed(operand, call)).collect::<Option<_>>()?;
        let value = TypedExpr { kind: NodeKind::Builtin { builtin, args }, ty: call.ty.clone(), ..*call };
        if !can_fail {
            return Some(Lifted::Fixed(self.add_fixed(value)));
        }
        Some(Lifted::Fixed(TypedExpr::new(
            NodeKind::Var(self.add_fallible(value, true)[0]),
            call.ty.clone(),
            call.at,
        )))
    }

    fn kernel(
        &mut self,
        call: &TypedExpr,
        builtin: &Builtin,
        args: &[TypedExpr],
        operands: &[Lifted],
        can_fail: bool,
    ) -> Option<Lifted> {
        let kernel =
            builtins::kernels(builtin.name).find(|kernel| implements(kernel, builtin, args, &call.ty))?;
        if !self.runs_on_every_bar()
            && (builtin.has_state()
                || kernel.flags.contains(BuiltinFlags::COSTLY)
                || !self.is_worth_a_column())
        {
            return None;
        }
        let argument =
            |((parameter, original), operand): ((&BuiltinParameter, &BuiltinParameter), &Lifted)| {
                if parameter.qualifier > Qualifier::Simple {
                    return Some(self.signal(operand.clone(), call.at));
                }
                let value = fixed(operand, call)?;
                let length =
                    if original.qualifier > Qualifier::Simple { "_varying_length" } else { "_fixed_length" };
                let is_length = builtin.length_parameters.contains(&parameter.name);
                Some(if is_length {
                    TypedExpr::operation(length, vec![value], Type::Runtime("ta::Length"), call.at)
                } else {
                    value
                })
            };
        let args = kernel
            .parameters()
            .iter()
            .zip(builtin.parameters())
            .zip(operands)
            .map(argument)
            .collect::<Option<_>>()?;
        let ty = if let Type::Tuple(items) = &call.ty {
            Type::Tuple(vec![SIGNAL; items.len()].into())
        } else {
            SIGNAL
        };
        let value = TypedExpr::new(NodeKind::Builtin { builtin: kernel, args }, ty, call.at);
        if !kernel.flags.contains(BuiltinFlags::FAILS) {
            return Some(Lifted::Signal(self.add(value)));
        }
        Some(single_or_tuple(
            self.add_fallible(value, can_fail).into_iter().map(Lifted::Signal).collect(),
            &call.ty,
        ))
    }

    /// Arithmetic in a branch that the script seldom takes is quicker there than in a column.
    pub(super) fn is_worth_a_column(&self) -> bool {
        self.is_in_test || self.runs_on_every_bar() || self.is_selecting()
    }

    fn inline(&mut self, function: usize, args: &[Lifted]) -> Option<Lifted> {
        let (summary, function) = (&self.analysis.functions[function], &self.source.functions[function]);
        let reads_only_signals = summary.reads.iter().all(|var| self.bindings.contains_key(var));
        if !reads_only_signals
            || summary.effects.intersects(Effects::DECISION)
            || self.inlined_nodes > MAX_INLINED_NODES
        {
            return None;
        }
        function.body.walk(&mut |_| self.inlined_nodes += 1);
        self.attempt(|pass| {
            function
                .parameters
                .iter()
                .zip(args)
                .for_each(|(&parameter, arg)| pass.bind(parameter, arg.clone()));
            let value = pass.lift(&function.body);
            function.parameters.iter().for_each(|&parameter| pass.unbind(parameter));
            (!value.is_code()).then_some(value)
        })
    }

    fn request(&mut self, call: &TypedExpr, request: &RequestCall, operands: &[Lifted]) -> Option<Lifted> {
        let (RequestSubject::Slice(slice), types) = (&request.subject, column_types(&call.ty)?) else {
            return None;
        };
        let is_nested = self.source.slices[*slice]
            .iter()
            .any(|statement| statement.any(|part| matches!(part.kind, NodeKind::Request(_))));
        let effects = self.analysis.node_effects(call) | self.analysis.slices[*slice].effects;
        if request.intrabars || is_nested || effects.intersects(Effects::DECISION) {
            return None;
        }
        let (at, row) = (call.at, builtins::operation("_request"));
        let mut args = vec![TypedExpr::constant(Constant::Na, Type::Float, at); row.position("script")?];
        for ((name, _), operand) in request.query.iter().zip(operands) {
            args[row.position(name)?] = fixed(operand, call)?;
        }
        args.extend(super::loops::script_and_inputs(*slice, &self.analysis.slices[*slice].inputs, at));
        args.push(TypedExpr::int(types.len() as f64, at));
        let first = self.add_fallible(signal_operation("_request", args, at), true)[0];
        Some(single_or_tuple(self.outputs(first, types, at), &call.ty))
    }
}

/// The value or the list of values that `operand` stands for, if it is fixed.
fn fixed(operand: &Lifted, call: &TypedExpr) -> Option<TypedExpr> {
    match operand {
        Lifted::Fixed(value) => Some(value.clone()),
        Lifted::Tuple(items) => Some(TypedExpr::tuple(
            items.iter().map(|item| fixed(item, call)).collect::<Option<_>>()?,
            call.at,
        )),
        Lifted::Signal(_) | Lifted::Nothing | Lifted::Code(_) => None,
    }
}

pub(super) fn single_or_tuple(mut values: Vec<Lifted>, ty: &Type) -> Lifted {
    if matches!(ty, Type::Tuple(_)) { Lifted::Tuple(values) } else { values.remove(0) }
}

/// Whether `kernel` is the row for this call of `builtin`.
fn implements(kernel: &Builtin, builtin: &Builtin, args: &[TypedExpr], result: &Type) -> bool {
    let names = |row: &Builtin| row.parameters().iter().map(|parameter| parameter.name).collect::<Vec<_>>();
    names(kernel) == names(builtin)
        && kernel.parameters().iter().zip(args).all(|(parameter, arg)| accepts(&parameter.pattern, &arg.ty))
        && accepts(&kernel.result, result)
}

fn accepts(pattern: &TypePattern, ty: &Type) -> bool {
    match (pattern, ty) {
        (TypePattern::Tuple(_), Type::Tuple(_)) => true,
        (_, Type::Tuple(variadic)) => variadic.iter().all(|item| accepts(pattern, item)),
        (TypePattern::Exact(expected), _) if expected.is_number() => fits_column(ty) && !ty.is_bool(),
        (pattern, ty) => *pattern == TypePattern::Exact(ty.clone()),
    }
}
