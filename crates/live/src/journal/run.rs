//! The start of a journal: what is run, and the history that it warmed up on.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use pineforge_backtest::{CheckedScript, Overrides, RunOptions, RunSpec};
use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::HoldingCosts;
use pineforge_runtime::engine::Limits;
use pineforge_runtime::engine::live::LiveOptions;
use pineforge_runtime::market::{Instrument, pack_bars};
use pineforge_runtime::output::Frequency;
use pineforge_transpiler::SourceFile;
use serde::{Deserialize, Serialize};

use super::Record;
use super::market::{MarketRecord, StoredHistory, write_history};
use super::portfolio::PortfolioRecord;
use crate::LiveRequest;
use crate::leg::LiveLeg;

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    /// The release that started the run.
    pub release: String,
    /// The start of each event's id. The same scripts, settings and symbols always give the same.
    pub id: String,
    /// In a portfolio, this and `market` are the first leg's.
    #[serde(flatten)]
    script: ScriptRecord,
    inputs: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    trade_from: Option<i64>,
    timenow: Option<i64>,
    #[serde(default)]
    costs: HoldingCosts,
    /// Whether `trade_from` was moved to the end of the warm-up.
    starts_flat: bool,
    condition_frequency: Frequency,
    #[serde(flatten)]
    pub market: MarketRecord,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub portfolio: Option<PortfolioRecord>,
}

#[derive(Serialize, Deserialize)]
pub struct ScriptRecord {
    script: StoredSource,
    libraries: BTreeMap<String, StoredSource>,
}

#[derive(Serialize, Deserialize)]
struct StoredSource {
    name: String,
    text: String,
}

impl ScriptRecord {
    pub fn new(script: &CheckedScript) -> Self {
        let stored =
            |SourceFile { name, text }: &SourceFile| StoredSource { name: name.clone(), text: text.clone() };
        let libraries = script.imports.iter().map(|(path, source)| (path.clone(), stored(source)));
        Self { script: stored(&script.source), libraries: libraries.collect() }
    }

    pub fn check(&self) -> Result<Arc<CheckedScript>> {
        let source = |StoredSource { name, text }: &StoredSource| SourceFile {
            name: name.clone(),
            text: text.clone(),
        };
        let libraries = self.libraries.iter().map(|(path, stored)| (path.clone(), source(stored))).collect();
        CheckedScript::for_live(source(&self.script), &libraries).map(Arc::new)
    }
}

/// Whether two scripts differ in more than their comments.
pub fn is_other_script(one: &CheckedScript, other: &CheckedScript) -> Result<bool> {
    Ok(one.digests() != other.digests() && one.rust()? != other.rust()?)
}

impl RunRecord {
    pub fn new(request: &LiveRequest, histories: &[LoadedMarket]) -> Self {
        let &LiveRequest { ref spec, condition_frequency, starts_flat, .. } = request;
        let [script, libraries] = spec.script.digests();
        let mut identity = format!("{script} {libraries} {}", spec.digest(Limits::default()));
        for chart in histories.iter().map(|history| &history.market.chart) {
            identity += &format!(" {} {}", chart.instrument.tickerid, chart.timeframe);
            // Two files that name no symbol must not share their ids.
            if chart.instrument.tickerid == Instrument::default().tickerid {
                identity += &format!(" {}", sha256(pack_bars(&chart.bars[..1])));
            }
        }
        Self {
            release: env!("CARGO_PKG_VERSION").into(),
            id: sha256(identity)[..12].into(),
            script: ScriptRecord::new(spec.leg_script(0)),
            inputs: spec.overrides.inputs.clone(),
            settings: spec.overrides.settings.clone(),
            trade_from: spec.job.options.trade_from,
            timenow: spec.job.now,
            costs: spec.job.options.costs,
            starts_flat,
            condition_frequency,
            market: MarketRecord::new(&request.leg_market(0).syminfo, &histories[0]),
            portfolio: request
                .portfolio
                .as_ref()
                .map(|portfolio| PortfolioRecord::new(portfolio, spec, histories)),
        }
    }

    pub fn spec(&self) -> Result<RunSpec> {
        let overrides = Overrides { inputs: self.inputs.clone(), settings: self.settings.clone() };
        let Self { trade_from, timenow: now, costs, .. } = *self;
        let (script, options) =
            (self.script.check()?, RunOptions { trade_from, now, costs, ..RunOptions::default() });
        match &self.portfolio {
            Some(portfolio) => portfolio.request(script)?.check()?.run_spec(overrides, options),
            None => RunSpec::new(script, overrides, options),
        }
    }

