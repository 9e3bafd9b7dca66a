//! Starts a live run, or goes on with the one in a journal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{panic, thread};

use pineforge_backtest::build::CompiledProgram;
use pineforge_backtest::{BacktestDetail, Evaluator, RunSpec, findings};
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::findings::{Code, Weight};
use pineforge_base::format::{count, date_time};
use pineforge_base::task::Task;
use pineforge_data::follow::{self, FollowRequest, MarketTail};
use pineforge_data::market::{self, BarSource, LoadedMarket};
use pineforge_runtime::broker::Departures;
use pineforge_runtime::market::{Calendar, Feed, Instrument, Update};
use pineforge_runtime::output::{Frequency, Level};
use pineforge_transpiler::interface::Lookahead;

use crate::journal::{
    Closures, DeliveryState, Journal, JournalReader, JournalSummary, Record, RunRecord, to_json,
};
use crate::replay::LiveProgram;
use crate::{Notice, SendingOptions, now_millis};

/// An exchange's symbol warms up on this many bars unless `--from` is given, as on TradingView's free plan.
const DEFAULT_HISTORY_BARS: i64 = 5000;

pub struct LiveRequest {
    /// It must come from `RunSpec::for_live`.
    pub spec: RunSpec,
    pub bars: FollowRequest,
    pub journal: Option<PathBuf>,
    pub condition_frequency: Frequency,
    /// Whether the warm-up places no orders.
    pub starts_flat: bool,
    pub sending: SendingOptions,
}

/// A script that is ready for its next update.
pub struct StartedRun {
    pub program: LiveProgram,
    pub id: String,
    /// The instrument and the timeframe, without bars.
    pub chart: Arc<Feed>,
    /// What the sources hold now.
    pub loaded: LoadedMarket,
    pub tail: MarketTail,
    pub notices: Vec<Notice>,
    pub resumed: Option<ResumedRun>,
}

#[derive(Default)]
pub struct ResumedRun {
    pub summary: JournalSummary,
    /// The JSON of each event to send again, by its number, with the keys of the receivers that have it.
    pub requested: BTreeMap<u64, (Vec<u8>, Vec<u64>)>,
}

impl LiveRequest {
    pub(crate) fn start(&mut self, journal: &Journal, task: &Task) -> Result<StartedRun> {
        let market = &mut self.bars.market;
        if let (BarSource::Exchange(listing), None) = (&market.bars, market.from) {
            let missing = || {
                invalid("bars", format!("{listing} needs a timeframe"))
                    .hint("pass, for example, `--timeframe 1h`")
            };
            let length = market.timeframe.or(market.input_timeframe).ok_or_else(missing)?.millis();
            market.from = Some((now_millis() / length).saturating_sub(DEFAULT_HISTORY_BARS).max(0) * length);
        }
        let (market, loading_task) = (market.clone(), task.clone());
        let loading = thread::Builder::new()
            .spawn(move || market::load(&market, &loading_task))
            .map_err(Error::out_of_resources)?;
        let loaded = || loading.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        match self.journal.as_deref().map(JournalReader::open).transpose()?.flatten() {
            Some((reader, history)) => self.resume(reader, history, loaded, journal, task),
            None => self.start_anew(loaded()?, journal, task),
        }
    }

