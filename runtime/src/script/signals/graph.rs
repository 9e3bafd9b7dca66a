//! The graph of a script's signals, as generated code builds it.

use std::cmp::Ordering;
use std::ops::Range;

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::kernel::{Block, Kernel};
use super::recurrences::Recurrences;
use crate::base::value::{NA, Str, Value, ValueKind};
use crate::script::columns::Column;
use crate::script::context::Context;

/// A series of numbers or of flags. A constant is held in place, so that it can be folded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Signal {
    /// The bits of a number.
    Number(u64),
    Flag(bool),
    /// A position in `Graph::producers`.
    Column(usize),
}

impl Signal {
    pub const NA: Self = Self::number(NA);

    #[inline]
    pub const fn number(value: f64) -> Self {
        Self::Number(value.to_bits())
    }

    /// The signal at `position` among those that one loop or request gives, of which this is the first.
    pub fn output(self, position: f64) -> Self {
        match self {
            Self::Column(first) => Self::Column(first + position as usize),
            switched_off => switched_off,
        }
    }
}

impl Default for Signal {
    fn default() -> Self {
        Self::NA
    }
}

/// Everything that a node's values depend on, apart from the bars.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct NodeKey {
    pub operation: &'static str,
    /// The columns that the node reads.
    pub inputs: Vec<usize>,
    pub parameters: Vec<u64>,
}

#[derive(Clone)]
pub(super) enum Computation {
    Constant(Signal),
    Function(fn(&Block)),
    Kernel(Box<dyn Kernel>),
    Recurrences(Recurrences),
}

pub(super) struct Node {
    pub key: NodeKey,
    pub computation: Computation,
    pub outputs: Range<usize>,
    pub gives_flags: bool,
    /// Whether the node must run even if nothing reads it, because it might fail.
    pub can_fail: bool,
    /// Whether computing the node costs much more than copying its values.
    pub is_costly: bool,
    /// Whether each of the node's values depends on nothing but its key and the chart's prices up to that bar.
    pub is_pure: bool,
}

/// The signals that the script reads: each one's position in its `Columns`, and the column or the value to put there.
#[derive(Clone, Default)]
pub(super) struct Exports {
    pub series: Vec<(usize, usize)>,
    pub flags: Vec<(usize, usize)>,
    pub fixed: Vec<(usize, Value)>,
}

impl Exports {
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.series.iter().chain(&self.flags).map(|&(_, column)| column)
    }
}

/// Nodes come after those that they read.
#[derive(Default)]
pub struct Graph {
    pub(super) nodes: Vec<Node>,
    /// The node that gives each column.
    pub(super) producers: Vec<usize>,
    pub(super) exports: Exports,
    first_outputs: HashMap<NodeKey, usize, FixedState>,
}

impl Graph {
    pub fn export_series(&mut self, position: f64, signal: Signal) {
        let column = self.column(signal);
        self.exports.series.push((position as usize, column));
    }

    pub fn export_flags(&mut self, position: f64, signal: Signal) {
        let column = self.column(signal);
        self.exports.flags.push((position as usize, column));
    }

    pub fn export_fixed(&mut self, position: f64, value: Value, cx: &mut Context) {
        pin(value, cx);
        self.exports.fixed.push((position as usize, value));
    }

    /// Adds a function of one bar's values that gives a number.
    pub(super) fn numbers(
        &mut self,
        operation: &'static str,
        inputs: &[Signal],
        function: fn(&Block),
    ) -> Signal {
        let node = self.node(operation, inputs, &[], Computation::Function(function));
        self.insert(Node { is_costly: false, ..node })
    }

    /// Adds a function of one bar's values that gives a flag.
    pub(super) fn flags(
        &mut self,
        operation: &'static str,
        inputs: &[Signal],
        function: fn(&Block),
    ) -> Signal {
        let node = self.node(operation, inputs, &[], Computation::Function(function));
        self.insert(Node { is_costly: false, gives_flags: true, ..node })
    }

    /// Adds a kernel that gives one number for each bar.
    pub(super) fn kernel(
        &mut self,
        operation: &'static str,
        inputs: &[Signal],
        parameters: &[u64],
        kernel: Box<dyn Kernel>,
    ) -> Signal {
        let node = self.node(operation, inputs, parameters, Computation::Kernel(kernel));
        self.insert(node)
    }

