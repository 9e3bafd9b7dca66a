//! Starts a live run, or goes on with the one in a journal.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{panic, thread};

use pineforge_backtest::build::CompiledProgram;
use pineforge_backtest::portfolio::PortfolioRequest;
use pineforge_backtest::{Backtest, BacktestDetail, Evaluator, RunSpec, findings};
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::findings::{Code, Weight};
use pineforge_base::task::Task;
use pineforge_data::market::{self, BarSource, LoadedMarket, MarketRequest};
use pineforge_follow::{FollowRequest, LegSource};
use pineforge_runtime::broker::Departures;
use pineforge_runtime::market::{Calendar, Feed, Update};
use pineforge_runtime::output::{Frequency, Level};
use pineforge_transpiler::interface::Lookahead;

use crate::journal::{
    Closures, DeliveryState, Journal, JournalReader, JournalSummary, Record, RunRecord, to_json,
};
use crate::leg::LiveLeg;
use crate::replay::LiveProgram;
use crate::source::RunTail;
use crate::start_notices::{legs_behind, legs_without_source, refusals_ahead, unknown_holidays};
use crate::{Notice, SendingOptions, Status, now_millis};

/// An exchange's symbol warms up on this many bars unless `--from` is given, as on TradingView's free plan.
const DEFAULT_HISTORY_BARS: i64 = 5000;

pub struct LiveRequest {
    /// It must come from `RunSpec::for_live`.
    pub spec: RunSpec,
    /// In a portfolio, each leg has its own `market` and `follow` in place of these.
    pub bars: FollowRequest,
    /// The legs of `spec`, if that is a portfolio's.
    pub portfolio: Option<PortfolioRequest>,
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
    pub legs: Vec<LiveLeg>,
    /// What each leg's sources hold now.
    pub sources: Vec<LegSource>,
    pub tail: RunTail,
    pub notices: Vec<Notice>,
    pub resumed: Option<ResumedRun>,
}

#[derive(Default)]
pub struct ResumedRun {
    pub summary: JournalSummary,
    /// The JSON of each event to send again, by its number, with the keys of the receivers that have it.
    pub requested: BTreeMap<u64, (Vec<u8>, Vec<u64>)>,
}

/// Each leg's market, or the error of a source that holds no bars.
type LoadedLegs = Vec<Result<LoadedMarket>>;

impl LiveRequest {
    pub(crate) fn leg_market(&self, index: usize) -> &MarketRequest {
        self.portfolio.as_ref().map_or(&self.bars.market, |portfolio| &portfolio.legs[index].market)
    }

    /// Unless a leg names another file, it follows its own.
    fn follow_request(&self, index: usize) -> FollowRequest {
        let Some(leg) = self.portfolio.as_ref().map(|portfolio| &portfolio.legs[index]) else {
            return self.bars.clone();
        };
        let own = Some(&leg.market.bars).filter(|bars| matches!(bars, BarSource::File(_)) && !self.bars.once);
        let follow = leg.follow.clone().map(BarSource::File).or(own.cloned());
        FollowRequest { market: leg.market.clone(), follow, ..self.bars }
    }

    pub(crate) fn start(&mut self, journal: &Journal, task: &Task) -> Result<StartedRun> {
        if let Some(PortfolioRequest { legs, benchmark, .. }) = &mut self.portfolio {
            // The timeline is no feed, so the first leg follows the benchmark for it.
            legs[0].market.benchmark = benchmark.take();
            legs.iter().flat_map(|leg| &leg.follow).try_for_each(|path| task.reads(path))?;
            legs.iter_mut().try_for_each(|leg| choose_history(&mut leg.market))?;
        } else {
            choose_history(&mut self.bars.market)?;
        }
        let (market, portfolio, spec, loading_task) =
            (self.bars.market.clone(), self.portfolio.clone(), self.spec.clone(), task.clone());
        let load = move || match portfolio {
            Some(portfolio) => portfolio.load_legs(&spec, &loading_task),
            None => Ok(vec![Ok(market::load(&market, &loading_task)?)]),
        };
        let loading = thread::Builder::new().spawn(load).map_err(Error::out_of_resources)?;
        let loaded = || loading.join().unwrap_or_else(|panic| panic::resume_unwind(panic));
        match self.journal.as_deref().map(JournalReader::open).transpose()?.flatten() {
            Some((reader, histories)) => self.resume(reader, histories, loaded, journal, task),
            None => self.start_anew(loaded()?.into_iter().collect::<Result<_>>()?, journal, task),
        }
    }

