//! The probes of an instrumented script: the places at which it reports values and progress for `pineforge explain`.
//!
//! A run gives a list of steps, each a probe's index and a value. The table of probes says what each step means.

use std::io;

use crate::diagnostic::SourcePlace;
use crate::sources::{Location, Sources};
use crate::{TranspiledScript, passes, with_deep_stack};

pub struct Probe {
    pub kind: ProbeKind,
    /// The line on which the probed code starts.
    pub place: SourcePlace,
    /// The code's Pine, on one line.
    pub text: String,
}

/// Probes refer to each other by index. Variables are numbered too.
#[derive(Clone, Debug)]
pub enum ProbeKind {
    /// The value of an expression. It follows those of its `parts` that were evaluated.
    Value {
        operator: Operator,
        parts: Vec<usize>,
        enum_members: Vec<String>,
    },
    /// The value `condition` chooses between two ways.
    Branch {
        condition: usize,
    },
    /// A bool variable is given `value`, which is `constant` if that is known.
    Write {
        variable: usize,
        value: usize,
        constant: Option<bool>,
        guards: Vec<Guard>,
    },
    /// A call of a function begins. Its `arguments` follow, each a parameter with its value, and then `Body`.
    Call {
        arguments: Vec<(usize, usize)>,
        orders: Vec<usize>,
        guards: Vec<Guard>,
    },
    Body,
    /// The script itself, which is never reported. It is the last probe, and lists the `orders` that it can lead to.
    Script {
        orders: Vec<usize>,
    },
    /// The function's result is `value`.
    Result {
        value: usize,
    },
    Return,
    /// A `strategy.*` function has been called. The step's value is the call's number in the order log.
    Order {
        arguments: Vec<(&'static str, usize)>,
        guards: Vec<Guard>,
    },
}

/// A condition on which code runs, within its own function.
#[derive(Clone, Copy, Debug)]
pub struct Guard {
    pub branch: usize,
    pub needs: bool,
}

/// The way in which a value comes from its parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Not,
    /// A condition, and the two values that it chooses between.
    Choice,
    /// `ta.cross` and its kin, which compare their parts with those of the bar before.
    Cross,
    /// An arm of a `switch`, whose first part is the subject.
    Case,
    /// A bool variable whose writes are probed.
    Variable {
        variable: usize,
        is_global: bool,
        persists: bool,
    },
    /// The call of a function whose result is probed.
    Call,
    Constant,
    Other,
}

/// A longer expression is shown with its end left out.
const MAX_TEXT_CHARS: usize = 160;

impl TranspiledScript {
    /// The probes that the script has with [`crate::Passes::Instrumented`].
    pub fn probes(&self) -> io::Result<Vec<Probe>> {
        let (_, probes) = with_deep_stack(|| passes::instrument(&self.program))?;
        let text = |at| one_line(&self.sources, at);
        let describe = |(kind, at): &(ProbeKind, Location)| Probe {
            kind: kind.clone(),
            place: self.sources.whole_line(*at),
            text: match kind {
                ProbeKind::Value { operator: Operator::Case, parts, .. } => {
                    format!("{} == {}", text(probes[parts[0]].1), text(*at))
                }
                _ => text(*at),
            },
        };
        Ok(probes.iter().map(describe).collect())
    }
}

/// Returns the Pine at a location without its comments and line ends.
fn one_line(sources: &Sources, at: Location) -> String {
    let text = sources.text(at.file).get(at.span.start as usize..at.span.end as usize).unwrap_or_default();
    let lines = text.split(['\r', '\n']).map(|line| without_comment(line).trim());
    let text = lines.filter(|line| !line.is_empty()).take(MAX_TEXT_CHARS).collect::<Vec<_>>().join(" ");
    text.char_indices().nth(MAX_TEXT_CHARS).map_or(text.clone(), |(end, _)| format!("{}...", &text[..end]))
}

fn without_comment(line: &str) -> &str {
    let (mut quote, mut is_escaped) = (None, false);
    for (at, character) in line.char_indices() {
        match quote {
            Some(_) if is_escaped || character == '\\' => is_escaped = !is_escaped,
            Some(opening) if character == opening => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            None if line[at..].starts_with("//") => return &line[..at],
            Some(_) | None => {}
        }
    }
    line
}
