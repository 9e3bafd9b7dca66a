//! Tells the story of a trade or a bar from an order log.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};

use pineforge_backtest::CheckedScript;
use pineforge_base::error::Result;
use pineforge_runtime::broker::{
    EventReason, LoggedEvent, LoggedOrder, OrderAction, OrderLog, ScriptCall, Side, Sizing, Trade,
    WatchedBar, WatchedRun,
};
use pineforge_runtime::market::Bar;
use pineforge_transpiler::diagnostic::SourcePlace;

use super::conditions::ValueReader;
use super::replay::{OrderVisit, ProbeTable, Replay};
use super::wording::Wording;
use super::{
    BarFacts, BarStory, CallStory, Condition, FillStory, InstrumentedRun, OrderFacts, OrderRow, SourceLine,
    TradeStory, ValuePart, WaitingOrder, inconsistency, number, past_tense,
};

const MAX_HISTORY: usize = 6;
const MAX_WAITING: usize = 100;
const NO_PASS: &str = "the loop around it made no pass, or left before reaching it";

pub struct Narrator<'a> {
    log: OrderLog,
    script: &'a CheckedScript,
    bars: &'a [Bar],
    wording: Wording<'a>,
    /// The indices of each order's events, by its number.
    lives: HashMap<u64, Vec<usize>>,
    places: RefCell<HashMap<u32, Option<SourcePlace>>>,
}

impl<'a> Narrator<'a> {
    pub fn new(log: OrderLog, run: &'a InstrumentedRun) -> Self {
        let mut lives = HashMap::<_, Vec<_>>::new();
        for (index, event) in log.events.iter().enumerate() {
            if let Some(number) = event.order.number.filter(|_| event.action != OrderAction::Ignored) {
                lives.entry(number).or_default().push(index);
            }
        }
        let bars = &run.evaluator.data.market.chart.bars[run.plain.bars.clone()];
        let wording = Wording { settings: &run.spec.job.settings };
        Self { log, script: &run.evaluator.script, bars, wording, lives, places: RefCell::default() }
    }

    pub fn rows(&self) -> impl Iterator<Item = OrderRow> {
        self.log.events.iter().map(|event| self.row(event))
    }

    /// The bars that must be watched to explain `trades`. A cross needs the bar before its own.
    pub fn bars_of(&self, trades: &[&Trade]) -> Vec<usize> {
        let mut bars = Vec::new();
        for fill in self.fills_of(trades).into_iter().flatten().flatten().map(|fill| &self.log.events[fill]) {
            let placed = self.origin(&fill.order).map(|origin| origin.bar_index);
            bars.extend(
                placed.into_iter().flat_map(|bar| [bar.saturating_sub(1), bar]).chain([fill.bar_index]),
            );
        }
        bars
    }

    pub fn trades(&self, trades: &[&Trade]) -> Result<Vec<TradeStory>> {
        let table = ProbeTable::new(self.script.probes()?);
        let story = |fill: Option<usize>| {
            fill.and_then(|fill| self.fill(fill, &table))
                .ok_or_else(|| inconsistency("the log lacks a trade's fill"))
        };
        let trade = |(&trade, [entry, exit]): (&&Trade, [Option<usize>; 2])| {
            let exit = (!trade.open_at_end).then(|| story(exit)).transpose()?;
            Ok(TradeStory { trade: trade.clone(), entry: story(entry)?, exit })
        };
        trades.iter().zip(self.fills_of(trades)).map(trade).collect()
    }

    pub fn bar(&self, index: usize) -> Result<BarStory> {
        let table = ProbeTable::new(self.script.probes()?);
        let watched = self.watched(index).ok_or_else(|| inconsistency("the log lacks the bar"))?;
        let events = self.events_on(index).iter().filter(|event| event.call.is_none());
        Ok(BarStory {
            facts: self.facts(watched),
            events: events.map(|event| self.row(event)).collect(),
            calls: watched.runs.iter().flat_map(|run| self.calls(index, run, None, &table)).collect(),
            is_cut_short: watched.runs.iter().any(|run| run.is_cut_short),
            previous_time: index.checked_sub(1).map(|previous| self.bars[previous].time),
        })
    }

    /// The events in which each trade was opened and closed.
    fn fills_of(&self, trades: &[&Trade]) -> Vec<[Option<usize>; 2]> {
        let (mut openings, mut closings) = (HashMap::new(), Vec::new());
        for (index, event) in self.log.events.iter().enumerate() {
            if let EventReason::Fill(fill) = &event.reason {
                openings.extend(fill.opened_lot.map(|lot| (u64::from(lot), index)));
                closings.extend(fill.closed_trades.clone().map(|_| index));
            }
        }
        let fills =
            |trade: &&Trade| [openings.get(&trade.entry_incarnation), closings.get(trade.n as usize - 1)];
        trades.iter().map(|trade| fills(trade).map(Option::<&usize>::copied)).collect()
    }

