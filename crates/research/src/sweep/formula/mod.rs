//! Arithmetic and conditions on a combination's parameters and metrics, such as `Slow >= 2 * Fast`.

mod names;
mod parser;

use super::{Figures, Metric, Space};

#[derive(Clone, Debug)]
pub struct Formula {
    pub text: String,
    /// The metrics that it reads.
    pub metrics: Vec<Metric>,
    root: Node,
}

/// A condition is 1 or 0, and what is undefined is NaN.
#[derive(Clone, Debug)]
enum Node {
    Number(f64),
    Bool(bool),
    Metric(Metric),
    Axis(usize),
    /// The position of an axis is one of these.
    Among(usize, Vec<u64>),
    Binary(Operator, Box<[Node; 2]>),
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

    /// The metric that it consists of, if it is no more than that.
    pub fn as_metric(&self) -> Option<Metric> {
        if let Node::Metric(metric) = self.root { Some(metric) } else { None }
    }

    pub fn value(&self, space: &Space, point: &[u64], figures: &Figures) -> Option<f64> {
        Some(self.root.value(space, point, figures)).filter(|value| !value.is_nan())
    }

    /// No comparison with an undefined metric holds.
    pub fn holds(&self, space: &Space, point: &[u64], figures: &Figures) -> bool {
        self.root.value(space, point, figures) == 1.0
    }
}

impl Node {
    fn value(&self, space: &Space, point: &[u64], figures: &Figures) -> f64 {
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
        // Parameters are decimals, of which 0.1 + 0.2 is 0.3.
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
