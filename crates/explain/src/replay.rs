//! Follows the steps of one run of the script, to learn which orders it reached and what each value was made of.

use std::collections::{HashMap, HashSet};

use pineforge_runtime::broker::ProbeValue;
use pineforge_transpiler::probes::{Guard, Operator, Probe, ProbeKind};

/// A script's probes, and for each branch the probes that it guards, with its position among their guards.
pub struct ProbeTable {
    pub probes: Vec<Probe>,
    guarded: HashMap<usize, Vec<(usize, usize)>>,
}

impl ProbeTable {
    pub fn new(probes: Vec<Probe>) -> Self {
        let mut table = Self { probes, guarded: HashMap::new() };
        for probe in 0..table.probes.len() {
            for (position, guard) in table.guards(probe).to_vec().into_iter().enumerate() {
                table.guarded.entry(guard.branch).or_default().push((probe, position));
            }
        }
        table
    }

    /// The order calls that the script can lead to.
    pub fn orders(&self) -> impl Iterator<Item = usize> {
        let orders = match self.probes.last().map(|probe| &probe.kind) {
            Some(ProbeKind::Script { orders }) => &orders[..],
            _ => &[],
        };
        orders.iter().copied()
    }

    fn guards(&self, probe: usize) -> &[Guard] {
        match &self.probes[probe].kind {
            ProbeKind::Write { guards, .. }
            | ProbeKind::Call { guards, .. }
            | ProbeKind::Order { guards, .. } => guards,
            _ => &[],
        }
    }
}

/// One evaluation of a probed expression. Evaluations refer to each other by their index in [`Replay::values`].
pub struct Evaluation {
    pub probe: usize,
    /// It is `None` if the expression was not evaluated.
    pub value: Option<ProbeValue>,
    pub parts: Vec<(Relation, usize)>,
    /// The calls of functions that led to it, if it is a cross.
    pub callers: Vec<usize>,
}

/// The bearing that one evaluation has on another.
#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Operand,
    /// It is the value of a variable, or the result of a function.
    Definition,
    /// It is a condition that let this write set the variable.
    Allowed(usize),
    /// It is the condition that kept this write from setting the variable.
    Prevented(usize),
}

/// An order call that the run made, or that a condition kept it from.
pub struct OrderVisit {
    pub probe: usize,
    pub callers: Vec<usize>,
    /// Each condition with the value that leads to the call. If the call was not made, the last one failed.
    pub conditions: Vec<(usize, bool)>,
    pub arguments: Vec<(&'static str, usize)>,
    /// The call's number in the order log, if it was made.
    pub call: Option<u64>,
}

/// What is known of the origin of a bool variable's value.
#[derive(Default)]
struct VariableOrigin {
    /// The call of a function to which the variable belongs.
    activation: usize,
    parts: Vec<(Relation, usize)>,
}

pub struct Replay<'a> {
    table: &'a ProbeTable,
    pub values: Vec<Evaluation>,
    pub visits: Vec<OrderVisit>,
    /// The evaluation of each value that is yet to be used as a part, and the latest of each branch.
    latest: HashMap<usize, usize>,
    variables: HashMap<usize, VariableOrigin>,
    /// The calls under way. Each gets the number of its activation once its arguments have been evaluated.
    stack: Vec<(usize, Option<usize>)>,
    activations: usize,
    result: Option<usize>,
    /// The position in `visits` of each order that was skipped, by its probe and its callers.
    skipped: HashMap<(usize, Vec<usize>), usize>,
}

impl<'a> Replay<'a> {
    pub fn new(table: &'a ProbeTable, steps: &[(u32, ProbeValue)]) -> Self {
        let (values, visits, latest, variables, stack, activations, result, skipped) = Default::default();
        let mut replay =
            Self { table, values, visits, latest, variables, stack, activations, result, skipped };
        steps.iter().for_each(|(probe, value)| replay.step(*probe as usize, value));
        // A loop may skip a call on one pass and make it on another.
        let key = |visit: &OrderVisit| (visit.probe, visit.callers.clone());
        let made: HashSet<_> = replay.visits.iter().filter(|visit| visit.call.is_some()).map(key).collect();
        replay.visits.retain(|visit| visit.call.is_some() || !made.contains(&key(visit)));
        replay
    }

    fn step(&mut self, probe: usize, value: &ProbeValue) {
        let table = self.table;
        match &table.probes[probe].kind {
            ProbeKind::Value { operator, parts, .. } => self.evaluate(probe, value, *operator, parts),
            ProbeKind::Branch { condition } => {
                let condition = self.take(*condition);
                self.latest.insert(probe, condition);
                self.skip_guarded(probe, *value == ProbeValue::Bool(true));
            }
            ProbeKind::Write { variable, value, guards, .. } => {
                let mut parts = vec![(Relation::Definition, self.take(*value))];
                parts.extend(
                    self.conditions(guards).map(|(condition, _)| (Relation::Allowed(probe), condition)),
                );
                self.variables.insert(*variable, VariableOrigin { activation: self.activation(), parts });
            }
            ProbeKind::Call { .. } => self.stack.push((probe, None)),
            ProbeKind::Script { .. } => {}
            ProbeKind::Body => self.enter_function(),
            ProbeKind::Result { value } => self.result = Some(self.take(*value)),
            ProbeKind::Return => _ = self.stack.pop(),
            ProbeKind::Order { arguments, guards } => {
                let arguments = arguments.iter().map(|&(name, value)| (name, self.take(value))).collect();
                let call = if let ProbeValue::Number(number) = value { Some(*number as u64) } else { None };
                let (callers, conditions) = (self.callers(), self.conditions_from_top(guards));
                self.visits.push(OrderVisit { probe, callers, conditions, arguments, call });
            }
        }
    }