    fn start_anew(
        &mut self,
        loaded: Vec<LoadedMarket>,
        journal: &Journal,
        task: &Task,
    ) -> Result<StartedRun> {
        if let Some(id) = self.sending.resend.first() {
            return Err(invalid("resend", format!("no journal holds the event {id}")));
        }
        let now = now_millis();
        let histories = loaded.iter().map(|loaded| whole_bars(pineforge_follow::history(loaded, now)?));
        let histories: Vec<_> = histories.collect::<Result<_>>()?;
        let (program, trading_spec) = (self.spec.script.compile(task)?, self.spec.clone());
        if self.starts_flat {
            let last_bars = histories.iter().filter_map(|history| history.market.chart.bars.last());
            self.spec.job.options.trade_from = last_bars.map(|bar| bar.time + 1).max();
        }
        let (spec, run) = (&self.spec, RunRecord::new(self, &histories));
        let (history, legs) = (run.join(histories.clone()), run.live_legs(spec, &histories)?);
        check_on_history(&trading_spec, &program, &history, task)?;
        let mut program = LiveProgram::start(spec, &program, history.market, run.live_options(spec))?;
        program.finish_warm_up(task)?;
        self.sending.check_against(&legs, &program.warm_up)?;
        if journal.is_kept() {
            journal.truncate(0)?;
            run.write(&histories, &mut |records| journal.append(records))?;
            journal.sync()?;
        }
        let mut notices = Vec::new();
        for (leg, history) in legs.iter().zip(&histories) {
            // A partly covered bar is held until it is whole, so it is no cause for a warning.
            let warnings = findings::of_bars(history)
                .filter(|finding| finding.weight != Weight::Note && finding.code != Code::PartialBar);
            notices.extend(warnings.map(|finding| Notice::warning(leg.about(&finding.message))));
        }
        notices.extend(
            legs.iter()
                .zip(&program.states)
                .find_map(|(leg, state)| unknown_holidays(&leg.chart.instrument, state.bar.time)),
        );
        notices.extend(refusals_ahead(program.warm_up.refused_at_fill).filter(|_| !self.streams()));
        notices.extend(legs_behind(&Status::new(spec, &legs, &program.states)));
        let sources = legs.iter().zip(loaded).enumerate().map(|(index, (leg, loaded))| LegSource {
            name: leg.symbol().into(),
            bars: Some((self.follow_request(index), loaded)),
        });
        let (sources, tail) = (sources.collect(), RunTail::new(&histories, self.portfolio.is_some())?);
        Ok(StartedRun { program, id: run.id, legs, sources, tail, notices, resumed: None })
    }

    /// Whether bars are seen while they form.
    pub(crate) fn streams(&self) -> bool {
        self.portfolio.is_none() && self.bars.streams()
    }

    fn resume(
        &mut self,
        mut reader: JournalReader,
        mut histories: Vec<LoadedMarket>,
        loaded: impl FnOnce() -> Result<LoadedLegs>,
        journal: &Journal,
        task: &Task,
    ) -> Result<StartedRun> {
        self.spec.job.options.trade_from = reader.run.flat_start().or(self.spec.job.options.trade_from);
        let (mut stored, positions) = (reader.run.spec()?, reader.run.match_legs(self));
        if let Some(what) = reader.run.script_difference(&stored, self)? {
            return Err(other_run(reader.path(), &what));
        }
        let mut closures = Vec::new();
        for ((leg, history), position) in (0..).zip(&mut histories).zip(&positions) {
            if let Some(given) = position.map(|at| Closures::of(&self.leg_market(at).syminfo)) {
                given.apply(&mut history.market);
                closures.push((leg, to_json(&given)));
            }
        }
        let mut legs = reader.run.live_legs(&stored, &histories)?;
        for (leg, &position) in legs.iter_mut().zip(&positions) {
            // A script's comments may have changed, and with them its template.
            leg.script = position.map_or(&leg.script, |at| self.spec.leg_script(at)).clone();
        }
        // A leg that is no longer given keeps its place and its weight.
        if positions.contains(&None) {
            stored.job.limits = self.spec.job.limits;
            self.spec = stored;
        }
        let (spec, mut tail) = (&self.spec, RunTail::new(&histories, self.portfolio.is_some())?);
        let (history, options) = (reader.run.join(histories).market, reader.run.live_options(spec));
        let mut program = LiveProgram::start(spec, &spec.script.compile(task)?, history, options)?;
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
        let sources = self.resumed_sources(&reader, &legs, &positions, loaded()?)?;
        self.sending.check_against(&legs, &program.warm_up)?;
        journal.truncate(reader.end())?;
        closures.retain(|(leg, json)| resumed.summary.closures.get(leg) != Some(json));
        closures
            .iter()
            .try_for_each(|(leg, json)| journal.append(&[Record::Closures { leg: *leg, json }]))?;
        // A daily job would otherwise repeat this for ever, where it changes no trade.
        let requesting =
            legs.iter().zip(&program.states).filter(|(leg, _)| !leg.script.interface().requests.is_empty());
        let holidays =
            requesting.filter_map(|(leg, state)| unknown_holidays(&leg.chart.instrument, state.bar.time));
        let notices = holidays.take(1).chain(legs_without_source(&sources)).collect();
        Ok(StartedRun { program, id: reader.run.id, legs, sources, tail, notices, resumed: Some(resumed) })
    }

