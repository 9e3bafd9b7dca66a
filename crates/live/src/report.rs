//! The report of a journal's paper account, and where it differs from a backtest of the same bars.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use pineforge_backtest::{Backtest, BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_runtime::broker::{AccountDetail, ResultParts, Side, Trade};
use pineforge_runtime::engine::live::{LiveReplay, PackedUpdates};
use pineforge_runtime::engine::{Job, JobOutput};
use serde::Serialize;

use crate::journal::{Closures, GrownMarkets, JournalReader, JournalSummary, Record, from_json};
use crate::replay::{LiveProgram, live_job};

pub struct PaperReport {
    /// The run from its first bar, warm-up included.
    pub run: Backtest,
    /// The open of the last bar of the warm-up.
    pub warmed_up_to: i64,
    /// The same for each leg.
    warm_up_ends: Vec<i64>,
    /// Whether any bar was seen while it formed.
    pub has_ticks: bool,
    pub backtest_net_profit: f64,
    /// In the order of their entries.
    pub differences: Vec<TradeDifference>,
}

/// A trade that only one of the runs made, or that they made differently.
#[derive(Serialize)]
pub struct TradeDifference {
    /// The name of a portfolio's leg.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub symbol: Option<String>,
    pub paper: Option<Trade>,
    pub backtest: Option<Trade>,
}

impl PaperReport {
    /// Runs the journal again. The `detail` of its spec must include the trades.
    pub fn read(path: &Path, detail: &dyn Fn(&RunSpec) -> BacktestDetail, task: &Task) -> Result<Self> {
        let (mut reader, mut histories) = JournalReader::open_started(path)?;
        let (mut summary, mut updates) = (JournalSummary::default(), Vec::new());
        reader.read_to_end(&mut |record| {
            summary.add(record);
            if let Record::Updates(packed) = record {
                updates.extend_from_slice(packed);
            }
            Ok(())
        })?;
        for (leg, history) in (0..).zip(&mut histories) {
            if let Some(json) = summary.closures.get(&leg) {
                from_json::<Closures>(path, json)?.apply(&mut history.market);
            }
        }
        let (spec, history) = (reader.run.spec()?, Arc::new(reader.run.join(histories.clone()).market));
        let (program, options) = (spec.script.compile(task)?, reader.run.live_options(&spec));
        // A release that would give other events must not report other trades than those that were signalled.
        LiveProgram::start(&spec, &program, (*history).clone(), options.clone())?.replay(
            &mut JournalReader::open_started(path)?.0,
            task,
            &mut |_| {},
        )?;

        let mut grown = GrownMarkets::new(histories, &options)?;
        grown.apply(&updates);
        let (warm_up_ends, live_bars): (_, Vec<_>) =
            grown.legs.iter().map(|leg| (leg.warmed_up_to(), leg.live_bars())).unzip();
        let data = reader.run.join(grown.legs.into_iter().map(|leg| leg.into_market()).collect());
        let job = live_job(&spec, history.chart.bars.len(), data.market.chart.bars.len());
        let warmed_up_to = history.chart.bars[history.chart.bars.len() - 1].time;

        let mut evaluator = Evaluator::new(spec.script.clone(), program, Arc::new(data), Some(1));
        let backtest = evaluator
            .run_one(backtest_job(job.clone(), &live_bars), task)
            .map_err(|error| error.during("in a backtest of the same bars"))?;
        let replay = Some(Arc::new(LiveReplay { history, options, updates: PackedUpdates(updates) }));
        let spec = RunSpec { job: Job { replay, ..job }, ..spec };
        let run = evaluator.backtest(&spec, detail(&spec), task)?;
        Ok(Self {
            differences: differences(&run, &backtest),
            run,
            warmed_up_to,
            warm_up_ends,
            has_ticks: grown.has_ticks,
            backtest_net_profit: backtest.results.score.summary.net_pnl,
        })
    }

    /// The trades that closed after the warm-up.
    pub fn live_trades(&self) -> impl Iterator<Item = &Trade> {
        trades_with_legs(&self.run.outcome)
            .filter(|&(trade, leg)| !trade.open_at_end && trade.exit_time > self.warm_up_ends[leg])
            .map(|(trade, _)| trade)
    }
}

/// Returns the job of a backtest of the same bars, of which each leg has had `live_bars` since its warm-up.
fn backtest_job(mut job: Job, live_bars: &[usize]) -> Job {
    if let Some(portfolio) = &mut job.portfolio {
        portfolio.describes_legs = true;
        for (leg, &bars) in
            portfolio.legs.iter_mut().zip(live_bars).filter(|(leg, _)| leg.settings.calc_bars_count > 0)
        {
            leg.settings.calc_bars_count = leg.settings.calc_bars_count.saturating_add(bars as _);
        }
    }
    Job { parts: ResultParts::TRADES, account: AccountDetail::Nothing, ..job }
}

fn trades_with_legs(output: &JobOutput) -> impl Iterator<Item = (&Trade, usize)> {
    let legs = output.portfolio.iter().flat_map(|portfolio| &portfolio.trade_legs);
    output.results.trades.iter().zip(legs.map(|&leg| leg as usize).chain(std::iter::repeat(0)))
}

/// Pairs the trades that were entered on the same bar of the same leg, on the same side and by the same order.
fn differences(paper: &Backtest, backtest: &JobOutput) -> Vec<TradeDifference> {
    let key = |trade: &Trade, leg| (leg, trade.entry_time, trade.side == Side::Long, trade.entry_id.clone());
    let fills =
        |trade: &Trade| (trade.qty, trade.entry_price, trade.exit_time, trade.exit_price, trade.open_at_end);
    let symbol = |leg| paper.leg(leg).map(|leg| leg.name.clone());
    let mut unpaired = BTreeMap::<_, VecDeque<&Trade>>::new();
    trades_with_legs(backtest)
        .for_each(|(trade, leg)| unpaired.entry(key(trade, leg)).or_default().push_back(trade));
    let mut differences = Vec::new();
    for (trade, leg) in trades_with_legs(&paper.outcome) {
        let backtest = unpaired.get_mut(&key(trade, leg)).and_then(VecDeque::pop_front);
        if backtest.is_none_or(|other| fills(other) != fills(trade)) {
            differences.push(TradeDifference {
                symbol: symbol(leg),
                paper: Some(trade.clone()),
                backtest: backtest.cloned(),
            });
        }
    }
    for ((leg, ..), trades) in unpaired {
        let alone = |trade: &Trade| TradeDifference {
            symbol: symbol(leg),
            paper: None,
            backtest: Some(trade.clone()),
        };
        differences.extend(trades.into_iter().map(alone));
    }
    differences
        .sort_by_key(|pair| pair.paper.as_ref().or(pair.backtest.as_ref()).map(|trade| trade.entry_time));
    differences
}
