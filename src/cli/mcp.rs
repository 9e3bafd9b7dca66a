//! `pineforge mcp`: starts the MCP server.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread::available_parallelism;
use std::time::Duration;

use clap::builder::FalseyValueParser;
use clap::value_parser;
use pineforge_base::call::{CallConfig, CallLimits};
use pineforge_base::error::Result;
use pineforge_base::workspace::Workspace;
use pineforge_chart::{LocalChart, SharedChart};
use pineforge_mcp::Transport;
use pineforge_runtime::engine;

use super::chart_args::{AllowArgs, DesktopArgs};
use crate::mcp::chart::{self, ChartAccess, ChartKind};
use crate::mcp::groups::{ToolGroup, ToolSelection};
use crate::mcp::{self, instructions};

/// Extra time for a chart's call, which may have to wait while another call builds the runtime.
const BUILD_ALLOWANCE: Duration = Duration::from_secs(300);

#[derive(clap::Args)]
pub struct Args {
    /// Serve Streamable HTTP instead of stdio, on a port of 127.0.0.1 or at IP:PORT
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "8765", value_parser = parse_address)]
    http: Option<SocketAddr>,

    /// The bearer token that HTTP clients must send; needed on any address but loopback
    #[arg(long, env = "PINEFORGE_MCP_TOKEN", hide_env_values = true)]
    token: Option<String>,

    /// The groups of tools to serve [default: pine,backtest]
    ///
    /// `chart` is every group, on bars and scripts here, and `desktop` is every group on TradingView Desktop. The
    /// groups are pine, backtest, view, data, indicators, editor, drawings, replay, market and watchlist, and on
    /// Desktop also alerts, layouts, app and ui. `no-GROUP` leaves one out, as in `chart,no-backtest`.
    #[arg(long, value_name = "GROUP,...", env = "PINEFORGE_MCP_TOOLS", value_delimiter = ',')]
    tools: Vec<String>,

    /// Point the chart's tools at TradingView Desktop
    #[arg(long)]
    desktop: bool,

    #[command(flatten)]
    connection: DesktopArgs,

    #[command(flatten)]
    risks: AllowArgs,

    /// The folder that paths start at, and must stay inside
    #[arg(long, value_name = "DIR", default_value = ".")]
    workdir: PathBuf,

    /// Let paths lead outside that folder
    #[arg(long, env = "PINEFORGE_ALLOW_ANYWHERE", value_parser = FalseyValueParser::new())]
    allow_anywhere: bool,

    /// In a container: what the host calls that folder
    #[arg(long, value_name = "DIR", env = "PINEFORGE_HOST_WORKDIR")]
    host_workdir: Option<String>,

    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
struct LimitArgs {
    /// Stop a run after this long
    #[arg(long, value_name = "MS", env = "PINEFORGE_DOCKER_TIMEOUT_MS", default_value_t = 120_000)]
    timeout_ms: u32,

    /// Stop the run of a parity check after this long
    #[arg(long, value_name = "MS", env = "PINEFORGE_PARITY_TIMEOUT_MS", default_value_t = 600_000)]
    parity_timeout_ms: u32,

    /// Stop a run whose strings, collections and objects outgrow this
    #[arg(long, value_name = "MB", default_value_t = engine::Limits::default().memory_bytes >> 20)]
    max_memory: usize,

    /// Tell a call to ask again if it is still waiting for a build this long after it arrived
    #[arg(long, value_name = "MS", env = "PINEFORGE_BUILD_WAIT_MS", default_value_t = 45_000)]
    build_wait_ms: u32,

    /// Write a longer result to a file, and reply with its short form; 0 asks for short forms always
    #[arg(long, value_name = "BYTES", env = "PINEFORGE_MAX_INLINE_BYTES", default_value_t = CallLimits::DEFAULT_INLINE_BYTES)]
    max_inline_bytes: usize,

    /// How many calls may run scripts or download at once [default: the number of cores, at least 4]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=256))]
    max_running: Option<u16>,

    /// How many more may wait for their turn
    #[arg(long, value_name = "N", default_value_t = 64)]
    max_waiting: u16,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let non_blank =
        |text: Option<String>| text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    let workspace =
        Workspace::new(&args.workdir, !args.allow_anywhere, non_blank(args.host_workdir).map(Into::into))?;
    let transport = match args.http {
        Some(address) => Transport::Http { address, token: non_blank(args.token) },
        None => Transport::Stdio,
    };
    let limits = CallLimits::from(args.limits);
    let (selection, allowed) = (ToolSelection::parse(&args.tools, args.desktop)?, args.risks.allow);
    let access = match selection.chart {
        Some(kind @ ChartKind::Local) => {
            let chart = SharedChart::new(LocalChart::default(), limits.run_time + BUILD_ALLOWANCE);
            Some(ChartAccess { chart, kind, allowed })
        }
        Some(ChartKind::Desktop) => Some(args.connection.open(allowed)?),
        None => None,
    };
    let (groups, others) = (&selection.groups, mcp::tools(&selection.groups));
    let tools = match &access {
        Some(access) => {
            others.map(|tool| chart::guard(&access.chart, tool)).chain(chart::tools(access, groups)).collect()
        }
        None => others.collect(),
    };
    if groups.contains(&ToolGroup::Backtest) || selection.chart == Some(ChartKind::Local) {
        pineforge_backtest::start_building_runtime();
    }
    pineforge_mcp::serve(
        CallConfig { workspace, limits },
        tools,
        &instructions::for_selection(&selection),
        transport,
    )?;
    Ok(ExitCode::SUCCESS)
}

impl From<LimitArgs> for CallLimits {
    fn from(args: LimitArgs) -> Self {
        let cores = available_parallelism().map_or(1, usize::from);
        Self {
            run_time: Duration::from_millis(args.timeout_ms.into()),
            parity_time: Duration::from_millis(args.parity_timeout_ms.into()),
            build_wait: Duration::from_millis(args.build_wait_ms.into()),
            memory_bytes: args.max_memory.saturating_mul(1 << 20),
            inline_bytes: args.max_inline_bytes,
            max_running: args.max_running.map_or(cores.max(4), usize::from),
            max_waiting: args.max_waiting.into(),
        }
    }
}

fn parse_address(text: &str) -> Result<SocketAddr, &'static str> {
    match text.strip_prefix("localhost:").unwrap_or(text).parse() {
        Ok(port) => Ok((Ipv4Addr::LOCALHOST, port).into()),
        Err(_) => {
            text.parse().map_err(|_| "expected a port such as 8765, or an address such as 0.0.0.0:8765")
        }
    }
}
