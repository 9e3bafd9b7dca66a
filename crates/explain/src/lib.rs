//! Explains a backtest's trades and bars, and lists the lives of its orders.
//!
//! The script is built a second time, instrumented. That program logs every order, and on the bars that it is told to
//! watch, the values of the conditions around them. Each of its runs must make the plain run's trades.
//!
//! `replay` turns the logged values into conditions, `wording` the logged events into sentences, and `narrator` puts
//! them together as the types of `story`.

mod conditions;
mod narrator;
mod replay;
mod story;
mod subject;
mod wording;

use std::sync::Arc;

use pineforge_backtest::{Backtest, CheckedScript, Evaluator, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::task::Task;
use pineforge_data::market::LoadedMarket;
use pineforge_runtime::broker::{AccountDetail, OrderLog, ResultParts, Results, Trade};
use pineforge_runtime::engine::{Job, JobOutput};

use narrator::Narrator;
pub use story::*;
pub use subject::Subject;
pub use wording::{describe_terms, number, past_tense};

/// Runs `spec`, and explains the trades or the bar that `subject` names.
pub fn explain(spec: &RunSpec, data: LoadedMarket, subject: &Subject, task: &Task) -> Result<Explanation> {
    require_orders(spec)?;
    let mut evaluator = Evaluator::compile(&spec.script, data, Some(1), task)?;
    let (plain, data) = (evaluator.run_one(trades_job(spec), task)?, evaluator.data.clone());
    drop(evaluator);
    let (mut trades, mut bar) = (Vec::new(), None);
    let start = || InstrumentedRun::compile(spec, &data, &plain, task);
    match subject {
        Subject::Trades(ranges) => {
            let chosen = subject::choose_trades(ranges, &plain.results.trades)?;
            let mut run = start()?;
            // The first log tells on which bars the trades' orders were placed.
            let watched = Narrator::new(run.log(Vec::new())?, &run).bars_of(&chosen);
            trades = Narrator::new(run.log(watched)?, &run).trades(&chosen)?;
        }
        Subject::Time(time) => {
            let index = subject::find_bar(*time, &data, plain.bars.clone())?;
            let mut run = start()?;
            bar = Some(Narrator::new(run.log(vec![index.saturating_sub(1), index])?, &run).bar(index)?);
        }
    }
    let (script, timezone) = (spec.script.source.name.clone(), data.market.chart.instrument.timezone.clone());
    Ok(Explanation { script, timezone, trades, bar })
}

/// Runs the script of `run` again, and calls `visit` with everything that happened to its orders. `run` must have
/// its list of trades.
pub fn with_order_rows<T>(
    run: &Backtest,
    task: &Task,
    visit: impl FnOnce(&mut dyn Iterator<Item = OrderRow>) -> Result<T>,
) -> Result<T> {
    let mut instrumented = InstrumentedRun::compile(&run.spec, &run.data, &run.outcome, task)?;
    visit(&mut Narrator::new(instrumented.log(Vec::new())?, &instrumented).rows())
}

/// Refuses a run whose orders cannot be followed.
pub fn require_orders(spec: &RunSpec) -> Result<()> {
    if spec.portfolio.is_some() {
        return Err(invalid("orders", "the orders of a portfolio cannot be listed")
            .hint("`pineforge run` with `--orders` lists those of one script on one symbol"));
    }
    let message = || format!("{} is not a strategy, so it has no orders", spec.script.source.name);
    if spec.is_strategy() { Ok(()) } else { Err(invalid("script", message())) }
}

fn trades_job(spec: &RunSpec) -> Job {
    Job {
        parts: ResultParts::TRADES,
        account: AccountDetail::Nothing,
        shares_series: false,
        ..spec.job.clone()
    }
}

/// The instrumented program of a script, with the plain run that it must agree with.
struct InstrumentedRun<'a> {
    spec: &'a RunSpec,
    plain: &'a JobOutput,
    task: &'a Task,
    evaluator: Evaluator,
}

impl<'a> InstrumentedRun<'a> {
    fn compile(
        spec: &'a RunSpec,
        data: &Arc<LoadedMarket>,
        plain: &'a JobOutput,
        task: &'a Task,
    ) -> Result<Self> {
        let script = Arc::new(CheckedScript::instrumented(&spec.script)?);
        let evaluator = Evaluator::new(script.clone(), script.compile(task)?, data.clone(), Some(1));
        Ok(Self { spec, plain, task, evaluator })
    }

    fn log(&mut self, watched_bars: Vec<usize>) -> Result<OrderLog> {
        let job = Job { order_log: Some(watched_bars), ..trades_job(self.spec) };
        let results = self.evaluator.run_one(job, self.task)?.results;
        check_same_trades(&self.plain.results, &results)?;
        Ok(*results.order_log.ok_or_else(|| inconsistency("the instrumented script kept no log"))?)
    }
}

fn check_same_trades(plain: &Results, instrumented: &Results) -> Result<()> {
    // Numbers are compared by their bits, since a profit may be NaN.
    let facts = |trade: &Trade| {
        let numbers = [trade.qty, trade.entry_price, trade.exit_price, trade.pnl].map(f64::to_bits);
        let texts =
            [&trade.entry_id, &trade.exit_id, &trade.entry_signal, &trade.exit_signal].map(Arc::clone);
        (trade.side, trade.entry_bar_index, trade.exit_bar_index, numbers, texts)
    };
    let differs =
        |&index: &usize| plain.trades.get(index).map(facts) != instrumented.trades.get(index).map(facts);
    if let Some(index) = (0..plain.trades.len().max(instrumented.trades.len())).find(differs) {
        return Err(inconsistency(&format!(
            "the instrumented script differs from the plain one at trade {}",
            index + 1
        )));
    }
    if plain.notes.refused_orders != instrumented.notes.refused_orders {
        return Err(inconsistency(
            "the instrumented script differs from the plain one in its refused orders",
        ));
    }
    Ok(())
}

fn inconsistency(what: &str) -> Error {
    Error::new(ErrorKind::Run, "explanation_inconsistent", format!("{what}, so the run cannot be explained"))
        .hint("this is a bug in pineforge: please report it with the script")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_with_other_trades_is_not_explained() {
        let fields = serde_json::json!({
            "n": 1, "side": "long", "qty": 2, "entry_time": 0, "exit_time": 1, "entry_price": 10, "exit_price": 11,
            "pnl": 2, "pnl_pct": 10, "commission": 0, "entry_commission": 0, "entry_value": 20, "max_runup": 2,
            "max_drawdown": 0, "cumulative_pnl": 2, "entry_bar_index": 0, "exit_bar_index": 1, "open_at_end": false,
            "entry_incarnation": 1, "entry_id": "A", "exit_id": "X", "entry_signal": "A", "exit_signal": "X",
        });
        let trade: Trade = serde_json::from_value(fields).unwrap();
        let check = |trades| {
            let plain = Results { trades: vec![trade.clone()], ..Results::default() };
            check_same_trades(&plain, &Results { trades, ..Results::default() })
                .map_err(|error| error.message)
        };
        assert_eq!(check(vec![trade.clone()]), Ok(()));
        assert!(
            check(vec![Trade { exit_price: 11.01, ..trade.clone() }]).unwrap_err().contains("at trade 1")
        );
        assert!(check(vec![trade.clone(); 2]).unwrap_err().contains("at trade 2"));
    }
}
