//! The options of the commands that work on a chart.

use pineforge_base::error::Result;
use pineforge_chart::desktop::{DEFAULT_PORT, Desktop};

use crate::mcp::chart::{ChartAccess, ChartKind, Risk};

#[derive(clap::Args)]
pub struct DesktopArgs {
    /// Desktop's --remote-debugging-port
    #[arg(long, global = true, value_name = "PORT", env = "PINEFORGE_DESKTOP_PORT", default_value_t = DEFAULT_PORT)]
    desktop_port: u16,

    /// Use Desktop's chart that has this layout name or id, and not the one in front
    #[arg(long, global = true, value_name = "NAME", env = "PINEFORGE_DESKTOP_CHART")]
    desktop_chart: Option<String>,
}

impl DesktopArgs {
    pub fn desktop(&self) -> Desktop {
        Desktop::new(self.desktop_port, self.desktop_chart.clone().filter(|name| !name.is_empty()))
    }

    pub fn open(&self, allowed: Vec<Risk>) -> Result<ChartAccess> {
        Ok(ChartAccess { chart: self.desktop().into_chart()?, kind: ChartKind::Desktop, allowed })
    }
}

#[derive(clap::Args)]
pub struct AllowArgs {
    /// Turn on the chart's tools that have these risks
    #[arg(long, global = true, value_name = "RISK,...", value_delimiter = ',', ignore_case = true)]
    pub allow: Vec<Risk>,
}