    fn evaluate(&mut self, probe: usize, value: &ProbeValue, operator: Operator, operands: &[usize]) {
        let value = Some(value.clone());
        let parts = match operator {
            Operator::Call => {
                self.result.take().map(|result| (Relation::Definition, result)).into_iter().collect()
            }
            Operator::Variable { variable, is_global, .. } => {
                // Each call of a function has variables of its own, and unpacking a tuple writes without a probe.
                let is_current = |origin: &&VariableOrigin| {
                    let mut definitions =
                        origin.parts.iter().filter(|(relation, _)| *relation == Relation::Definition);
                    (is_global || origin.activation == self.activation())
                        && definitions.all(|&(_, definition)| self.values[definition].value == value)
                };
                self.variables
                    .get(&variable)
                    .filter(is_current)
                    .map(|origin| origin.parts.clone())
                    .unwrap_or_default()
            }
            _ => operands.iter().map(|&operand| (Relation::Operand, self.take(operand))).collect(),
        };
        let callers = if operator == Operator::Cross { self.callers() } else { Vec::new() };
        self.latest.insert(probe, self.values.len());
        self.values.push(Evaluation { probe, value, parts, callers });
    }

    /// Returns the evaluation of a value that is being used, or else one that says that there was none.
    fn take(&mut self, probe: usize) -> usize {
        self.latest.remove(&probe).unwrap_or_else(|| {
            self.values.push(Evaluation { probe, value: None, parts: Vec::new(), callers: Vec::new() });
            self.values.len() - 1
        })
    }

    fn enter_function(&mut self) {
        self.activations += 1;
        let (table, activation) = (self.table, self.activations);
        let Some((call, entered)) = self.stack.last_mut() else { return };
        *entered = Some(activation);
        let ProbeKind::Call { arguments, .. } = &table.probes[*call].kind else { return };
        for &(parameter, value) in arguments {
            let parts = vec![(Relation::Definition, self.take(value))];
            self.variables.insert(parameter, VariableOrigin { activation, parts });
        }
    }

    /// Notes the orders and the writes that `branch` has just ruled out, by being `value`.
    fn skip_guarded(&mut self, branch: usize, value: bool) {
        let table = self.table;
        for &(target, position) in table.guarded.get(&branch).into_iter().flatten() {
            let guards = &table.guards(target)[..=position];
            match &table.probes[target].kind {
                _ if guards[position].needs == value => {}
                ProbeKind::Write { variable, .. } => {
                    let (activation, condition) = (self.activation(), self.latest[&branch]);
                    let origin = self.variables.entry(*variable).or_default();
                    if origin.activation != activation {
                        *origin = VariableOrigin { activation, parts: Vec::new() };
                    }
                    origin.parts.retain(|&(relation, _)| relation != Relation::Prevented(target));
                    origin.parts.push((Relation::Prevented(target), condition));
                }
                ProbeKind::Call { orders, .. } => {
                    orders.iter().for_each(|&order| self.skip_order(order, Some(target), guards));
                }
                _ => self.skip_order(target, None, guards),
            }
        }
    }

    /// In a loop, the last pass stands for them all.
    fn skip_order(&mut self, probe: usize, through: Option<usize>, guards: &[Guard]) {
        let callers: Vec<_> = self.callers().into_iter().chain(through).collect();
        let position = *self.skipped.entry((probe, callers.clone())).or_insert(self.visits.len());
        let conditions = self.conditions_from_top(guards);
        let visit = OrderVisit { probe, callers, conditions, arguments: Vec::new(), call: None };
        match self.visits.get_mut(position) {
            Some(earlier) => *earlier = visit,
            None => self.visits.push(visit),
        }
    }

    fn activation(&self) -> usize {
        self.stack.iter().rev().find_map(|&(_, activation)| activation).unwrap_or(0)
    }

    fn callers(&self) -> Vec<usize> {
        self.stack.iter().filter_map(|&(call, activation)| activation.map(|_| call)).collect()
    }

    fn conditions(&self, guards: &[Guard]) -> impl Iterator<Item = (usize, bool)> {
        guards.iter().filter_map(|guard| Some((*self.latest.get(&guard.branch)?, guard.needs)))
    }

    /// The conditions around each call under way, and then `guards`.
    fn conditions_from_top(&self, guards: &[Guard]) -> Vec<(usize, bool)> {
        let outer = self.callers().into_iter().flat_map(|call| self.conditions(self.table.guards(call)));
        outer.chain(self.conditions(guards)).collect()
    }
}
