//! From a formula's text to its tree.

use super::names::{Meaning, Names, after_word, is_in_word};
use super::{Formula, Node, Operator};
use crate::sweep::space::Kind;
use crate::sweep::{Axis, Metric, Space};

/// Also bounds the depth of the tree.
const MOST_BYTES: usize = 1000;
/// Of the values of a text parameter, these many are looked through.
const MOST_TEXTS: u64 = 100_000;

const COMPARISON: u8 = 3;
/// Each with how tightly it binds. A spelling comes before those that it starts with.
const OPERATORS: [(&str, Operator, u8); 13] = [
    ("or", Operator::Or, 1),
    ("and", Operator::And, 2),
    ("<=", Operator::AtMost, COMPARISON),
    (">=", Operator::AtLeast, COMPARISON),
    ("==", Operator::Equal, COMPARISON),
    ("!=", Operator::Unequal, COMPARISON),
    ("=", Operator::Equal, COMPARISON),
    ("<", Operator::Less, COMPARISON),
    (">", Operator::Greater, COMPARISON),
    ("+", Operator::Add, 4),
    ("-", Operator::Subtract, 4),
    ("*", Operator::Multiply, 5),
    ("/", Operator::Divide, 5),
];

pub fn parse(text: &str, space: &Space, is_condition: bool) -> Result<Formula, String> {
    if text.len() > MOST_BYTES {
        return Err(format!("it is longer than {MOST_BYTES} characters"));
    }
    let mut parser = Parser { rest: text.trim(), space, names: Names::new(space), metrics: Vec::new() };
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
    /// Never starts with a space.
    rest: &'a str,
    space: &'a Space,
    names: Names<'a>,
    metrics: Vec<Metric>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, word: &str) -> bool {
        after_word(self.rest, word).map(|rest| self.rest = rest.trim_start()).is_some()
    }

    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    /// Takes the operators that bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<Node, String> {
        let mut left = self.operand()?;
        while let Some((word, operator, binding)) =
            OPERATORS.into_iter().find(|&(word, _, binding)| binding > floor && self.eat(word))
        {
            let sides = [left, self.expression(binding)?];
            let conditions = sides.iter().filter(|side| self.is_condition(side)).count();
            match (operator, conditions) {
                (Operator::Or | Operator::And, ..2) => return Err(format!("`{word}` joins two conditions")),
                (Operator::Or | Operator::And | Operator::Equal | Operator::Unequal, 2) | (_, 0) => {}
                _ => return Err(format!("`{word}` takes two numbers; join conditions with `and`")),
            }
            if binding == COMPARISON {
                check_sign(&sides)?;
            }
            left = Node::Binary(operator, sides.into());
        }
        Ok(left)
    }

    fn operand(&mut self) -> Result<Node, String> {
        if let Some((meaning, length)) = self.names.at_start_of(self.rest)? {
            self.take(length);
            return self.named(meaning);
        }
        if self.eat("(") {
            let inner = self.expression(0)?;
            return if self.eat(")") { Ok(inner) } else { Err("a `(` is not closed".into()) };
        }
        if self.eat("-") {
            return Ok(Node::Binary(Operator::Subtract, [Node::Number(0.0), self.operand()?].into()));
        }
        if let Some(flag) = [true, false].into_iter().find(|flag| self.eat(&flag.to_string())) {
            return Ok(Node::Bool(flag));
        }
        if let Ok((number, length)) = fast_float2::parse_partial::<f64, _>(self.rest)
            && !self.rest[length..].starts_with(is_in_word)
            && number.is_finite()
        {
            self.take(length);
            return Ok(Node::Number(number));
        }
        Err(match self.rest.split(|next| !is_in_word(next) && next != ' ').next().unwrap_or("").trim() {
            "" if self.rest.is_empty() => "it ends too soon".into(),
            "" => format!("expected a name or a number before `{}`", self.rest),
            words => self.names.unknown(words),
        })
    }

    fn named(&mut self, meaning: Meaning) -> Result<Node, String> {
        Ok(match meaning {
            Meaning::Metric(metric) => {
                self.metrics.push(metric);
                Node::Metric(metric)
            }
            Meaning::Parameter(axis, place) => match (axis.kind, place) {
                (Kind::Text, _) => self.text_comparison(axis, place)?,
                (_, Some(place)) => Node::Axis(place),
                (Kind::Bool, None) => Node::Bool(axis.number(0) == 1.0),
                (Kind::Number, None) => Node::Number(axis.number(0)),
            },
        })
    }

    /// `== "EMA"` or `!= EMA`, after a parameter that holds text.
    fn text_comparison(&mut self, axis: &Axis, place: Option<usize>) -> Result<Node, String> {
        let is_equal = self.eat("==") || self.eat("=");
        if !is_equal && !self.eat("!=") {
            return Err(format!("`{}` is text, so compare it with == or != to one of its values", axis.name));
        }
        let wanted = match self.rest.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let length = self.rest[1..].find(quote).ok_or("a quote is not closed")?;
                &self.take(length + 2)[1..=length]
            }
            _ => self.take(self.rest.find(|next| !is_in_word(next)).unwrap_or(self.rest.len())),
        };
        let positions = 0..axis.values.count().min(MOST_TEXTS);
        let among: Vec<_> =
            positions.filter(|&at| axis.values.text(at).trim().eq_ignore_ascii_case(wanted)).collect();
        let is_among = match place {
            None => Node::Bool(!among.is_empty()),
            Some(_) if among.is_empty() => {
                return Err(format!("`{wanted}` is not among the values of `{}`", axis.name));
            }
            Some(place) => Node::Among(place, among),
        };
        Ok(Node::Binary(Operator::Equal, [is_among, Node::Bool(is_equal)].into()))
    }

    fn is_condition(&self, node: &Node) -> bool {
        match node {
            Node::Number(_) | Node::Metric(_) => false,
            Node::Bool(_) | Node::Among(..) => true,
            Node::Axis(axis) => self.space.axes[*axis].kind == Kind::Bool,
            Node::Binary(operator, _) => {
                OPERATORS.iter().any(|(_, known, binding)| known == operator && *binding <= COMPARISON)
            }
        }
    }
}

/// `max_drawdown < 20` looks like a limit, and would let everything through.
fn check_sign(sides: &[Node; 2]) -> Result<(), String> {
    match sides {
        [Node::Metric(metric), Node::Number(limit)] | [Node::Number(limit), Node::Metric(metric)]
            if metric.name() == "summary.max_drawdown" && *limit > 0.0 =>
        {
            Err("max_drawdown is a sum of money that is never above 0; \
                 for a positive figure use max_equity_drawdown or max_equity_drawdown_pct"
                .into())
        }
        _ => Ok(()),
    }
}
