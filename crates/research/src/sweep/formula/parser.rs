//! Parses a formula into a tree, by precedence climbing.

use super::names::{FormulaNames, NameTarget, is_word_character, strip_word};
use super::{Formula, FormulaNode, Operator};
use crate::sweep::space::AxisKind;
use crate::sweep::{Metric, ParameterAxis, Space};

/// The longest formula. This also bounds the depth of the tree, and so of the recursion.
const MAX_FORMULA_BYTES: usize = 1000;
/// How many values of a text parameter are searched for a match.
const MAX_TEXT_VALUES: u64 = 100_000;

const COMPARISON_PRECEDENCE: u8 = 3;
/// Each operator's spelling and precedence. `<=` must come before `<`, and likewise for other prefixes.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("or", Operator::Or, 1),
    ("and", Operator::And, 2),
    ("<=", Operator::AtMost, COMPARISON_PRECEDENCE),
    (">=", Operator::AtLeast, COMPARISON_PRECEDENCE),
    ("==", Operator::Equal, COMPARISON_PRECEDENCE),
    ("!=", Operator::Unequal, COMPARISON_PRECEDENCE),
    ("=", Operator::Equal, COMPARISON_PRECEDENCE),
    ("<", Operator::Less, COMPARISON_PRECEDENCE),
    (">", Operator::Greater, COMPARISON_PRECEDENCE),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("*", Operator::Multiply, 5),
    ("/", Operator::Divide, 5),
];

pub fn parse(text: &str, space: &Space, is_condition: bool) -> Result<Formula, String> {
    if text.len() > MAX_FORMULA_BYTES {
        return Err(format!("it is longer than {MAX_FORMULA_BYTES} characters"));
    }
    let mut parser =
        Parser { rest: text.trim(), space, names: FormulaNames::new(space), metrics: Vec::new() };
    let root = parser.expression(0)?;
    match parser.rest {
        "" if parser.is_condition(&root) == is_condition => {
            Ok(Formula { text: text.trim().into(), metrics: parser.metrics, root })
        }
        "" if is_condition => Err("it compares nothing; write it like `num_trades >= 50`".into()),
        "" => Err("it is a condition, not a number".into()),
        rest if rest.starts_with('%') => {
            Err("leave out the %, and name a metric that is a percentage, such as max_equity_drawdown_pct"
                .into())
        }
        rest => Err(format!("expected an operator such as <, + or `and` before `{rest}`")),
    }
}

