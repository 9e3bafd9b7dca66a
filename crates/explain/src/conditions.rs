//! Shows a replay's values as trees of parts, and finds the parts that decided a condition.

use std::collections::HashSet;

use pineforge_runtime::broker::ProbeValue;
use pineforge_transpiler::probes::{Operator, Probe, ProbeKind};
use serde_json::{Value, json};

use super::replay::{Evaluation, Relation, Replay};
use super::{ValuePart, number};

/// Deeper parts are left out. A variable that a loop builds up has a definition for each pass.
const MAX_DEPTH: usize = 12;

pub struct ValueReader<'a> {
    pub probes: &'a [Probe],
    pub replay: &'a Replay<'a>,
    /// The run at the close of the bar before, if that was watched.
    pub previous: Option<&'a Replay<'a>>,
}

impl ValueReader<'_> {
    /// `expanded` holds the definitions that have been shown, so that none is shown twice.
    pub fn tree(&self, index: usize, expanded: &mut HashSet<usize>) -> ValuePart {
        self.subtree(index, expanded, 0)
    }

    fn subtree(&self, index: usize, expanded: &mut HashSet<usize>, depth: usize) -> ValuePart {
        let (evaluation, mut part) = (&self.replay.values[index], self.leaf(index));
        let is_new = expanded.insert(index);
        if !evaluation.parts.is_empty() && (depth == MAX_DEPTH || !is_new) {
            part.note = Some(if is_new { "its parts are left out" } else { "as above" }.into());
            return part;
        }
        if let Operator::Variable { persists: true, .. } = self.operator(index) {
            part.note = Some("kept from before".into());
        }
        for (position, (relation, child)) in self.relevant_parts(index).enumerate() {
            let mut shown = self.subtree(child, expanded, depth + 1);
            let line = |probe: usize| self.line(probe, evaluation.probe);
            match relation {
                // The checker's own variables have the text of their definitions.
                Relation::Definition
                    if shown.text == part.text && self.operator(child) != Operator::Constant =>
                {
                    return shown;
                }
                Relation::Definition => {
                    part.note = Some(format!("from {}", line(self.replay.values[child].probe)))
                }
                Relation::Allowed(write) => shown.note = Some(format!("so {} set it", line(write))),
                Relation::Prevented(write) => shown.note = Some(format!("so {} did not set it", line(write))),
                Relation::Operand => shown.note = self.earlier_operand(index, position).or(shown.note),
            }
            part.parts.extend((!self.is_literal(child)).then_some(shown));
        }
        part
    }

    /// Describes the parts that gave a condition its value.
    pub fn causes(&self, index: usize) -> Vec<String> {
        let mut causes = Vec::new();
        self.add_causes(index, "", &mut HashSet::new(), 0, &mut causes);
        causes
    }

    /// `within` names the variables and the calls whose definitions hold the part.
    fn add_causes(
        &self,
        index: usize,
        within: &str,
        seen: &mut HashSet<usize>,
        depth: usize,
        causes: &mut Vec<String>,
    ) {
        if !seen.insert(index) {
            return;
        }
        let is_true = |index: usize| self.replay.values[index].value == Some(ProbeValue::Bool(true));
        let decides = |&part: &usize| match self.operator(index) {
            _ if self.replay.values[part].value.is_none() || self.is_literal(part) || depth == MAX_DEPTH => {
                false
            }
            Operator::And | Operator::Or => is_true(part) == is_true(index),
            Operator::Not | Operator::Choice | Operator::Call | Operator::Variable { .. } => true,
            Operator::Cross | Operator::Case | Operator::Constant | Operator::Other => false,
        };
        let deciding: Vec<_> = self.relevant_parts(index).map(|(_, part)| part).filter(decides).collect();
        let is_defined = self.relevant_parts(index).any(|(relation, _)| relation == Relation::Definition);
        let is_kept = matches!(self.operator(index), Operator::Variable { .. }) && !is_defined;
        if deciding.is_empty() || is_kept {
            causes.push(self.sentence(index) + within);
        }
        let text = self.leaf(index).text;
        let is_named = matches!(self.operator(index), Operator::Call | Operator::Variable { .. });
        for part in deciding {
            let adds_name = is_named && self.leaf(part).text != text;
            let within = if adds_name { format!(", for `{text}`{within}") } else { within.into() };
            self.add_causes(part, &within, seen, depth + 1, causes);
        }
    }

    /// As in "`close > upper` is false (close = 40.66, upper = 41.2)".
    fn sentence(&self, index: usize) -> String {
        let operand = |(position, (relation, part)): (usize, (Relation, usize))| {
            let leaf = self.leaf(part);
            let earlier =
                self.earlier_operand(index, position).map(|note| format!(", {note}")).unwrap_or_default();
            let is_shown = relation == Relation::Operand && leaf.evaluated && !self.is_literal(part);
            is_shown.then(|| format!("{} = {}{earlier}", leaf.text, leaf.value_text()))
        };
        let operands: Vec<_> = self.relevant_parts(index).enumerate().filter_map(operand).collect();
        let operands =
            if operands.is_empty() { String::new() } else { format!(" ({})", operands.join("; ")) };
        let leaf = self.leaf(index);
        format!("`{}` is {}{operands}", leaf.text, leaf.value_text())
    }

    /// Leaves out the skipped writes that would have given a variable the value that it has.
    fn relevant_parts(&self, index: usize) -> impl Iterator<Item = (Relation, usize)> {
        let Evaluation { value, parts, .. } = &self.replay.values[index];
        parts.iter().copied().filter(move |(relation, _)| match relation {
            Relation::Prevented(write) => !matches!(
                self.probes[*write].kind,
                ProbeKind::Write { constant: Some(constant), .. } if *value == Some(ProbeValue::Bool(constant))
            ),
            Relation::Operand | Relation::Definition | Relation::Allowed(_) => true,
        })
    }

    /// Describes the value that an operand of a cross had on the bar before.
    fn earlier_operand(&self, index: usize, position: usize) -> Option<String> {
        let (cross, previous) = (&self.replay.values[index], self.previous?);
        let values = (self.operator(index) == Operator::Cross).then_some(&previous.values)?;
        let mut same =
            values.iter().filter(|other| (other.probe, &other.callers) == (cross.probe, &cross.callers));
        let operand = &values[same.next()?.parts.get(position)?.1];
        let has_changed = operand.value != self.replay.values[cross.parts[position].1].value;
        (has_changed && same.next().is_none())
            .then(|| format!("{} on the bar before", value_text(&self.json_value(operand))))
    }

    fn leaf(&self, index: usize) -> ValuePart {
        let evaluation = &self.replay.values[index];
        let (text, evaluated) = (self.probes[evaluation.probe].text.clone(), evaluation.value.is_some());
        ValuePart { text, evaluated, value: self.json_value(evaluation), note: None, parts: Vec::new() }
    }

    fn json_value(&self, evaluation: &Evaluation) -> Value {
        match (&evaluation.value, &self.probes[evaluation.probe].kind) {
            (None | Some(ProbeValue::Na), _) => Value::Null,
            (Some(ProbeValue::Bool(truth)), _) => json!(truth),
            (Some(ProbeValue::Text(text)), _) => json!(text),
            (Some(ProbeValue::Number(position)), ProbeKind::Value { enum_members, .. })
                if !enum_members.is_empty() =>
            {
                json!(enum_members.get(*position as usize))
            }
            (Some(ProbeValue::Number(number)), _) => json!(number),
        }
    }

    fn operator(&self, index: usize) -> Operator {
        match self.probes[self.replay.values[index].probe].kind {
            ProbeKind::Value { operator, .. } => operator,
            _ => Operator::Other,
        }
    }

    /// Whether the text of a part already shows its value, as that of a named constant does not.
    fn is_literal(&self, index: usize) -> bool {
        let text = self.probes[self.replay.values[index].probe].text.as_str();
        let is_literal = text.parse::<f64>().is_ok() || text.starts_with(['"', '\'']);
        self.operator(index) == Operator::Constant && (is_literal || ["true", "false", "na"].contains(&text))
    }

    /// Names the line of `probe`, with its file if that is not the file of `seen_from`.
    fn line(&self, probe: usize, seen_from: usize) -> String {
        let place = &self.probes[probe].place;
        let is_near = place.file == self.probes[seen_from].place.file;
        if is_near {
            format!("line {}", place.line)
        } else {
            format!("line {} of {}", place.line, place.file)
        }
    }
}

pub fn value_text(value: &Value) -> String {
    value.as_f64().map_or_else(|| if value.is_null() { "na".into() } else { value.to_string() }, number)
}
