//! What a run's events and status need to know of each leg. A run that is no portfolio has one.

use std::sync::Arc;

use pineforge_backtest::CheckedScript;
use pineforge_base::error::Result;
use pineforge_base::format::Clock;
use pineforge_follow::BarSchedule;
use pineforge_runtime::market::Feed;

pub struct LiveLeg {
    /// Only a portfolio's legs have names.
    pub name: Option<String>,
    pub script: Arc<CheckedScript>,
    /// The instrument and the timeframe, without bars.
    pub chart: Feed,
    /// Whether the ticker is only the name of the leg's file, and so has no exchange.
    pub is_named_by_file: bool,
    pub schedule: BarSchedule,
    pub clock: Clock,
}

impl LiveLeg {
    pub fn new(script: Arc<CheckedScript>, chart: &Feed) -> Result<Self> {
        Ok(Self {
            name: None,
            script,
            chart: Feed {
                instrument: chart.instrument.clone(),
                timeframe: chart.timeframe,
                bars: Vec::new(),
            },
            is_named_by_file: false,
            schedule: BarSchedule::new(chart)?,
            clock: Clock::new(&chart.instrument.timezone),
        })
    }

    pub fn symbol(&self) -> &str {
        self.name.as_ref().unwrap_or(&self.chart.instrument.tickerid)
    }

    /// Puts the name of a portfolio's leg before `message`.
    pub fn about(&self, message: &str) -> String {
        self.name.as_ref().map_or(message.into(), |name| format!("{name}: {message}"))
    }
}