    fn start_anew(&mut self, loaded: LoadedMarket, journal: &Journal, task: &Task) -> Result<StartedRun> {
        if let Some(id) = self.sending.resend.first() {
            return Err(invalid("resend", format!("no journal holds the event {id}")));
        }
        let history = whole_bars(follow::history(&loaded, now_millis())?)?;
        let program = self.spec.script.compile(task)?;
        self.check_on_history(&program, &history, task)?;
        if self.starts_flat {
            self.spec.job.options.trade_from = history.market.chart.bars.last().map(|bar| bar.time + 1);
        }
        let (spec, run) = (&self.spec, RunRecord::new(self, &history));
        let mut program = LiveProgram::start(spec, &program, history.market.clone(), run.live_options(spec))?;
        program.finish_warm_up(task)?;
        self.sending.check_against(&history.market.chart, &spec.script, &program.warm_up)?;
        if journal.is_kept() {
            journal.truncate(0)?;
            run.write(&history.market, &mut |records| journal.append(records))?;
            journal.sync()?;
        }
        // A partly covered bar is held until it is whole, so it is no cause for a warning.
        let warnings = findings::of_bars(&history)
            .filter(|finding| finding.weight != Weight::Note && finding.code != Code::PartialBar);
        let mut notices: Vec<_> = warnings.map(|finding| Notice::warning(finding.message)).collect();
        let chart = without_bars(&history.market.chart);
        notices.extend(unknown_holidays(&chart.instrument, program.state.bar.time));
        notices.extend(refusals_ahead(program.warm_up.refused_at_fill).filter(|_| !self.bars.streams()));
        Ok(StartedRun {
            program,
            id: run.id,
            chart,
            tail: MarketTail::new(&history),
            loaded,
            notices,
            resumed: None,
        })
    }

    /// Refuses a market that the job cannot run on, and a script whose trades or alerts rest on look-ahead.
    fn check_on_history(&self, program: &CompiledProgram, history: &LoadedMarket, task: &Task) -> Result<()> {
        let script = &self.spec.script;
        let mut evaluator =
            Evaluator::new(script.clone(), program.clone(), Arc::new(history.clone()), Some(1));
        evaluator.check_job(&self.spec.job)?;
        if script.lookahead() == Lookahead::None {
            return Ok(());
        }
        let run = evaluator.backtest(
            &self.spec,
            BacktestDetail { outputs: Level::LastValues, ..BacktestDetail::FIGURES },
            task,
        )?;
        let sites_ahead =
            run.outcome.account.map(|account| account.departures.sites_ahead).unwrap_or_default();
        let changes_trades =
            run.without_future.is_some_and(|summary| summary != run.outcome.results.score.summary);
        let cause = findings::lookahead_cause(script, &Departures { sites_ahead, ..Departures::default() });
        match cause.filter(|_| changes_trades || script.lookahead() == Lookahead::Certain) {
            Some(cause) => Err(Error::new(
                ErrorKind::Pine,
                "looks_ahead",
                format!("the script looks ahead, so no live run could do what its backtest shows: {cause}"),
            )
            .hint("request the previous period, as in `close[1]`, or use `barmerge.lookahead_off`")),
            None => Ok(()),
        }
    }

    fn resume(
        &mut self,
        mut reader: JournalReader,
        mut history: LoadedMarket,
        loaded: impl FnOnce() -> Result<LoadedMarket>,
        journal: &Journal,
        task: &Task,
    ) -> Result<StartedRun> {
        self.spec.job.options.trade_from = reader.run.flat_start().or(self.spec.job.options.trade_from);
        let (spec, stated) = (&self.spec, &self.bars.market.syminfo);
        if let Some(what) = reader.run.script_difference(self)? {
            return Err(other_run(reader.path(), what));
        }
        let closures = Closures::of(stated);
        closures.apply(&mut history.market);
        let (mut tail, chart) = (MarketTail::new(&history), without_bars(&history.market.chart));
        let options = reader.run.live_options(spec);
        let mut program = LiveProgram::start(spec, &spec.script.compile(task)?, history.market, options)?;
        let mut resumed = ResumedRun::default();
        let starts: Vec<_> = self.sending.resend.iter().map(|id| format!("{{\"id\":\"{id}\"")).collect();
        program.replay(&mut reader, task, &mut |record| match record {
            Record::Updates(mut packed) => {
                std::iter::from_fn(|| Update::unpack(&mut packed)).for_each(|update| tail.add(&update))
            }
            record => resumed.add(record, &starts),
        })?;
        let is_found =
            |start: &String| resumed.requested.values().any(|(json, _)| json.starts_with(start.as_bytes()));
        if let Some((_, id)) = starts.iter().zip(&self.sending.resend).find(|(start, _)| !is_found(start)) {
            return Err(invalid("resend", format!("{} holds no event {id}", reader.path().display())));
        }
        let loaded = loaded()?;
        if let Some(what) = reader.run.market_difference(&loaded) {
            return Err(other_run(reader.path(), &what));
        }
        self.sending.check_against(&chart, &spec.script, &program.warm_up)?;
        journal.truncate(reader.end())?;
        journal.append(&[Record::Closures(&to_json(&closures))])?;
        // A daily job would otherwise repeat this for ever, where it changes no trade.
        let has_requests = !spec.script.interface().requests.is_empty();
        let notices = unknown_holidays(&chart.instrument, program.state.bar.time)
            .into_iter()
            .filter(|_| has_requests)
            .collect();
        Ok(StartedRun { program, id: reader.run.id, chart, tail, loaded, notices, resumed: Some(resumed) })
    }
}

