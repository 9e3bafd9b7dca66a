//! Reads the portfolio file that a command is given in place of a script and its bars.

use pineforge_backtest::portfolio::PortfolioRequest;
use pineforge_base::error::{Result, invalid};
use pineforge_data::market::MarketRequest;

use super::market_args::MarketArgs;
use super::script_args::ScriptArgs;
use super::terminal::TASK;
use crate::portfolio_file::{FileContext, is_portfolio_file, read_portfolio};

/// Returns the portfolio, or `None` if `script` is a script. `bars` must be given for a script, and only then.
pub fn read_file(
    script: &ScriptArgs,
    bars: &[String],
    market: &MarketArgs,
) -> Result<Option<PortfolioRequest>> {
    let name = script.script.display();
    match (is_portfolio_file(&script.script), bars) {
        (false, []) => {
            Err(invalid("bars", format!("no bars are given for {name}")).hint("name them after the script"))
        }
        (false, _) => Ok(None),
        (true, [first, ..]) => {
            Err(invalid("bars", format!("{name} names each leg's bars, so {first} has no use")))
        }
        (true, []) => {
            let (market, libraries) = (&shared_options(market)?, script.libraries.as_deref());
            read_portfolio(&script.script, &FileContext { market, libraries, call: None, task: &TASK })
                .map(Some)
        }
    }
}

/// The options that apply to the bars of every leg.
pub fn shared_options(market: &MarketArgs) -> Result<MarketRequest> {
    market.request("-")
}