    pub fn markets(&self) -> impl Iterator<Item = &MarketRecord> {
        iter::once(&self.market).chain(self.portfolio.iter().flat_map(|portfolio| &portfolio.other_markets))
    }

    /// Describes the legs of `spec`, whose markets are `legs`.
    pub fn live_legs(&self, spec: &RunSpec, legs: &[LoadedMarket]) -> Result<Vec<LiveLeg>> {
        let leg = |(index, data): (usize, &LoadedMarket)| {
            let mut leg = LiveLeg::new(spec.leg_script(index).clone(), &data.market.chart)?;
            self.portfolio.iter().for_each(|portfolio| portfolio.legs[index].give_name(&mut leg));
            Ok(leg)
        };
        legs.iter().enumerate().map(leg).collect()
    }

    /// Returns the market that the run's job takes, from those of its legs.
    pub fn join(&self, mut legs: Vec<LoadedMarket>) -> LoadedMarket {
        match &self.portfolio {
            Some(portfolio) => portfolio.join(legs),
            None => legs.swap_remove(0),
        }
    }

    /// The time from which the script may trade, if `--start-flat` chose it.
    pub fn flat_start(&self) -> Option<i64> {
        self.trade_from.filter(|_| self.starts_flat)
    }

    /// Returns the options of each leg.
    pub fn live_options(&self, spec: &RunSpec) -> Vec<LiveOptions> {
        let settings = &spec.job.settings;
        let options = |MarketRecord { description, .. }: &MarketRecord| LiveOptions {
            is_aggregated: description.input_timeframe != description.timeframe,
            runs_on_ticks: !spec.is_strategy()
                || settings.calc_on_every_tick
                || settings.calc_on_every_history_tick,
            // As on TradingView, a strategy's `alertcondition` does nothing.
            condition_frequency: (!spec.is_strategy()).then_some(self.condition_frequency),
        };
        self.markets().map(options).collect()
    }

    /// Returns the position among a restart's legs of each of these, if it is there.
    pub fn match_legs(&self, request: &LiveRequest) -> Vec<Option<usize>> {
        let both = self.portfolio.as_ref().zip(request.portfolio.as_ref());
        both.map_or(vec![Some(0)], |(stored, given)| stored.match_legs(given))
    }

    /// Names the first way in which a restart's scripts or options differ from these, whose spec is `stored`.
    pub fn script_difference(&self, stored: &RunSpec, request: &LiveRequest) -> Result<Option<String>> {
        let spec = &request.spec;
        let of_scripts = match (&self.portfolio, &request.portfolio) {
            (Some(record), Some(given)) => record.difference(stored, given, spec)?,
            (Some(_), None) => Some("a portfolio file".into()),
            (None, Some(_)) => Some("no portfolio file".into()),
            (None, None) if is_other_script(&stored.script, &spec.script)? => Some("another script".into()),
            (None, None) => (stored.digest(Limits::default()) != spec.digest(Limits::default()))
                .then(|| "other inputs or settings".into()),
        };
        let has_other_syminfo = || {
            let mut legs = self.markets().zip(self.match_legs(request));
            legs.any(|(market, given)| {
                given.is_some_and(|at| !market.has_syminfo(&request.leg_market(at).syminfo))
            })
        };
        Ok(match () {
            _ if of_scripts.is_some() => of_scripts,
            _ if self.condition_frequency != request.condition_frequency => {
                Some("another --condition-frequency".into())
            }
            _ if self.starts_flat != request.starts_flat => Some("another choice of --start-flat".into()),
            _ => has_other_syminfo().then(|| "another --syminfo".into()),
        })
    }

    /// Gives `write` the frames that start a journal.
    pub fn write(
        &self,
        histories: &[LoadedMarket],
        write: &mut dyn FnMut(&[Record]) -> Result<()>,
    ) -> Result<()> {
        (0..).zip(histories).try_for_each(|(leg, history)| write_history(leg, &history.market, write))?;
        write(&[Record::Run(&super::to_json(self))])
    }

    /// Puts each leg's history together from its records' contents. Returns `None` if they do not fit this run.
    pub fn histories(&self, mut stored: StoredHistory) -> Option<Vec<LoadedMarket>> {
        let histories = (0..).zip(self.markets()).map(|(leg, market)| market.history(leg, &mut stored));
        histories
            .collect::<Option<_>>()
            .filter(|_| self.portfolio.as_ref().is_none_or(PortfolioRecord::is_sound))
    }
}
