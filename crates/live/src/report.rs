//! The report of a journal's paper account, and where it differs from a backtest of the same bars.

use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::sync::Arc;

use pineforge_backtest::{Backtest, BacktestDetail, Evaluator, RunSpec};
use pineforge_base::error::{Result, invalid};
use pineforge_base::task::Task;
use pineforge_runtime::broker::{AccountDetail, ResultParts, Side, Trade};
use pineforge_runtime::engine::Job;
use pineforge_runtime::engine::live::{LiveReplay, PackedUpdates};
use pineforge_runtime::market::{MarketUpdater, Update};
use serde::Serialize;

use crate::journal::{Closures, JournalReader, JournalSummary, Record, from_json};
use crate::replay::{LiveProgram, live_job};

pub struct PaperReport {
    /// The run from its first bar, warm-up included.
    pub run: Backtest,
    /// The open of the last bar of the warm-up.
    pub warmed_up_to: i64,
    /// Whether any bar was seen while it formed.
    pub has_ticks: bool,
    pub backtest_net_profit: f64,
    /// In the order of their entries.
    pub differences: Vec<TradeDifference>,
}

/// A trade that only one of the runs made, or that they made differently.
#[derive(Serialize)]
pub struct TradeDifference {
    pub paper: Option<Trade>,
    pub backtest: Option<Trade>,
}

impl PaperReport {
    /// Runs the journal again. `detail` must include the trades.
    pub fn read(path: &Path, detail: BacktestDetail, task: &Task) -> Result<Self> {
        let (mut reader, mut data) = JournalReader::open_started(path)?;
        let (mut summary, mut updates) = (JournalSummary::default(), Vec::new());
        reader.read_to_end(&mut |record| {
            summary.add(record);
            if let Record::Updates(packed) = record {
                updates.extend_from_slice(packed);
            }
            Ok(())
        })?;
        if !summary.closures.is_empty() {
            from_json::<Closures>(path, &summary.closures)?.apply(&mut data.market);
        }
        let (spec, history) = (reader.run.spec()?, Arc::new(data.market.clone()));
        let (program, options) = (spec.script.compile(task)?, reader.run.live_options(&spec));
        // A release that would give other events must not report other trades than those that were signalled.
        LiveProgram::start(&spec, &program, data.market.clone(), options)?.replay(
            &mut JournalReader::open_started(path)?.0,
            task,
            &mut |_| {},
        )?;

        let mut updater =
            MarketUpdater::new(&history, options.is_aggregated).map_err(|why| invalid("syminfo", why))?;
        let (mut packed, mut has_ticks) = (&updates[..], false);
        while let Some(update) = Update::unpack(&mut packed) {
            has_ticks |= updater.streams && matches!(update, Update::Bar { is_closed: false, .. });
            updater.apply_with_chart(&update, &mut data.market);
        }
        let (history_bars, chart) = (history.chart.bars.len(), &data.market.chart);
        let input = if options.is_aggregated { &data.market.feeds[0] } else { chart };
        let description = &mut data.description;
        (description.bars, description.input_bars) = (chart.bars.len(), input.bars.len());
        description.last_time = input.bars[input.bars.len() - 1].time;

        let (job, warmed_up_to) =
            (live_job(&spec, history_bars, chart.bars.len()), chart.bars[history_bars - 1].time);
        let mut evaluator = Evaluator::new(spec.script.clone(), program, Arc::new(data), Some(1));
        let backtest = Job { parts: ResultParts::TRADES, account: AccountDetail::Nothing, ..job.clone() };
        let backtest = evaluator
            .run_one(backtest, task)
            .map_err(|error| error.during("in a backtest of the same bars"))?
            .results;
        let replay = Some(Arc::new(LiveReplay { history, options, updates: PackedUpdates(updates) }));
        let run = evaluator.backtest(&RunSpec { job: Job { replay, ..job }, ..spec }, detail, task)?;
        let differences = differences(&run.outcome.results.trades, backtest.trades);
        Ok(Self {
            run,
            warmed_up_to,
            has_ticks,
            backtest_net_profit: backtest.score.summary.net_pnl,
            differences,
        })
    }

    /// The trades that closed after the warm-up.
    pub fn live_trades(&self) -> impl Iterator<Item = &Trade> {
        self.run
            .outcome
            .results
            .trades
            .iter()
            .filter(|trade| !trade.open_at_end && trade.exit_time > self.warmed_up_to)
    }
}

/// Pairs the trades that were entered on the same bar, on the same side and by the same order.
fn differences(paper: &[Trade], backtest: Vec<Trade>) -> Vec<TradeDifference> {
    let key = |trade: &Trade| (trade.entry_time, trade.side == Side::Long, trade.entry_id.clone());
    let fills =
        |trade: &Trade| (trade.qty, trade.entry_price, trade.exit_time, trade.exit_price, trade.open_at_end);
    let mut unpaired = BTreeMap::<_, VecDeque<Trade>>::new();
    backtest.into_iter().for_each(|trade| unpaired.entry(key(&trade)).or_default().push_back(trade));
    let mut differences = Vec::new();
    for trade in paper {
        let backtest = unpaired.get_mut(&key(trade)).and_then(VecDeque::pop_front);
        if backtest.as_ref().is_none_or(|other| fills(other) != fills(trade)) {
            differences.push(TradeDifference { paper: Some(trade.clone()), backtest });
        }
    }
    differences.extend(
        unpaired.into_values().flatten().map(|trade| TradeDifference { paper: None, backtest: Some(trade) }),
    );
    differences
        .sort_by_key(|pair| pair.paper.as_ref().or(pair.backtest.as_ref()).map(|trade| trade.entry_time));
    differences
}