    fn fill(&self, index: usize, table: &ProbeTable) -> Option<FillStory> {
        let event = &self.log.events[index];
        let (origin, life) = (self.origin(&event.order), self.life(&event.order));
        let earlier = &life[..life.partition_point(|&earlier| earlier < index)];
        let history_left_out = earlier.len().saturating_sub(MAX_HISTORY);
        let history = earlier.iter().take(1).chain(earlier.iter().skip(1 + history_left_out));
        Some(FillStory {
            fill: self.row(event),
            size: self.size(event, origin),
            call: origin.and_then(|origin| self.placing_call(origin, table)),
            history: history.map(|&event| self.row(&self.log.events[event])).collect(),
            history_left_out,
            bar: self.facts(self.watched(event.bar_index)?),
        })
    }

    fn size(&self, fill: &LoggedEvent, origin: Option<&LoggedEvent>) -> String {
        let Some(sizing) = fill.sizing.as_deref().or(origin.and_then(|origin| origin.sizing.as_deref()))
        else {
            return if origin.is_some() { "what the exit covered" } else { "the whole position" }.into();
        };
        let expected = match *sizing {
            Sizing::Entry(entry) => Some(entry.rounded + entry.reversed),
            Sizing::Portion { qty: Some(qty), .. } => Some(qty),
            Sizing::Portion { whole, percent, .. } => Some(whole * percent.unwrap_or(100.0) / 100.0),
            Sizing::Margin { .. } => None,
        };
        let words = self.wording.size(sizing);
        match expected.zip(fill.order.terms.qty).map(|(expected, qty)| [expected, qty].map(number)) {
            Some([expected, qty]) if expected != qty => {
                let limits = match sizing {
                    Sizing::Entry(_) => "risk rules, margin, OCA groups and the position",
                    _ => "the lot step, other orders and what was still open",
                };
                format!("{words}; {limits} left {qty}")
            }
            _ => words,
        }
    }

    fn placing_call(&self, origin: &LoggedEvent, table: &ProbeTable) -> Option<CallStory> {
        let (call, bar) = (origin.call?, origin.bar_index);
        let mut runs = self.watched(bar)?.runs.iter();
        runs.find_map(|run| self.calls(bar, run, Some(call.number), table).pop()).or_else(|| {
            // The run was cut short before the call, so only its line is known.
            let place = self.place(call)?;
            Some(CallStory { reached: true, ..self.bare_call(bar, None, &place, place.source_line.trim()) })
        })
    }

    /// The order calls of one run of the script, or `only` the one with that number.
    fn calls(&self, bar: usize, run: &WatchedRun, only: Option<u64>, table: &ProbeTable) -> Vec<CallStory> {
        let (replay, probes) = (Replay::new(table, &run.steps), &table.probes[..]);
        let previous = bar.checked_sub(1).and_then(|bar| self.watched(bar)?.runs.last());
        let previous = previous.map(|run| Replay::new(table, &run.steps));
        let reader = ValueReader { probes, replay: &replay, previous: previous.as_ref() };
        let visits = replay.visits.iter().filter(|visit| only.is_none() || visit.call == only);
        let mut calls: Vec<_> = visits.map(|visit| self.call(bar, run, visit, &reader)).collect();
        if only.is_none() && !run.is_cut_short {
            // A function has a copy for each set of argument types, so calls are told apart by their place.
            let key =
                |probe: usize| (&probes[probe].place.file, probes[probe].place.line, &probes[probe].text);
            let mut listed: HashSet<_> = replay.visits.iter().map(|visit| key(visit.probe)).collect();
            for probe in table.orders().filter(|&probe| listed.insert(key(probe))) {
                let call = self.bare_call(bar, run.inside_bar_at, &probes[probe].place, &probes[probe].text);
                calls.push(CallStory { causes: vec![NO_PASS.into()], ..call });
            }
        }
        calls
    }

    fn call(&self, bar: usize, run: &WatchedRun, visit: &OrderVisit, reader: &ValueReader) -> CallStory {
        let (probes, mut expanded) = (reader.probes, HashSet::new());
        let conditions = visit.conditions.iter().map(|&(condition, needs)| {
            let SourcePlace { file, line, .. } = &probes[reader.replay.values[condition].probe].place;
            Condition { file: file.clone(), line: *line, needs, part: reader.tree(condition, &mut expanded) }
        });
        let conditions = conditions.collect();
        let arguments = visit.arguments.iter().map(|&(name, value)| {
            let part = reader.tree(value, &mut expanded);
            ValuePart { text: format!("{name} = {}", part.text), ..part }
        });
        let failed = visit.conditions.last().filter(|_| visit.call.is_none());
        CallStory {
            callers: visit
                .callers
                .iter()
                .map(|&call| SourceLine::new(&probes[call].place, &probes[call].text))
                .collect(),
            reached: visit.call.is_some(),
            conditions,
            causes: failed.map(|&(condition, _)| reader.causes(condition)).unwrap_or_default(),
            arguments: arguments.collect(),
            events: visit.call.map(|call| self.effects(bar, call)).unwrap_or_default(),
            ..self.bare_call(bar, run.inside_bar_at, &probes[visit.probe].place, &probes[visit.probe].text)
        }
    }

