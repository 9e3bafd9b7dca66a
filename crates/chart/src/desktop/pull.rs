//! Saves the open chart as the files that `pineforge parity` takes.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use pineforge_backtest::{CheckedScript, inputs};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::files::write_atomically;
use pineforge_base::format::escape_formula;
use pineforge_data::bars::{quoted, write_csv};
use pineforge_data::instrument::sidecar::{BarFileInfo, Sidecar};
use pineforge_data::instrument::{InstrumentSpec, sidecar};
use pineforge_runtime::broker::Side;
use pineforge_runtime::market::Feed;
use pineforge_transpiler::SourceFile;
use pineforge_transpiler::interface::{InputKind, Interface};
use serde::Serialize;
use serde_json::json;

use super::page::AppPage;
use super::{Desktop, bars, studies};
use crate::reply;
use crate::source::{ChartBars, ChartState, StudyInfo, TesterResults};

pub struct PullRequest<'a> {
    pub folder: &'a Path,
    pub max_bars: usize,
    /// Whether files of an earlier pull may be replaced.
    pub replace: bool,
}

#[derive(Default, Serialize)]
pub struct PullSummary {
    pub symbol: String,
    pub timeframe: String,
    /// The tab that was read.
    pub desktop_chart: Option<serde_json::Value>,
    pub bars: usize,
    pub strategy: Option<String>,
    pub trades: usize,
    pub files: Vec<PathBuf>,
    /// The arguments of the `pineforge` command that compares the files. Empty if the chart has no strategy.
    pub parity: Vec<String>,
    pub warnings: Vec<String>,
}

struct PulledStrategy {
    name: String,
    text: String,
    /// `KEY=VALUE` for each input that is not at its default.
    inputs: Vec<String>,
    results: TesterResults,
}

pub fn pull(desktop: &mut Desktop, call: &Call, request: &PullRequest) -> Result<PullSummary> {
    let [script_path, bars_path, trades_path] =
        ["script.pine", "bars.csv", "trades.csv"].map(|name| request.folder.join(name));
    let paths = [&script_path, &bars_path, &trades_path, &sidecar::path_for(&bars_path)];
    if let Some(existing) = paths.into_iter().find(|path| !request.replace && path.symlink_metadata().is_ok())
    {
        return Err(Error::input("file_unwritable", format!("{} is already there", existing.display()))
            .hint("choose another folder, or pass --force to replace it"));
    }

    // Everything is read before anything is written, so that a failure leaves no mixed set of files.
    let (mut page, mut warnings) = (desktop.connect(call)?, Vec::new());
    let state = studies::state(&mut page)?;
    let chart_bars = bars::read(&mut page, request.max_bars)?;
    let mut strategy = read_strategy(&mut page, &state, &mut warnings)?;
    let after = studies::state(&mut page)?;
    if (&after.symbol, &after.timeframe) != (&state.symbol, &state.timeframe)
        || chart_bars.symbol != state.symbol
    {
        return Err(
            Error::input("STALE_CHART_STATE", "the chart changed while it was being read").hint("pull again")
        );
    }
    if let Some(strategy) = &mut strategy {
        drop_forming_bar_fills(&mut strategy.results, &chart_bars, &mut warnings);
    }
    let feed = chart_bars.without_forming_bar().feed;
    if feed.bars.is_empty() {
        return Err(Error::input("too_few_bars", format!("{} has no closed bar yet", state.symbol)));
    }

    let files = vec![bars_path.clone(), write_bars(&bars_path, &feed)?];
    let ChartState { symbol, timeframe, .. } = state;
    let mut pulled =
        PullSummary { symbol, timeframe, bars: feed.bars.len(), files, warnings, ..PullSummary::default() };
    pulled.desktop_chart = desktop.release_tab();
    if let Some(PulledStrategy { name, text, inputs, mut results }) = strategy {
        write_atomically(&script_path, |out| out.write_all(text.as_bytes()))?;
        write_atomically(&trades_path, |out| write_trades(&results, &feed.instrument.currency, out))?;
        pulled.parity.push("parity".into());
        pulled.parity.extend([&script_path, &bars_path, &trades_path].map(|path| path.display().to_string()));
        pulled.parity.extend(inputs.into_iter().flat_map(|input| ["--input".into(), input]));
        pulled.files.extend([script_path, trades_path]);
        pulled.warnings.append(&mut results.warnings);
        (pulled.strategy, pulled.trades) = (Some(name), results.trades.len());
    } else if script_path.exists() || trades_path.exists() {
        pulled
            .warnings
            .push("script.pine and trades.csv are from an earlier pull, and may not fit these bars".into());
    }
    Ok(pulled)
}

