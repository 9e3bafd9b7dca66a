//! The tools other than the chart's, with one module for each subject.

mod backtest;
mod coverage;
mod engine;
mod exchange;
mod explain;
mod grid;
mod live;
mod parity;
mod portfolio;
mod research;
mod saved;
mod screen;
mod script;

use pineforge_mcp::Tool;

use super::groups::ToolGroup;
use crate::compat::image;

type Subject = fn() -> Vec<Tool>;

/// A subject with no group is always served. backtest_pine comes first, since shared arguments are described only
/// where they first appear.
const SUBJECTS: [(Option<ToolGroup>, &[Subject]); 7] = [
    (Some(ToolGroup::Backtest), &[backtest::tools]),
    (Some(ToolGroup::Pine), &[script::tools, coverage::tools]),
    (
        Some(ToolGroup::Backtest),
        &[grid::tools, parity::tools, research::tools, exchange::tools, engine::tools, image::tools],
    ),
    (Some(ToolGroup::Explain), &[explain::tools]),
    (Some(ToolGroup::Portfolio), &[portfolio::tools, screen::tools]),
    (Some(ToolGroup::Live), &[live::tools]),
    (None, &[saved::tools]),
];

pub fn in_groups(groups: &[ToolGroup]) -> impl Iterator<Item = Tool> {
    let chosen = SUBJECTS.into_iter().filter(|(group, _)| group.is_none_or(|group| groups.contains(&group)));
    chosen.flat_map(|(_, subjects)| subjects).flat_map(|subject| subject())
}
