//! The groups of tools that `--tools` chooses among, since clients limit how many tools a server may have.

use clap::ValueEnum;
use pineforge_base::error::{Result, invalid};

use super::chart::{self, ChartKind};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum ToolGroup {
    Pine,
    Backtest,
    Explain,
    Portfolio,
    Live,
    View,
    Data,
    Indicators,
    Editor,
    Drawings,
    Replay,
    Market,
    Watchlist,
    Alerts,
    Layouts,
    App,
    Ui,
}

/// The groups that need no chart, which are served unless `--tools` is given.
const DEFAULT_GROUPS: [ToolGroup; 5] =
    [ToolGroup::Pine, ToolGroup::Backtest, ToolGroup::Explain, ToolGroup::Portfolio, ToolGroup::Live];
/// With Desktop, these are served only if they are named, so that the list fits a client that allows 100 tools.
const NOT_WITH_DESKTOP: [ToolGroup; 3] = [ToolGroup::Explain, ToolGroup::Portfolio, ToolGroup::Live];

pub struct ToolSelection {
    pub groups: Vec<ToolGroup>,
    /// `None` if no group needs a chart.
    pub chart: Option<ChartKind>,
}

impl ToolGroup {
    fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
    }

    fn parse(name: &str) -> Result<Self> {
        Self::from_str(name, true).map_err(|_| {
            let names: Vec<_> = Self::value_variants().iter().map(|group| group.name()).collect();
            invalid("tools", format!("there is no group of tools called `{name}`"))
                .hint(format!("possible values: chart, desktop, {}", names.join(", ")))
        })
    }
}

impl ToolSelection {
    /// Reads the words of `--tools`. `chart` and `desktop` stand for every group, and `no-GROUP` leaves one out.
    pub fn parse(words: &[String], mut on_desktop: bool) -> Result<Self> {
        let (mut named, mut left_out, mut wants_all) = (Vec::new(), Vec::new(), false);
        for word in words.iter().map(|word| word.trim().to_lowercase()).filter(|word| !word.is_empty()) {
            match (word.as_str(), word.strip_prefix("no-")) {
                ("chart" | "desktop", _) => (wants_all, on_desktop) = (true, on_desktop || word == "desktop"),
                (_, Some(name)) => left_out.push(ToolGroup::parse(name)?),
                (name, None) => named.push(ToolGroup::parse(name)?),
            }
        }
        let kind = if on_desktop { ChartKind::Desktop } else { ChartKind::Local };
        let needs_chart = |group: &ToolGroup| !DEFAULT_GROUPS.contains(group);
        let is_offered = |group: &ToolGroup| chart::rows().any(|(own, row)| own == *group && row.is_on(kind));
        if let Some(group) = named.iter().find(|group| needs_chart(group) && !is_offered(group)) {
            return Err(invalid(
                "tools",
                format!("only TradingView Desktop has the tools of `{}`", group.name()),
            )
            .hint("add --desktop"));
        }
        let mut groups = match named.is_empty() {
            is_default if wants_all || (is_default && on_desktop) => {
                let is_served = |group: &ToolGroup| {
                    !on_desktop || !NOT_WITH_DESKTOP.contains(group) || named.contains(group)
                };
                ToolGroup::value_variants().iter().copied().filter(is_served).collect()
            }
            true => DEFAULT_GROUPS.into(),
            false => named,
        };
        // The other groups are of no use without the tools that put a symbol on the chart.
        if groups.iter().any(needs_chart) {
            groups.push(ToolGroup::View);
        }
        groups.retain(|group| !left_out.contains(group));
        Ok(Self { chart: groups.iter().any(needs_chart).then_some(kind), groups })
    }
}
