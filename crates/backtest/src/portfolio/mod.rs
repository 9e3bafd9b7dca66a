//! Portfolios: several legs, each one script on one market, that trade one account.
//!
//! A [`PortfolioRequest`] lists the legs. It gives a [`RunSpec`] and a market, which an [`Evaluator`](crate::Evaluator)
//! runs as it does any other, so sweeps and searches need no code of their own. The market's chart is the legs' common
//! timeline.

mod spec;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::task::Task;
use pineforge_data::market::universe::{SymbolSource, unique_names};
use pineforge_data::market::{self, BarSource, LoadedMarket, MarketRequest};
use pineforge_runtime::broker::{Options, Settings, Spread};
use pineforge_runtime::engine::Job;
use pineforge_runtime::engine::portfolio::{Allocation, LegJob, Priority};
pub use spec::PortfolioSpec;

use crate::{Backtest, CheckedScript, LegBacktest, Overrides, RunSpec, findings};

/// Each leg keeps its script's state in memory, and the summary lists them all.
const MAX_LEGS: usize = 20_000;

#[derive(Clone)]
pub struct PortfolioRequest {
    /// The portfolio file's name, or the symbols that were given in its place.
    pub name: String,
    /// The name that reports give the portfolio, if it is not that of its one script.
    pub title: Option<String>,
    pub legs: Vec<LegRequest>,
    pub allocation: Allocation,
    /// Arguments of `strategy()` for every leg, which a run's own overrides replace.
    pub settings: Vec<(String, String)>,
    pub benchmark: Option<BarSource>,
}

#[derive(Clone)]
pub struct LegRequest {
    pub name: String,
    pub script: Arc<CheckedScript>,
    pub market: MarketRequest,
    /// The leg's own values, which hold whatever the run's overrides are.
    pub overrides: Overrides,
    pub weight: Option<f64>,
    pub borrow_rate: Option<f64>,
    pub spread: Option<Spread>,
    /// The name that the leg's bars give it, and the number of symbols that were listed together with them.
    pub listed: (String, usize),
    /// The file from which a live run takes further bars, if not the leg's own.
    pub follow: Option<PathBuf>,
}

impl LegRequest {
    /// `market` has the options of the symbol's bars.
    pub fn new(
        script: &Arc<CheckedScript>,
        SymbolSource { name, bars }: SymbolSource,
        market: &MarketRequest,
    ) -> Self {
        Self {
            listed: (name.clone(), 1),
            follow: None,
            name,
            script: script.clone(),
            market: MarketRequest { bars, benchmark: None, ..market.clone() },
            overrides: Overrides::default(),
            weight: None,
            borrow_rate: None,
            spread: None,
        }
    }
}

impl PortfolioRequest {
    /// Returns the portfolio of one script on each of `symbols`. `market` has the options of all their bars.
    pub fn of_symbols(
        script: Arc<CheckedScript>,
        symbols: Vec<SymbolSource>,
        market: &MarketRequest,
    ) -> Self {
        let name = match &symbols[..] {
            [] => "the portfolio".into(),
            [first, others @ ..] if others.len() > 2 => format!("{} and {} more", first.name, others.len()),
            all => all.iter().map(|symbol| symbol.name.as_str()).collect::<Vec<_>>().join(", "),
        };
        let legs = symbols.into_iter().map(|symbol| LegRequest::new(&script, symbol, market)).collect();
        let (allocation, benchmark) = (Allocation::default(), market.benchmark.clone());
        Self { name, title: None, legs, allocation, settings: Vec::new(), benchmark }
    }

    /// Replaces the rules of allocation that `given` sets.
    pub fn allocate(&mut self, given: Allocation) {
        let own = std::mem::take(&mut self.allocation);
        self.allocation = Allocation {
            leverage: given.leverage.or(own.leverage),
            max_positions: given.max_positions.or(own.max_positions),
            priority: given.priority.or(own.priority),
        };
    }

