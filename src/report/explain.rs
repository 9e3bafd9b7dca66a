//! Shows the explanation of trades or of a bar as text.

use pineforge_base::format::{Clock, Money, count, date_time, plain};
use pineforge_explain::{
    BarFacts, BarStory, CallStory, Explanation, FillStory, OrderFacts, OrderRow, TradeStory, ValuePart,
    describe_terms, number, past_tense,
};
use pineforge_runtime::broker::Side;

/// The width of the labels in front of each fact.
const LABEL_WIDTH: usize = 10;
/// A longer path, which comes from finer bars, is shown by its ends.
const MAX_PATH_POINTS: usize = 12;

pub fn render(explanation: &Explanation) -> String {
    let mut page =
        TextPage { script: &explanation.script, clock: Clock::new(&explanation.timezone), lines: Vec::new() };
    explanation.trades.iter().for_each(|trade| page.trade(trade));
    explanation.bar.iter().for_each(|bar| page.bar(bar));
    page.lines.join("\n").trim().into()
}

struct TextPage<'a> {
    script: &'a str,
    clock: Clock,
    lines: Vec<String>,
}

impl TextPage<'_> {
    fn heading(&mut self, text: &str) {
        let bold = anstyle::Style::new().bold();
        self.lines.push(format!("\n{bold}{}{bold:#}", plain(text)));
    }

    /// Adds lines under one label.
    fn fact(&mut self, mut label: &str, lines: impl IntoIterator<Item = String>) {
        for line in lines {
            self.lines.push(format!("  {:LABEL_WIDTH$} {}", std::mem::take(&mut label), plain(&line)));
        }
    }

    fn trade(&mut self, TradeStory { trade, entry, exit }: &TradeStory) {
        let side = if trade.side == Side::Long { "long" } else { "short" };
        let [qty, from, to] = [trade.qty, trade.entry_price, trade.exit_price].map(number);
        let end = if trade.open_at_end { format!("still open at {to}") } else { format!("closed at {to}") };
        let profit = Money::new(entry.bar.equity).of(trade.pnl);
        self.heading(&format!("Trade {}: {side} {qty} at {from}, {end}, with a profit of {profit}", trade.n));
        self.fill("Entry", entry);
        exit.iter().for_each(|exit| self.fill("Exit", exit));
    }

    fn fill(&mut self, title: &str, story: &FillStory) {
        let FillStory { fill, size, call, history, history_left_out, bar } = story;
        let [qty, price] = [fill.order.qty, fill.price].map(|value| value.map(number).unwrap_or_default());
        let verb = if fill.order.side == Some("buy") { "bought" } else { "sold" };
        self.heading(&format!(
            "{title}: {verb} {qty} at {price} on the bar of {}",
            self.clock.zoned(fill.time)
        ));
        match call {
            Some(call) => {
                self.fact(
                    "Order",
                    [format!("{}: {}", self.line(&call.place.file, call.place.line), call.place.source)],
                );
                self.fact("Called", [format!("{} the bar of {}", moment(call), self.clock.local(call.time))]);
                self.details(call, false);
            }
            None => self.fact("Order", [format!("the broker's own: a {}", fill.order.kind)]),
        }
        self.fact("Size", [size.clone()]);
        if history.len() > 1 || call.is_none() {
            let mut lines: Vec<_> = history.iter().map(|event| self.dated_event(event)).collect();
            if *history_left_out > 0 {
                lines.insert(1, format!("... {}", count(*history_left_out as u64, "more event")));
            }
            self.fact("History", lines);
        }
        self.fact("Filled", fill.reason.split("; ").map(String::from));
        self.path(bar);
        self.waiting("Others", bar, fill.order.order);
    }

    fn bar(&mut self, BarStory { facts, events, calls, is_cut_short, previous_time }: &BarStory) {
        self.heading(&format!("Bar {}, {}", facts.bar_index, self.clock.zoned(facts.time)));
        let position = match facts.position_size {
            0.0 => "none".into(),
            size => format!("{} {}", if size > 0.0 { "long" } else { "short" }, number(size.abs())),
        };
        self.fact(
            "Position",
            [format!("{position}, with equity of {}", Money::new(facts.equity).of(facts.equity))],
        );
        self.path(facts);
        self.waiting("Waiting", facts, None);
        self.fact("Waiting", facts.waiting.is_empty().then(|| "no orders".into()));
        let describe = |event: &OrderRow| format!("{} {}", self.name(&event.order), describe_event(event));
        self.fact("Broker", events.iter().map(describe).collect::<Vec<_>>());
        for (index, call) in calls.iter().enumerate() {
            self.call(call, calls[..index].last());
        }
        if *is_cut_short {
            self.lines.push("\nThe script did too much on this bar for its later calls to be listed.".into());
        }
        if let Some(time) = previous_time.filter(|_| facts.waiting.is_empty()) {
            let time = date_time(time).replace(' ', "T");
            self.lines
                .push(format!("\nAn order for this bar's open would come from the bar before: --at {time}Z"));
        }
    }

    fn call(&mut self, call: &CallStory, previous: Option<&CallStory>) {
        self.heading(&format!("{}: {}", self.line(&call.place.file, call.place.line), call.place.source));
        self.fact("Run", call.inside_bar_at.map(|_| format!("{} the bar", moment(call))));
        self.fact("Not called", call.causes.iter().cloned());
        let is_repeat = previous.is_some_and(|previous| previous.conditions == call.conditions);
        self.details(call, is_repeat);
        let describe = |event: &OrderRow| {
            if event.time == call.time {
                describe_event(event)
            } else {
                format!("then {}", self.dated_event(event))
            }
        };
        self.fact("Result", call.events.iter().map(describe).collect::<Vec<_>>());
    }

    /// With `is_repeat`, the call above has the same conditions.
    fn details(&mut self, call: &CallStory, is_repeat: bool) {
        let callers = call
            .callers
            .iter()
            .map(|caller| format!("{}: {}", self.line(&caller.file, caller.line), caller.source));
        self.fact("Through", callers.collect::<Vec<_>>());
        let mut rows = Vec::new();
        for condition in &call.conditions {
            let needs = if condition.needs { "" } else { ", which must be false" };
            add_rows(&condition.part, Some(self.line(&condition.file, condition.line) + needs), 0, &mut rows);
        }
        if is_repeat && !rows.is_empty() {
            self.fact("Conditions", ["as above".into()]);
        } else {
            self.fact("Conditions", align(rows));
        }
        let mut rows = Vec::new();
        call.arguments.iter().for_each(|argument| add_rows(argument, None, 0, &mut rows));
        self.fact("Arguments", align(rows));
    }

    fn path(&mut self, bar: &BarFacts) {
        let mut points: Vec<_> = bar.path.iter().copied().map(number).collect();
        if points.len() > MAX_PATH_POINTS {
            let middle = MAX_PATH_POINTS / 2..points.len() - MAX_PATH_POINTS / 2;
            points.splice(middle.clone(), [format!("({})", count(middle.len() as u64, "more point"))]);
        }
        self.fact("Path", [points.join(" -> ")]);
    }

    fn waiting(&mut self, label: &str, bar: &BarFacts, except: Option<u64>) {
        let mut lines = Vec::new();
        for waiting in bar.waiting.iter().filter(|waiting| waiting.order.order != except) {
            lines.push(format!("{}: {}", self.name(&waiting.order), describe_terms(&waiting.order)));
            lines.push(format!("  {}", waiting.outcome));
        }
        lines.extend((bar.waiting_left_out > 0).then(|| format!("and {} more", bar.waiting_left_out)));
        self.fact(label, lines);
    }

    fn dated_event(&self, event: &OrderRow) -> String {
        format!("{} {}", self.clock.local(event.time), describe_event(event))
    }

    /// As in `exit "Bracket" (line 20)`.
    fn name(&self, order: &OrderFacts) -> String {
        let id = if order.id.is_empty() { String::new() } else { format!(" \"{}\"", order.id) };
        let line =
            order.file.as_ref().zip(order.line).map(|(file, line)| format!(" ({})", self.line(file, line)));
        format!("{}{id}{}", order.kind, line.unwrap_or_default())
    }

    fn line(&self, file: &str, line: u32) -> String {
        if file == self.script { format!("line {line}") } else { format!("line {line} of {file}") }
    }
}

