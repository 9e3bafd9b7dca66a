//! Shortens the findings of a portfolio's legs to a list that can be read.

use std::collections::BTreeMap;

use pineforge_base::findings::Finding;
use pineforge_base::format::count;

use crate::LegBacktest;

/// Of the findings of one kind and weight, only this many are spelt out.
const MAX_LISTED: usize = 3;

/// Returns the legs' findings, each with its leg's name unless every leg has it.
pub fn summarise(legs: &[LegBacktest]) -> impl Iterator<Item = Finding> {
    let mut kinds = BTreeMap::<_, Vec<(&str, &Finding)>>::new();
    for LegBacktest { name, run, .. } in legs {
        run.findings.iter().for_each(|finding| {
            kinds.entry((finding.weight, finding.code)).or_default().push((name, finding))
        });
    }
    kinds.into_values().flat_map(|found| {
        let (first_leg, first) = found[0];
        if found.len() == legs.len() && found.iter().all(|(_, finding)| *finding == first) {
            return vec![first.clone()];
        }
        let named =
            |&(leg, finding): &(&str, &Finding)| match finding.message.contains(leg) || legs.len() == 1 {
                true => finding.clone(),
                false => Finding { message: format!("{leg}: {}", finding.message), ..finding.clone() },
            };
        let mut others: Vec<_> = found.iter().map(|&(leg, _)| leg).filter(|&leg| leg != first_leg).collect();
        others.dedup();
        if found.len() <= MAX_LISTED || others.is_empty() {
            return found.iter().map(named).collect();
        }
        let message = format!(
            "{} (and likewise for {}, which --json lists)",
            named(&found[0]).message,
            count(others.len() as u64, "other leg")
        );
        vec![Finding { message, ..first.clone() }]
    })
}