    /// Checks the legs and their weights, and joins their scripts.
    pub fn check(&self) -> Result<Arc<PortfolioSpec>> {
        if !(1..=MAX_LEGS).contains(&self.legs.len()) {
            let message = format!(
                "{} has {} legs, and a portfolio has from 1 to {MAX_LEGS}",
                self.name,
                self.legs.len()
            );
            return Err(invalid("legs", message));
        }
        PortfolioSpec::new(self).map(Arc::new)
    }

    /// Returns the same portfolio, with scripts whose program takes one bar at a time.
    pub fn for_live(mut self) -> Result<Self> {
        let mut checked = Vec::<[Arc<CheckedScript>; 2]>::new();
        for LegRequest { script, .. } in &mut self.legs {
            if let Some([_, live]) = checked.iter().find(|[given, _]| Arc::ptr_eq(given, script)) {
                *script = live.clone();
            } else {
                let live = Arc::new(CheckedScript::for_live(script.source.clone(), &script.imports)?);
                checked.push([std::mem::replace(script, live.clone()), live]);
            }
        }
        Ok(self)
    }

    /// The legs' names, with a number after each repeat.
    pub fn leg_names(&self) -> Vec<String> {
        unique_names(self.legs.iter().map(|leg| leg.name.clone()).collect())
    }

    /// Loads each leg's bars. A source that holds none gives an error in its place, and any other fault ends the loading.
    pub fn load_legs(&self, spec: &RunSpec, task: &Task) -> Result<Vec<Result<LoadedMarket>>> {
        self.check_funding_files()?;
        let mut legs = Vec::with_capacity(self.legs.len());
        for (index, leg) in self.legs.iter().enumerate() {
            task.check_cancelled()?;
            task.count(index as u64, self.legs.len() as u64, "legs read");
            let share = index as f64 / self.legs.len() as f64;
            let data = market::load(&leg.market, &task.part(share..share)).map_err(|error| {
                let source = leg.market.bars.to_string();
                if error.message.contains(&source) { error } else { error.during(source) }
            });
            match data {
                Err(error) if !error.args.iter().any(|(_, reason)| reason == "empty") => return Err(error),
                data => legs.push(data),
            }
        }
        let mut loaded: Vec<_> = legs.iter_mut().flatten().collect();
        if let Some(currency) = loaded.first().map(|first| account_currency(spec, first)) {
            assign_exchange_rates(&mut loaded, &currency)?;
        }
        Ok(legs)
    }

    /// Loads every leg's bars. `spec` decides the account's currency.
    pub fn load(&self, spec: &RunSpec, task: &Task) -> Result<LoadedMarket> {
        let legs = self.load_legs(spec, task)?;
        let first = legs.iter().flatten().next();
        let (currency, idle) =
            first.map(|first| (account_currency(spec, first), first.without_bars())).unzip();
        // A symbol that was not listed yet, or no longer, is no fault of its file.
        let is_outside = |error: &Error| error.args.iter().any(|(name, _)| *name == "range");
        let or_idle = |leg: Result<_>| {
            leg.or_else(|error| {
                idle.as_ref().filter(|_| is_outside(&error)).map(LoadedMarket::without_bars).ok_or(error)
            })
        };
        let legs: Vec<_> = legs.into_iter().map(or_idle).collect::<Result<_>>()?;
        let currency = currency.unwrap_or_default();
        let whole =
            market::portfolio::join(&self.name, &currency, self.leg_names().into_iter().zip(legs).collect());
        match &self.benchmark {
            Some(source) => whole.with_benchmark(source, &self.legs[0].market.dialect, task),
            None => Ok(whole),
        }
    }

    /// Refuses one file of funding rates for the bars of several symbols.
    fn check_funding_files(&self) -> Result<()> {
        let mut bars_of_file = BTreeMap::new();
        for LegRequest { market, .. } in &self.legs {
            let Some(file) = market.funding.as_ref().map(ToString::to_string) else { continue };
            let (bars, first) = (market.bars.to_string(), bars_of_file.entry(file.clone()));
            if *first.or_insert_with(|| bars.clone()) != bars {
                return Err(invalid("funding", format!("{file} cannot hold the funding of more than one symbol"))
                    .hint("give each leg its own `funding` in a portfolio file, or fetch the bars, which saves their rates"));
            }
        }
        Ok(())
    }
}

