//! A portfolio's legs and rules, as a journal stores them.

use std::collections::HashMap;
use std::sync::Arc;

use pineforge_backtest::portfolio::{LegRequest, PortfolioRequest, account_currency};
use pineforge_backtest::{CheckedScript, Overrides, RunSpec};
use pineforge_base::error::Result;
use pineforge_data::market::{LoadedMarket, MarketRequest, portfolio};
use pineforge_runtime::broker::Spread;
use pineforge_runtime::engine::portfolio::Allocation;
use pineforge_runtime::market::{Frame, Instrument};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::market::MarketRecord;
use super::run::{ScriptRecord, is_other_script};
use crate::leg::LiveLeg;

#[derive(Serialize, Deserialize)]
pub struct PortfolioRecord {
    name: String,
    title: Option<String>,
    currency: String,
    allocation: Allocation,
    settings: Vec<(String, String)>,
    pub legs: Vec<LegRecord>,
    /// The scripts and the markets after the first, which the run's own record holds.
    other_scripts: Vec<ScriptRecord>,
    pub other_markets: Vec<MarketRecord>,
}

/// A [`LegRequest`] without its bars.
#[derive(Serialize, Deserialize)]
pub struct LegRecord {
    name: String,
    /// A position among the run's scripts.
    script: usize,
    inputs: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    weight: Option<f64>,
    borrow_rate: Option<f64>,
    spread: Option<Spread>,
    listed: (String, usize),
}

impl LegRecord {
    pub fn give_name(&self, leg: &mut LiveLeg) {
        let ((symbol, count), tickerid) = (&self.listed, &mut leg.chart.instrument.tickerid);
        // If the user has renamed a file's only leg, either name might be the ticker.
        leg.is_named_by_file =
            *tickerid == Instrument::default().tickerid && (*count > 1 || *symbol == self.name);
        if leg.is_named_by_file {
            tickerid.clone_from(symbol);
        }
        leg.name = Some(self.name.clone());
    }

    /// The symbols of one source share its weight, so the sum is compared.
    fn has_weight_of(&self, given: &LegRequest) -> bool {
        match (self.weight, given.weight) {
            (Some(own), Some(other)) => {
                (own * self.listed.1 as f64 - other * given.listed.1 as f64).abs() < 1e-12
            }
            (own, other) => own == other,
        }
    }
}

impl PortfolioRecord {
    pub fn new(request: &PortfolioRequest, spec: &RunSpec, histories: &[LoadedMarket]) -> Self {
        let jobs = spec.job.portfolio.iter().flat_map(|portfolio| &portfolio.legs);
        let legs =
            request.legs.iter().zip(request.leg_names()).zip(jobs).map(|((leg, name), job)| LegRecord {
                name,
                script: job.script,
                inputs: leg.overrides.inputs.clone(),
                settings: leg.overrides.settings.clone(),
                weight: leg.weight,
                borrow_rate: leg.borrow_rate,
                spread: leg.spread,
                listed: leg.listed.clone(),
            });
        let markets = request.legs.iter().zip(histories).skip(1);
        Self {
            name: request.name.clone(),
            title: request.title.clone(),
            currency: account_currency(spec, &histories[0]),
            allocation: request.allocation.clone(),
            settings: request.settings.clone(),
            legs: legs.collect(),
            other_scripts: spec.scripts()[1..].iter().map(|script| ScriptRecord::new(script)).collect(),
            other_markets: markets
                .map(|(leg, history)| MarketRecord::new(&leg.market.syminfo, history))
                .collect(),
        }
    }

    /// Whether each leg has a market and a script.
    pub fn is_sound(&self) -> bool {
        self.legs.len() == self.other_markets.len() + 1
            && self.legs.iter().all(|leg| leg.script <= self.other_scripts.len())
    }

