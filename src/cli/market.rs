//! `pineforge market`: describes a market's regime, trend, swings, zones and volume.

use std::process::ExitCode;

use pineforge_backtest::findings;
use pineforge_base::error::{Result, invalid};
use pineforge_chart::analysis::{ClosedBars, DEFAULT_WINDOW};
use pineforge_chart::{ends_early, reply};
use pineforge_data::instrument::ValueOrigin;

use super::market_args::MarketArgs;
use super::terminal;
use crate::report::overview::MarketOverview;

#[derive(clap::Args)]
pub struct Args {
    /// A file of bars, `-` for standard input, or EXCHANGE:SYMBOL
    bars: String,
    /// How many closed bars to look at, from 20 to 5000
    #[arg(long, value_name = "N", default_value_t = DEFAULT_WINDOW)]
    candle_count: usize,
    /// Print the analysis as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let loaded = args.market.load(&args.bars)?;
    if loaded.market.heikin_ashi {
        return Err(invalid("chart_type", "the analysis is of real bars, so it takes no other chart type"));
    }
    let chart = &loaded.market.chart;
    let mut instrument = chart.instrument.clone();
    if loaded.description.origins.get("tickerid").is_none_or(|origin| *origin == ValueOrigin::Default) {
        instrument.tickerid = args.bars;
    }
    let tape = ClosedBars::new(&instrument, chart.timeframe, &chart.bars, ends_early(&loaded))?;
    let mut overview = MarketOverview::new(&tape, args.candle_count)?;
    overview.warnings.splice(..0, findings::of_bars(&loaded).map(|finding| finding.message));
    if args.json {
        let mut json = serde_json::json!(overview);
        reply::round_floats(&mut json);
        terminal::print_json(&json)?;
    } else {
        terminal::print(&overview.to_string())?;
        overview.warnings.iter().for_each(|warning| terminal::warn(warning));
    }
    Ok(ExitCode::SUCCESS)
}