/// The currency of the account whose first leg has this market.
pub fn account_currency(spec: &RunSpec, first: &LoadedMarket) -> String {
    spec.job.settings.account_currency(&first.market.chart.instrument.currency).into()
}

/// Reads a plot's title, which may end in `:asc` or `:desc`.
pub fn parse_priority(text: &str) -> Priority {
    let is_order = |order: &str| ["asc", "desc"].iter().any(|known| order.trim().eq_ignore_ascii_case(known));
    let (plot, order) = text.rsplit_once(':').filter(|(_, order)| is_order(order)).unwrap_or((text, "desc"));
    Priority { plot: plot.trim().into(), is_ascending: order.trim().eq_ignore_ascii_case("asc") }
}

/// Leaves each file of rates to the legs that need one. It holds one currency's, so they must all be in the same.
fn assign_exchange_rates(legs: &mut [&mut LoadedMarket], account: &str) -> Result<()> {
    let file = |data: &LoadedMarket| Some(data.description.fx.as_ref()?.source.clone());
    let is_foreign = |data: &LoadedMarket| data.market.chart.instrument.pegged_rate(account).is_none();
    let mut currencies = BTreeMap::<_, BTreeSet<_>>::new();
    for (data, file) in legs.iter().filter_map(|data| Some((data, file(data).filter(|_| is_foreign(data))?)))
    {
        currencies.entry(file).or_default().insert(data.market.chart.instrument.currency.clone());
    }
    if let Some((file, currencies)) = currencies.iter().find(|(_, currencies)| currencies.len() > 1) {
        let message = format!(
            "{file} cannot hold the exchange rates of {}",
            Vec::from_iter(currencies.iter().cloned()).join(" and ")
        );
        return Err(
            Error::input("fx_missing", message).hint("give each leg its own `fx` in a portfolio file")
        );
    }
    for data in legs {
        if !is_foreign(data) && file(data).is_some_and(|file| currencies.contains_key(&file)) {
            (data.market.fx, data.description.fx) = (None, None);
        }
    }
    Ok(())
}

/// Returns a leg's settings, with its share of the capital, in the currency of the portfolio whose market is `whole`.
pub(crate) fn leg_settings(job: &Job, leg: &LegJob, whole: &LoadedMarket) -> Settings {
    leg.settings_in(&job.settings, &leg.settings, &whole.market.chart.instrument.currency)
}

/// Takes the legs' outputs out of a portfolio's, and makes a backtest of each.
pub(crate) fn split_legs(whole: &mut Backtest) -> Vec<LegBacktest> {
    let outputs = whole.outcome.portfolio.as_mut().map(|portfolio| std::mem::take(&mut portfolio.legs));
    let (Some(outputs), Some(portfolio)) = (outputs, &whole.spec.job.portfolio) else { return Vec::new() };
    let RunSpec { script, job, .. } = &whole.spec;
    let legs = whole.data.legs().zip(&portfolio.legs).zip(outputs).enumerate();
    let legs = legs.filter_map(|(index, (((name, data), leg), output))| {
        let job = Job {
            inputs: leg.inputs.clone(),
            settings: leg_settings(job, leg, &whole.data),
            options: Options { costs: leg.costs, ..job.options },
            drawing_caps: leg.drawing_caps,
            now: job.now,
            limits: job.limits,
            ..Job::default()
        };
        let script = script.linked_scripts().get(leg.script).unwrap_or(script).clone();
        let (overrides, findings, magnifier) = Default::default();
        let run = Backtest::new(
            RunSpec { script, overrides, job, magnifier, findings, portfolio: None },
            data.into(),
            output?,
        );
        Some(LegBacktest {
            index,
            name: name.into(),
            weight: leg.weight,
            run: Backtest { findings: findings::of_symbol(&run), ..run },
        })
    });
    legs.collect()
}