struct Parser<'a> {
    /// The text that is left to parse, which never starts with a space.
    rest: &'a str,
    space: &'a Space,
    names: FormulaNames<'a>,
    metrics: Vec<Metric>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, word: &str) -> bool {
        strip_word(self.rest, word).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    /// Parses an expression whose operators all have a precedence above `min_precedence`.
    fn expression(&mut self, min_precedence: u8) -> Result<FormulaNode, String> {
        let mut left = self.operand()?;
        while let Some((word, operator, precedence)) =
            OPERATORS.into_iter().find(|&(word, _, precedence)| precedence > min_precedence && self.eat(word))
        {
            let sides = [left, self.expression(precedence)?];
            let conditions = sides.iter().filter(|side| self.is_condition(side)).count();
            match (operator, conditions) {
                (Operator::Or | Operator::And, ..2) => return Err(format!("`{word}` joins two conditions")),
                (Operator::Or | Operator::And | Operator::Equal | Operator::Unequal, 2) | (_, 0) => {}
                _ => return Err(format!("`{word}` takes two numbers; join conditions with `and`")),
            }
            if precedence == COMPARISON_PRECEDENCE {
                check_sign(&sides)?;
            }
            left = FormulaNode::Binary(operator, sides.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<FormulaNode, String> {
        if let Some((meaning, length)) = self.names.find_at_start(self.rest)? {
            self.take(length);
            return self.named(meaning);
        }
        if self.eat("(") {
            let inner = self.expression(0)?;
            return if self.eat(")") { Ok(inner) } else { Err("a `(` is not closed".into()) };
        }
        if self.eat("-") {
            return Ok(FormulaNode::Binary(
                Operator::Subtract,
                [FormulaNode::Number(0.0), self.operand()?].into(),
            ));
        }
        if let Some(flag) = [true, false].into_iter().find(|flag| self.eat(&flag.to_string())) {
            return Ok(FormulaNode::Bool(flag));
        }
        if let Ok((number, length)) = fast_float2::parse_partial::<f64, _>(self.rest)
            && !self.rest[length..].starts_with(is_word_character)
            && number.is_finite()
        {
            self.take(length);
            return Ok(FormulaNode::Number(number));
        }
        Err(
            match self.rest.split(|next| !is_word_character(next) && next != ' ').next().unwrap_or("").trim()
            {
                "" if self.rest.is_empty() => "it ends too soon".into(),
                "" => format!("expected a name or a number before `{}`", self.rest),
                words => self.names.unknown_name_message(words),
            },
        )
    }

    fn named(&mut self, meaning: NameTarget) -> Result<FormulaNode, String> {
        Ok(match meaning {
            NameTarget::Metric(metric) => {
                self.metrics.push(metric);
                FormulaNode::Metric(metric)
            }
            NameTarget::Parameter(axis, index) => match (axis.kind, index) {
                (AxisKind::Text, _) => self.text_comparison(axis, index)?,
                (_, Some(index)) => FormulaNode::Axis(index),
                (AxisKind::Bool, None) => FormulaNode::Bool(axis.number(0) == 1.0),
                (AxisKind::Number, None) => FormulaNode::Number(axis.number(0)),
            },
        })
    }

    /// Parses the `== "EMA"` or `!= EMA` that must follow a text parameter.
    fn text_comparison(&mut self, axis: &ParameterAxis, index: Option<usize>) -> Result<FormulaNode, String> {
        let is_equal = self.eat("==") || self.eat("=");
        if !is_equal && !self.eat("!=") {
            return Err(format!("`{}` is text, so compare it with == or != to one of its values", axis.name));
        }
        let wanted = match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let length = self.rest[1..].find(quote).ok_or("a quote is not closed")?;
                &self.take(length + 2)[1..=length]
            }
            _ => self.take(self.rest.find(|next| !is_word_character(next)).unwrap_or(self.rest.len())),
        };
        let positions = 0..axis.values.count().min(MAX_TEXT_VALUES);
        let among: Vec<_> =
            positions.filter(|&at| axis.values.text(at).trim().eq_ignore_ascii_case(wanted)).collect();
        let is_among = match index {
            None => FormulaNode::Bool(!among.is_empty()),
            Some(_) if among.is_empty() => {
                return Err(format!("`{wanted}` is not among the values of `{}`", axis.name));
            }
            Some(index) => FormulaNode::Among(index, among),
        };
        Ok(FormulaNode::Binary(Operator::Equal, [is_among, FormulaNode::Bool(is_equal)].into()))
    }

    fn is_condition(&self, node: &FormulaNode) -> bool {
        match node {
            FormulaNode::Number(_) | FormulaNode::Metric(_) => false,
            FormulaNode::Bool(_) | FormulaNode::Among(..) => true,
            FormulaNode::Axis(axis) => self.space.axes[*axis].kind == AxisKind::Bool,
            FormulaNode::Binary(operator, _) => OPERATORS
                .iter()
                .any(|(_, listed, precedence)| listed == operator && *precedence <= COMPARISON_PRECEDENCE),
        }
    }
}

/// Refuses a comparison such as `max_drawdown < 20`. It looks like a limit, but that metric is never positive.
fn check_sign(sides: &[FormulaNode; 2]) -> Result<(), String> {
    match sides {
        [FormulaNode::Metric(metric), FormulaNode::Number(limit)]
        | [FormulaNode::Number(limit), FormulaNode::Metric(metric)]
            if metric.name() == "summary.max_drawdown" && *limit > 0.0 =>
        {
            Err("max_drawdown is a sum of money that is never above 0; \
                 for a positive figure use max_equity_drawdown or max_equity_drawdown_pct"
                .into())
        }
        _ => Ok(()),
    }
}