    /// Returns a costly node with one output of numbers, for the caller to adjust and insert.
    pub(super) fn node(
        &mut self,
        operation: &'static str,
        inputs: &[Signal],
        parameters: &[u64],
        computation: Computation,
    ) -> Node {
        let inputs: Vec<_> = inputs.iter().map(|&input| self.column(input)).collect();
        let is_pure = !matches!(&computation, Computation::Kernel(kernel) if !kernel.is_pure())
            && inputs.iter().all(|&input| self.producer(input).is_pure);
        let key = NodeKey { operation, inputs, parameters: parameters.to_vec() };
        Node {
            key,
            computation,
            outputs: 0..1,
            gives_flags: false,
            can_fail: false,
            is_costly: true,
            is_pure,
        }
    }

    pub(super) fn producer(&self, column: usize) -> &Node {
        &self.nodes[self.producers[column]]
    }

    /// Adds `node` unless an equal one exists, and returns its first output.
    pub(super) fn insert(&mut self, node: Node) -> Signal {
        Signal::Column(self.first_output(node))
    }

    fn first_output(&mut self, node: Node) -> usize {
        let next = self.producers.len();
        let first = *self.first_outputs.entry(node.key.clone()).or_insert(next);
        if first == next {
            self.producers.extend(node.outputs.clone().map(|_| self.nodes.len()));
            self.nodes.push(Node { outputs: next..self.producers.len(), ..node });
        }
        first
    }

    fn column(&mut self, signal: Signal) -> usize {
        let (operation, parameter) = match signal {
            Signal::Column(column) => return column,
            Signal::Number(bits) => ("number", bits),
            Signal::Flag(flag) => ("flag", flag.into()),
        };
        let node = self.node(operation, &[], &[parameter], Computation::Constant(signal));
        self.first_output(node)
    }

    /// Puts two signals in an order that depends only on what they are, and so is the same in every graph.
    pub(super) fn in_order(&self, a: Signal, b: Signal) -> [Signal; 2] {
        let is_in_order = match (a, b) {
            (Signal::Column(a), Signal::Column(b)) => self.compare_columns(a, b).is_le(),
            _ => a <= b,
        };
        if is_in_order { [a, b] } else { [b, a] }
    }

    fn compare_columns(&self, a: usize, b: usize) -> Ordering {
        let [this, that] = [a, b].map(|column| &self.producer(column).key);
        let [these, those] = [this, that].map(|key| (key.operation, &key.parameters, key.inputs.len()));
        these.cmp(&those).then_with(|| match this.inputs.iter().zip(&that.inputs).find(|(a, b)| a != b) {
            Some((&a, &b)) => self.compare_columns(a, b),
            None => a.cmp(&b),
        })
    }

    /// The inputs of `signal`, if it is the result of `operation`.
    pub(super) fn inputs_of(&self, signal: Signal, operation: &str) -> Option<Vec<Signal>> {
        let Signal::Column(column) = signal else { return None };
        let key = &self.producer(column).key;
        let signal = |&column: &usize| match self.producer(column).computation {
            Computation::Constant(constant) => constant,
            _ => Signal::Column(column),
        };
        (key.operation == operation).then(|| key.inputs.iter().map(signal).collect())
    }
}

impl Column {
    pub(super) fn fill(&mut self, constant: Signal) {
        match constant {
            Signal::Number(bits) => self.numbers.fill(f64::from_bits(bits)),
            Signal::Flag(flag) => self.flags.fill(if flag { u64::MAX } else { 0 }),
            Signal::Column(_) => {}
        }
    }
}

/// Keeps a string for the rest of the run, since nothing traces the values that columns hold.
pub(super) fn pin(value: Value, cx: &mut Context) {
    if value.kind() == ValueKind::Str {
        cx.heap.pin(value.get());
    }
}

/// Returns the parameters that identify `values` in any job. A string's handle would not, so its text is used.
pub(super) fn parameters_of(values: impl IntoIterator<Item = Value>, cx: &Context) -> Vec<u64> {
    let mut parameters = Vec::new();
    for value in values {
        if value.kind() == ValueKind::Str {
            let text = cx.heap.text(value.get());
            parameters.extend([Value::from(Str::NA).bits(), text.len() as u64]);
            parameters.extend(text.bytes().map(u64::from));
        } else {
            parameters.push(value.bits());
        }
    }
    parameters
}
