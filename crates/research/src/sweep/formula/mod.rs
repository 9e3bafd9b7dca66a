//! Arithmetic and conditions on a combination's parameters and metrics, such as `Slow >= 2 * Fast`.

mod names;
mod parser;

use super::{Metric, MetricValues, Space};

#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    /// The metrics that the formula reads.
    pub metrics: Vec<Metric>,
    root: FormulaNode,
}

/// A node of a formula's tree. A condition evaluates to 1 or 0, and an undefined value to NaN.
#[derive(Clone, Debug)]
enum FormulaNode {
    Number(f64),
    Bool(bool),
    Metric(Metric),
    Axis(usize),
    /// True if the point's position on this axis is one of those listed.
    Among(usize, Vec<u64>),
    Binary(Operator, Box<[FormulaNode; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operator {
    Or,
    And,
    Less,
    AtMost,
    Equal,
    Unequal,
    AtLeast,
    Greater,
    Add,
    Subtract,
    Multiply,
    Divide,
}

impl Formula {
    pub fn condition(text: &str, space: &Space) -> Result<Self, String> {
        parser::parse(text, space, true)
    }

    pub fn number(text: &str, space: &Space) -> Result<Self, String> {
        parser::parse(text, space, false)
    }

    /// Returns the metric if the formula is that metric and nothing else.
    pub fn as_metric(&self) -> Option<Metric> {
        if let FormulaNode::Metric(metric) = self.root { Some(metric) } else { None }
    }

    pub fn value(&self, space: &Space, point: &[u64], figures: &MetricValues) -> Option<f64> {
        Some(self.root.value(space, point, figures)).filter(|value| !value.is_nan())
    }

    /// Whether the condition is true. Every comparison with an undefined metric is false.
    pub fn holds(&self, space: &Space, point: &[u64], figures: &MetricValues) -> bool {
        self.root.value(space, point, figures) == 1.0
    }
}

impl FormulaNode {
    fn value(&self, space: &Space, point: &[u64], figures: &MetricValues) -> f64 {
        match self {
            Self::Number(number) => *number,
            Self::Bool(flag) => f64::from(*flag),
            Self::Metric(metric) => figures.get(*metric).unwrap_or(f64::NAN),
            Self::Axis(axis) => space.axes[*axis].number(point[*axis]),
            Self::Among(axis, positions) => f64::from(positions.contains(&point[*axis])),
            Self::Binary(operator, sides) => {
                operator.apply(sides[0].value(space, point, figures), sides[1].value(space, point, figures))
            }
        }
    }
}

impl Operator {
    fn apply(self, left: f64, right: f64) -> f64 {
        // Allow for float error, since parameters are decimals and 0.1 + 0.2 should equal 0.3.
        let equal = left == right || (left - right).abs() < 1e-14 * left.abs().min(right.abs());
        match self {
            Self::Or => f64::from(left == 1.0 || right == 1.0),
            Self::And => f64::from(left == 1.0 && right == 1.0),
            Self::Less => f64::from(left < right && !equal),
            Self::AtMost => f64::from(left < right || equal),
            Self::Equal => f64::from(equal),
            Self::Unequal => f64::from(!equal && !left.is_nan() && !right.is_nan()),
            Self::AtLeast => f64::from(left > right || equal),
            Self::Greater => f64::from(left > right && !equal),
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Divide => left / right,
        }
    }
}