/// Reads the chart's strategy whose script is in the editor, since only the editor has a script's text.
fn read_strategy(
    page: &mut AppPage,
    state: &ChartState,
    warnings: &mut Vec<String>,
) -> Result<Option<PulledStrategy>> {
    let strategies: Vec<&StudyInfo> = state.studies.iter().filter(|study| study.is_strategy).collect();
    if strategies.is_empty() {
        warnings.push("the chart has no strategy, so no script or trades were saved".into());
        return Ok(None);
    }
    let text: String = page.evaluate("editorText", json!([]))?;
    let script =
        CheckedScript::check(SourceFile { name: "the editor's script".into(), text: text.clone() }, None);
    let interface = script.as_ref().map(CheckedScript::interface);
    let is_edited =
        |study: &&StudyInfo| interface.map_or(true, |interface| interface.title.trim() == study.name.trim());
    let [study] = strategies.iter().copied().filter(is_edited).collect::<Vec<_>>()[..] else {
        let edited =
            interface.map_or("a script with errors".into(), |interface| quoted(interface.title.as_bytes()));
        let names: Vec<_> = strategies.iter().map(|study| quoted(study.name.as_bytes())).collect();
        let message = format!("the Pine editor holds {edited}, and the chart has {}", names.join(" and "));
        return Err(Error::input("desktop_other_script", message).hint(
            "open the strategy's source in the editor, and keep one strategy of that name on the chart",
        ));
    };
    let inputs =
        interface.map(|interface| changed_inputs(interface, study, warnings)).unwrap_or_else(|error| {
            warnings.push(format!(
                "{} here, so its title and inputs were not compared with the chart's",
                error.message
            ));
            Vec::new()
        });
    warnings.push("changes in the strategy's Properties tab are not pulled; pass any with --set".into());
    Ok(Some(PulledStrategy {
        name: study.name.clone(),
        text,
        inputs,
        results: studies::results(page, &study.id)?,
    }))
}

/// Returns `KEY=VALUE` for each changed input. The app calls a script's inputs `in_0`, `in_1` and so on.
fn changed_inputs(interface: &Interface, study: &StudyInfo, warnings: &mut Vec<String>) -> Vec<String> {
    let mut changed = Vec::new();
    for (slot, input) in
        interface.inputs.iter().enumerate().filter(|(_, input)| input.kind != InputKind::Color)
    {
        let key = inputs::unique_key(&interface.inputs, slot);
        let chart_value = study.inputs.get(&format!("in_{slot}"));
        let text = chart_value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        match text.and_then(|text| inputs::parse(input, &key, &text).ok()) {
            Some(value) if value == inputs::value_of(&input.default) => {}
            Some(value) => changed.push(format!("{key}={}", inputs::to_text(input, &value))),
            None => warnings.push(format!(
                "the input `{key}` could not be read; if it was changed, pass it with --input"
            )),
        }
    }
    changed
}

/// Removes the fills after the last closed bar, since no later bar is saved. Warns of trades before the first bar.
fn drop_forming_bar_fills(results: &mut TesterResults, chart_bars: &ChartBars, warnings: &mut Vec<String>) {
    let bars = &chart_bars.feed.bars;
    if chart_bars.is_forming {
        let end = bars[bars.len() - 1].time;
        results.trades.retain(|trade| trade.entry.time < end);
        results.trades.iter_mut().for_each(|trade| _ = trade.exit.take_if(|exit| exit.time >= end));
    }
    let early = results.trades.iter().filter(|trade| trade.entry.time < bars[0].time).count();
    if early > 0 {
        warnings.push(format!(
            "{early} of the trades enter before the first bar that was saved, so they cannot be matched"
        ));
    }
}

/// Writes the bars and their instrument sidecar, and returns the sidecar's path.
fn write_bars(path: &Path, feed: &Feed) -> Result<PathBuf> {
    write_atomically(path, |out| write_csv(&feed.bars, &[], out))?;
    let csv = BarFileInfo::describe(path, &feed.bars).map_err(|error| {
        Error::input("file_unreadable", format!("cannot read {}: {error}", path.display()))
    })?;
    let mut spec = InstrumentSpec { mincontract: None, qty_step: None, ..(&feed.instrument).into() };
    spec.currency.take_if(|currency| currency.is_empty());
    let source = sidecar::SidecarSource {
        kind: "tradingview_desktop".into(),
        symbol: feed.instrument.tickerid.clone(),
        fetched_at: Timestamp::now().to_string(),
        ..Default::default()
    };
    let csv = BarFileInfo { interval: Some(feed.timeframe.to_string()), ..csv };
    Sidecar { resolved: true, reason: None, spec, source, csv, funding: None }.write(path)
}

/// Writes the trades in the layout of the Strategy Tester's export, with times in UTC. An open trade's exit is
/// blank.
fn write_trades(results: &TesterResults, price_currency: &str, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = csv::Writer::from_writer(out);
    let (price, profit) = (format!("Price {price_currency}"), format!("Net P&L {}", results.currency));
    writer.write_record([
        "Trade #",
        "Type",
        "Date and time",
        "Signal",
        price.trim(),
        "Size (qty)",
        profit.trim(),
    ])?;
    for (number, trade) in (1_u64..).zip(&results.trades) {
        let side = if trade.side == Side::Long { "long" } else { "short" };
        let profit = trade
            .profit
            .filter(|_| trade.exit.is_some())
            .map(|profit| profit.to_string())
            .unwrap_or_default();
        for (kind, fill) in [("Exit", trade.exit.as_ref()), ("Entry", Some(&trade.entry))] {
            let cells = fill.map(|fill| {
                [reply::time(fill.time), escape_formula(&fill.signal).into(), fill.price.to_string()]
            });
            let [time, signal, price] = cells.unwrap_or_default();
            let kind = format!("{kind} {side}");
            writer.write_record([
                number.to_string(),
                kind,
                time,
                signal,
                price,
                trade.qty.to_string(),
                profit.clone(),
            ])?;
        }
    }
    writer.flush()
}