    fn bare_call(
        &self,
        bar: usize,
        inside_bar_at: Option<f64>,
        place: &SourcePlace,
        source: &str,
    ) -> CallStory {
        let (callers, conditions, causes, arguments, events) = Default::default();
        let (place, time) = (SourceLine::new(place, source), self.bars[bar].time);
        CallStory {
            place,
            callers,
            time,
            inside_bar_at,
            reached: false,
            conditions,
            causes,
            arguments,
            events,
        }
    }

    /// The events of a call, each followed by the end of its order if that is still waiting.
    fn effects(&self, bar: usize, call: u64) -> Vec<OrderRow> {
        let first = self.log.events.partition_point(|event| event.bar_index < bar);
        let mut rows = Vec::new();
        for (event, index) in self.events_on(bar).iter().zip(first..) {
            if event.call.is_some_and(|made| made.number == call) {
                let life = self.life(&event.order);
                let later = life[life.partition_point(|&other| other <= index)..].iter();
                let end = later.map(|&later| &self.log.events[later]).find(|later| is_end(later));
                rows.extend([event].into_iter().chain(end).map(|event| self.row(event)));
            }
        }
        rows
    }

    fn facts(&self, bar: &WatchedBar) -> BarFacts {
        let waiting = bar.waiting.iter().take(MAX_WAITING).map(|order| {
            let life = self.life(order);
            let later =
                &life[life.partition_point(|&event| self.log.events[event].bar_index < bar.bar_index)..];
            let events = later.iter().map(|&event| &self.log.events[event]);
            let events = events.take_while(|event| event.bar_index == bar.bar_index);
            // The script's calls come after the path, so only the broker's changes bear on what price could reach.
            let moved = events.clone().take_while(|event| event.call.is_none()).last();
            let outcome = match events.clone().find(|event| is_end(event) && event.call.is_none()) {
                Some(end) => format!("{}: {}", past_tense(end.action), self.wording.reason(end).1),
                None => {
                    let terms = moved.map_or(order.terms, |event| event.order.terms);
                    let change = moved.map(|event| self.wording.reason(event).1 + "; ").unwrap_or_default();
                    format!("not filled: {change}{}", self.wording.why_not_filled(terms, &bar.path))
                }
            };
            WaitingOrder { order: self.order(order, None), outcome }
        });
        BarFacts {
            bar_index: bar.bar_index,
            time: self.bars[bar.bar_index].time,
            path: bar.path.clone(),
            position_size: bar.position,
            equity: bar.equity,
            waiting: waiting.collect(),
            waiting_left_out: bar.waiting.len().saturating_sub(MAX_WAITING),
        }
    }

    fn row(&self, event: &LoggedEvent) -> OrderRow {
        let (rule, reason) = self.wording.reason(event);
        let price = if let EventReason::Fill(fill) = &event.reason { Some(fill.price) } else { None };
        let (time, order) = (self.bars[event.bar_index].time, self.order(&event.order, event.call));
        OrderRow { time, bar_index: event.bar_index, event: event.action, order, price, rule, reason }
    }

    /// The line is that of `call`, or else of the call that last placed or changed the order.
    fn order(&self, order: &LoggedOrder, call: Option<ScriptCall>) -> OrderFacts {
        let place = call.or_else(|| self.origin(order)?.call).and_then(|call| self.place(call));
        let ((file, line), terms) = (place.map(|place| (place.file, place.line)).unzip(), order.terms);
        OrderFacts {
            order: order.number,
            file,
            line,
            id: order.id.clone(),
            kind: order.kind.clone(),
            side: terms.side.map(|side| if side == Side::Long { "buy" } else { "sell" }),
            qty: terms.qty,
            limit: terms.limit,
            stop: terms.stop,
            trail_activation: terms.trail_activation,
        }
    }

    fn place(&self, call: ScriptCall) -> Option<SourcePlace> {
        self.places.borrow_mut().entry(call.site.0).or_insert_with(|| self.script.locate(call.site)).clone()
    }

    fn origin(&self, order: &LoggedOrder) -> Option<&LoggedEvent> {
        self.log.events.get(order.origin?)
    }

    fn life(&self, order: &LoggedOrder) -> &[usize] {
        order.number.and_then(|number| self.lives.get(&number)).map_or(&[], Vec::as_slice)
    }

    fn watched(&self, bar: usize) -> Option<&WatchedBar> {
        let bars = &self.log.watched_bars;
        bars.binary_search_by_key(&bar, |watched| watched.bar_index).ok().map(|index| &bars[index])
    }

    fn events_on(&self, bar: usize) -> &[LoggedEvent] {
        let [start, end] =
            [bar, bar + 1].map(|bar| self.log.events.partition_point(|event| event.bar_index < bar));
        &self.log.events[start..end]
    }
}

fn is_end(event: &LoggedEvent) -> bool {
    matches!(event.action, OrderAction::Filled | OrderAction::Cancelled | OrderAction::Refused)
}
