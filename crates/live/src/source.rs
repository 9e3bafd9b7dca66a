//! Where a run's updates come from: the follower of one market, or that of a portfolio's legs.

use std::time::Duration;

use pineforge_base::error::{Result, invalid};
use pineforge_data::market::{BarSource, LoadedMarket};
use pineforge_follow::{Arrival, Follower, LegSource, MarketTail, PortfolioFollower, PortfolioTail};
use pineforge_runtime::market::Update;

/// What a run already has of its markets.
pub enum RunTail {
    Market(Box<MarketTail>),
    Portfolio(PortfolioTail),
}

pub enum UpdateSource {
    Market(Box<Follower>),
    Portfolio(PortfolioFollower),
}

impl RunTail {
    pub fn new(histories: &[LoadedMarket], is_portfolio: bool) -> Result<Self> {
        if is_portfolio {
            return PortfolioTail::new(histories).map(Self::Portfolio);
        }
        Ok(Self::Market(MarketTail::new(&histories[0]).into()))
    }

    pub fn add(&mut self, update: &Update) {
        match self {
            Self::Market(tail) => tail.add(update),
            Self::Portfolio(tail) => tail.add(update),
        }
    }

    /// Starts to follow the `sources`, of which there is one for each leg.
    pub fn follow(self, mut sources: Vec<LegSource>, feed_wait: Duration) -> Result<UpdateSource> {
        match self {
            Self::Market(tail) => {
                let bars = sources.pop().and_then(|source| source.bars);
                let (request, loaded) = bars.ok_or_else(|| invalid("bars", "there are no bars to follow"))?;
                Ok(UpdateSource::Market(Follower::start(request, loaded, *tail)?.into()))
            }
            Self::Portfolio(tail) => {
                PortfolioFollower::start(sources, tail, feed_wait).map(UpdateSource::Portfolio)
            }
        }
    }
}

impl UpdateSource {
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Arrival>> {
        match self {
            Self::Market(follower) => follower.next(timeout),
            Self::Portfolio(follower) => follower.next(timeout),
        }
    }

    pub fn push(&mut self, symbol: Option<&str>, bars: &BarSource) -> Result<Vec<Arrival>> {
        match self {
            Self::Market(follower) => follower.push(symbol, bars),
            Self::Portfolio(_) => Err(invalid("bars", "a portfolio's legs follow their own sources")),
        }
    }
}