    /// Gives each of the journal's `legs` the `loaded` market at its position, which must be laid out as it was.
    fn resumed_sources(
        &self,
        reader: &JournalReader,
        legs: &[LiveLeg],
        positions: &[Option<usize>],
        loaded: LoadedLegs,
    ) -> Result<Vec<LegSource>> {
        let (mut loaded, mut sources) = (Vec::from_iter(loaded.into_iter().map(Result::ok)), Vec::new());
        for ((leg, stored), position) in legs.iter().zip(reader.run.markets()).zip(positions) {
            let bars = position.and_then(|at| Some((self.follow_request(at), loaded[at].take()?)));
            if let Some(what) = bars.as_ref().and_then(|(_, loaded)| stored.difference(loaded)) {
                return Err(other_run(reader.path(), &leg.about(&what)));
            }
            sources.push(LegSource { name: leg.symbol().into(), bars });
        }
        Ok(sources)
    }
}

/// Chooses where the history of an exchange's symbol starts, unless the user has.
fn choose_history(market: &mut MarketRequest) -> Result<()> {
    if let (BarSource::Exchange(listing), None) = (&market.bars, market.from) {
        let missing = || {
            invalid("bars", format!("{listing} needs a timeframe"))
                .hint("pass, for example, `--timeframe 1h`")
        };
        let length = market.timeframe.or(market.input_timeframe).ok_or_else(missing)?.millis();
        market.from = Some((now_millis() / length).saturating_sub(DEFAULT_HISTORY_BARS).max(0) * length);
    }
    Ok(())
}

/// Refuses a market that the job cannot run on, and a script whose trades or alerts rest on look-ahead.
fn check_on_history(
    spec: &RunSpec,
    program: &CompiledProgram,
    history: &LoadedMarket,
    task: &Task,
) -> Result<()> {
    let mut evaluator =
        Evaluator::new(spec.script.clone(), program.clone(), Arc::new(history.clone()), Some(1));
    evaluator.check_job(&spec.job)?;
    if spec.scripts().iter().all(|script| script.lookahead() == Lookahead::None) {
        return Ok(());
    }
    let run = evaluator.backtest(
        spec,
        BacktestDetail { outputs: Level::LastValues, ..BacktestDetail::FIGURES },
        task,
    )?;
    let changes_trades =
        run.without_future.as_ref().is_some_and(|summary| *summary != run.outcome.results.score.summary);
    let cause_in = |Backtest { spec: RunSpec { script, .. }, outcome, .. }: &Backtest| {
        let sites_ahead = outcome.account.as_ref()?.departures.sites_ahead.clone();
        let cause = findings::lookahead_cause(script, &Departures { sites_ahead, ..Departures::default() });
        cause.filter(|_| changes_trades || script.lookahead() == Lookahead::Certain)
    };
    let found = match &run.legs[..] {
        [] => cause_in(&run).map(|cause| ("the script", cause)),
        legs => legs.iter().find_map(|leg| Some((&*leg.run.spec.script.source.name, cause_in(&leg.run)?))),
    };
    let Some((script, cause)) = found else { return Ok(()) };
    let message = format!("{script} looks ahead, so no live run could do what its backtest shows: {cause}");
    Err(Error::new(ErrorKind::Pine, "looks_ahead", message)
        .hint("request the previous period, as in `close[1]`, or use `barmerge.lookahead_off`"))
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

fn other_run(path: &Path, what: &str) -> Error {
    Error::input("journal_mismatch", format!("{} is the journal of a run with {what}", path.display()))
        .hint("give the command that started it, or another --journal")
}