fn moment(call: &CallStory) -> String {
    call.inside_bar_at.map_or("at the close of".into(), |price| format!("at {}, inside", number(price)))
}

fn describe_event(event: &OrderRow) -> String {
    let terms = match (event.price, event.order.side.zip(event.order.qty)) {
        (Some(price), Some((side, qty))) => format!("{side} {} at {}", number(qty), number(price)),
        _ => describe_terms(&event.order),
    };
    let terms = if terms.is_empty() { terms } else { format!(" ({terms})") };
    format!("{}{terms}: {}", past_tense(event.event), event.reason)
}

/// Adds the value and the indented text of `part`, and of each of its own parts.
fn add_rows(part: &ValuePart, place: Option<String>, depth: usize, rows: &mut Vec<(String, String)>) {
    let skipped = (!part.evaluated).then(|| "not evaluated".into());
    let notes: Vec<_> = place.into_iter().chain(skipped).chain(part.note.clone()).collect();
    let notes = if notes.is_empty() { String::new() } else { format!("   [{}]", notes.join("; ")) };
    rows.push((part.value_text(), format!("{}{}{notes}", "  ".repeat(depth), part.text)));
    part.parts.iter().for_each(|part| add_rows(part, None, depth + 1, rows));
}

fn align(rows: Vec<(String, String)>) -> impl Iterator<Item = String> {
    const MAX_VALUE_WIDTH: usize = 20;
    let width = rows.iter().map(|(value, _)| value.chars().count()).max().unwrap_or(0).min(MAX_VALUE_WIDTH);
    rows.into_iter().map(move |(value, text)| format!("{value:width$}  {text}"))
}