    /// Returns the portfolio, whose legs name no bars.
    pub fn request(&self, first_script: Arc<CheckedScript>) -> Result<PortfolioRequest> {
        let scripts =
            [Ok(first_script)].into_iter().chain(self.other_scripts.iter().map(ScriptRecord::check));
        let scripts: Vec<_> = scripts.collect::<Result<_>>()?;
        let leg = |leg: &LegRecord| LegRequest {
            name: leg.name.clone(),
            script: scripts[leg.script].clone(),
            market: MarketRequest::default(),
            overrides: Overrides { inputs: leg.inputs.clone(), settings: leg.settings.clone() },
            weight: leg.weight,
            borrow_rate: leg.borrow_rate,
            spread: leg.spread,
            listed: leg.listed.clone(),
            follow: None,
        };
        Ok(PortfolioRequest {
            name: self.name.clone(),
            title: self.title.clone(),
            legs: self.legs.iter().map(leg).collect(),
            allocation: self.allocation.clone(),
            settings: self.settings.clone(),
            benchmark: None,
        })
    }

    /// Joins the legs' markets. The first leg has followed the benchmark, whose levels move to the timeline.
    pub fn join(&self, legs: Vec<LoadedMarket>) -> LoadedMarket {
        let (first, mut benchmark) =
            (Frame::new(legs[0].market.chart.clone()), legs[0].market.benchmark.clone());
        let names = self.legs.iter().map(|leg| leg.name.clone());
        let mut whole = portfolio::join(&self.name, &self.currency, names.zip(legs).collect());
        if let Some((levels, portfolio)) = benchmark.as_mut().zip(whole.market.portfolio.as_ref()) {
            let (bars, timeline) = (&first.feed.bars, &whole.market.chart.bars);
            for (time, _) in &mut levels.points {
                let index = bars.partition_point(|bar| bar.time < *time);
                if bars.get(index).is_some_and(|bar| bar.time == *time) {
                    *time = timeline
                        [portfolio.closes.partition_point(|&close| close < first.close_of(index))]
                    .time;
                }
            }
        }
        whole.market.benchmark = benchmark;
        whole
    }

    /// Returns the position among the `given` legs of each of these, if it is there.
    pub fn match_legs(&self, given: &PortfolioRequest) -> Vec<Option<usize>> {
        let positions: HashMap<_, _> = given.leg_names().into_iter().zip(0..).collect();
        self.legs.iter().map(|leg| positions.get(&leg.name).copied()).collect()
    }

    /// Names the first way in which the `given` portfolio and its `spec` differ from this one, whose spec is `stored`.
    /// A symbol may have left a folder or a file of several, as one that is delisted does.
    pub fn difference(
        &self,
        stored: &RunSpec,
        given: &PortfolioRequest,
        spec: &RunSpec,
    ) -> Result<Option<String>> {
        let positions = self.match_legs(given);
        let mut is_matched = vec![false; given.legs.len()];
        positions.iter().flatten().for_each(|&position| is_matched[position] = true);
        if let Some(new) = is_matched.iter().position(|is_matched| !is_matched) {
            return Ok(Some(format!("no leg {}", given.leg_names()[new])));
        }
        let values = |spec: &RunSpec, index: usize| {
            let leg = &spec.job.portfolio.as_ref()?.legs[index];
            Some(json!([leg.inputs, leg.settings, leg.drawing_caps, leg.costs]))
        };
        for (index, (leg, position)) in self.legs.iter().zip(&positions).enumerate() {
            let what = match *position {
                None if leg.listed.1 == 1 => "the leg",
                Some(at) if is_other_script(stored.leg_script(index), spec.leg_script(at))? => {
                    "another script for"
                }
                Some(at) if values(stored, index) != values(spec, at) => "other inputs or settings for",
                Some(at) if !leg.has_weight_of(&given.legs[at]) => "another weight for",
                _ => continue,
            };
            return Ok(Some(format!("{what} {}", leg.name)));
        }
        let account = |RunSpec { job, .. }: &RunSpec| {
            json!([job.settings.initial_capital, job.settings.currency, job.options.trade_from, job.now])
        };
        let differences = [
            ("its legs in another order", !positions.iter().flatten().is_sorted()),
            ("another `leverage`, `max_positions` or `priority`", self.allocation != given.allocation),
            ("other settings", account(stored) != account(spec)),
        ];
        Ok(differences.into_iter().find_map(|(what, differs)| differs.then(|| what.into())))
    }
}