impl ResumedRun {
    /// `starts` holds the start of the JSON of each event to send again.
    fn add(&mut self, record: Record, starts: &[String]) {
        match record {
            Record::Event { json, .. } if starts.iter().any(|start| json.starts_with(start.as_bytes())) => {
                self.requested.insert(self.summary.events, (json.into(), Vec::new()));
            }
            Record::Delivery { event, receiver, state: DeliveryState::Delivered, .. } => {
                self.requested.entry(event).and_modify(|(_, delivered)| delivered.push(receiver));
            }
            _ => {}
        }
        self.summary.add(record);
    }
}

/// Drops an aggregated last bar that the finer bars do not fill yet. It runs once they do.
fn whole_bars(mut history: LoadedMarket) -> Result<LoadedMarket> {
    let (market, description) = (&mut history.market, &history.description);
    let close = |feed: &Feed| {
        let calendar = Calendar::new(&feed.instrument).map_err(|message| invalid("syminfo", message))?;
        Ok(feed.bars.len().checked_sub(1).map(|last| calendar.bar_close(&feed.bars, last, feed.timeframe)))
    };
    if description.input_timeframe != description.timeframe
        && close(&market.feeds[0])? < close(&market.chart)?
    {
        Arc::make_mut(&mut market.chart).bars.pop();
    }
    if market.chart.bars.is_empty() {
        return Err(invalid("bars", format!("{} holds no whole bar to warm up on", description.source)));
    }
    Ok(history)
}

fn without_bars(chart: &Feed) -> Arc<Feed> {
    Arc::new(Feed { instrument: chart.instrument.clone(), timeframe: chart.timeframe, bars: Vec::new() })
}

fn other_run(path: &Path, what: &str) -> Error {
    Error::input("journal_mismatch", format!("{} is the journal of a run with {what}", path.display()))
        .hint("give the command that started it, or another --journal")
}

/// Holidays are learnt from days without bars, so those to come are known only if the user lists them.
fn unknown_holidays(instrument: &Instrument, last_bar: i64) -> Option<Notice> {
    let today = date_time(last_bar);
    (instrument.session != "24x7" && instrument.holidays.iter().all(|holiday| *holiday < today)).then(|| {
        Notice::warning(
            "no coming holiday or half day of this market is known, so around one, a requested day, week or month \
             closes a bar later than in a backtest, and signals grow old too soon; list them as `holidays` and \
             `half_days` with --syminfo",
        )
    })
}

fn refusals_ahead(refused: u64) -> Option<Notice> {
    (refused > 0).then(|| {
        Notice::warning(format!(
            "in the warm-up, {} lacked margin at the fill; with closed bars, such an order has been signalled by then, \
             so lower `default_qty_value`",
            count(refused, "order")
        ))
    })
}
