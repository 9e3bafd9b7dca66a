//! The JSON report. `docs/report.md` describes its fields, which never change their meaning.

use std::io::{self, BufWriter, Write};

use pineforge_base::findings::Findings;
use pineforge_base::format::utc;
use pineforge_runtime::broker::{
    AccountDay, EquityCurve, EquityPoint, FillAlert, Metrics, RunSummary, Trade,
};
use pineforge_runtime::market::Bar;
use pineforge_runtime::output::Recorded;
use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};

use crate::Backtest;
use crate::json::{account_json, portfolio_json, settings_json};

const BUFFER_BYTES: usize = 1 << 16;

type CurveOnBars<'a> = (Option<&'a EquityCurve>, &'a [Bar]);

/// A run's report. The long lists are borrowed, since as a `Value` they would take many times the memory.
#[derive(Serialize)]
pub struct JsonReport<'a> {
    /// Every field but the long lists. A front end may add its own.
    #[serde(flatten)]
    pub head: Value,
    #[serde(serialize_with = "serialize_trades", rename = "trades")]
    run: &'a Backtest,
    #[serde(rename = "equity_curve", serialize_with = "serialize_equity_curve")]
    equity: CurveOnBars<'a>,
    account_curve: &'a [AccountDay],
}

/// A report with the plots, drawings, alerts and logs.
#[derive(Serialize)]
pub struct ReportWithOutputs<'a> {
    #[serde(flatten)]
    report: JsonReport<'a>,
    /// In a portfolio, each leg has its own.
    #[serde(flatten)]
    outputs: Option<ReportOutputs<'a>>,
}

#[derive(Serialize)]
struct ReportHead<'a> {
    engine: &'static str,
    headline: Option<String>,
    #[serde(flatten)]
    findings: &'a Findings,
    account: Value,
    script: Value,
    input: Value,
    currency: &'a str,
    instrument: Value,
    instrument_origins: Value,
    settings: Value,
    applied_inputs: Map<String, Value>,
    applied_overrides: Map<String, Value>,
    applied_runtime: Value,
    elapsed_seconds: f64,
    summary: &'a RunSummary,
    diagnostics: Value,
    metrics: Option<&'a Metrics>,
}

#[derive(Serialize)]
struct ReportOutputs<'a> {
    #[serde(flatten)]
    recorded: &'a Recorded,
    order_alerts: &'a [FillAlert],
}

impl<'a> JsonReport<'a> {
    pub fn new(run: &'a Backtest) -> Self {
        let (interface, results) = (run.spec.script.interface(), &run.outcome.results);
        let as_sent =
            |pairs: &[(String, String)]| pairs.iter().map(|(key, text)| (key.clone(), json!(text))).collect();
        let last_sample = run.outcome.samples_ns.last().copied().unwrap_or_default();
        let mut head = json!(ReportHead {
            engine: "pineforge",
            headline: run.headline(),
            findings: &run.findings,
            account: account_json(run),
            script: json!({"title": interface.title, "kind": interface.kind, "version": interface.version}),
            input: input(run),
            currency: run.currency(),
            instrument: json!(run.data.description.instrument),
            instrument_origins: json!(run.data.description.origins),
            applied_inputs: as_sent(&run.spec.overrides.inputs),
            applied_overrides: as_sent(&run.spec.overrides.settings),
            elapsed_seconds: (last_sample as f64 / 1e5).round() / 1e4,
            summary: &results.score.summary,
            diagnostics: diagnostics(run),
            metrics: results.metrics.as_ref(),
            settings: settings_json(&run.spec.job.settings),
            applied_runtime: applied_runtime(run),
        });
        if run.outcome.portfolio.is_some() {
            head["portfolio"] = portfolio_json(run);
        }
        let account_curve = run.account().map_or(&[][..], |account| &account.days);
        Self { head, run, equity: (results.equity_curve.as_ref(), run.bars()), account_curve }
    }

    /// Writes the report on one line. It is not generic, so that it is compiled here, with optimisation.
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        let Self { head, run, equity, account_curve } = self;
        out.write_all(serde_json::to_string(head)?.strip_suffix('}').unwrap_or_default().as_bytes())?;
        out.write_all(br#","trades":"#)?;
        serialize_trades(run, &mut serde_json::Serializer::new(&mut out))?;
        out.write_all(br#","equity_curve":"#)?;
        write_equity_curve(&mut out, points(equity))?;
        out.write_all(br#","account_curve":"#)?;
        serde_json::to_writer(&mut out, account_curve)?;
        out.write_all(b"}")?;
        out.flush()
    }

    /// Writes the report with indentation.
    pub fn write_pretty(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        serde_json::to_writer_pretty(&mut out, self)?;
        out.flush()
    }

    pub fn with_outputs(mut self) -> ReportWithOutputs<'a> {
        let run = self.run;
        if !run.spec.shares_capital() {
            return ReportWithOutputs { report: self, outputs: Some(ReportOutputs::of(run)) };
        }
        for (listed, leg) in
            self.head["portfolio"]["legs"].as_array_mut().into_iter().flatten().zip(&run.legs)
        {
            listed["outputs"] = json!(ReportOutputs::of(&leg.run));
        }
        ReportWithOutputs { report: self, outputs: None }
    }
}

impl ReportWithOutputs<'_> {
    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, out);
        serde_json::to_writer(&mut out, self)?;
        out.flush()
    }
}

impl<'a> ReportOutputs<'a> {
    fn of(run: &'a Backtest) -> Self {
        Self { recorded: &run.outcome.outputs, order_alerts: &run.outcome.results.alerts }
    }
}

/// A portfolio's trades have their leg's name as `symbol`.
fn serialize_trades<S: Serializer>(run: &&Backtest, serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct LegTrade<'a> {
        symbol: &'a str,
        #[serde(flatten)]
        trade: &'a Trade,
    }
    let trades = &run.outcome.results.trades;
    if run.legs.is_empty() {
        return trades.serialize(serializer);
    }
    serializer.collect_seq(
        trades.iter().zip(run.trade_legs()).map(|(trade, leg)| LegTrade { symbol: &leg.name, trade }),
    )
}

fn points<'a>(&(curve, bars): &CurveOnBars<'a>) -> impl Iterator<Item = EquityPoint> + use<'a> {
    curve.into_iter().flat_map(move |curve| curve.points(bars))
}

fn serialize_equity_curve<S: Serializer>(curve: &CurveOnBars, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(points(curve))
}

/// Writes the curve as serde would, but in half the time, since its keys need no escaping. It is most of a report.
fn write_equity_curve(out: &mut impl Write, curve: impl Iterator<Item = EquityPoint>) -> io::Result<()> {
    out.write_all(b"[")?;
    for (index, EquityPoint { time_ms, equity, open_profit }) in curve.enumerate() {
        if index > 0 {
            out.write_all(b",")?;
        }
        out.write_all(br#"{"time_ms":"#)?;
        serde_json::to_writer(&mut *out, &time_ms)?;
        out.write_all(br#","equity":"#)?;
        serde_json::to_writer(&mut *out, &equity)?;
        out.write_all(br#","open_profit":"#)?;
        serde_json::to_writer(&mut *out, &open_profit)?;
        out.write_all(b"}")?;
    }
    out.write_all(b"]")
}

fn input(run: &Backtest) -> Value {
    let description = &run.data.description;
    json!({
        "ohlcv": description.source,
        "bars": description.input_bars,
        "first_ts": description.first_time,
        "last_ts": description.last_time,
        "first_time": utc(description.first_time),
        "last_time": utc(description.last_time),
        "timeframe": description.input_timeframe.to_string(),
        "market": description.market,
        "feeds": description.feeds,
        "fx": description.fx,
    })
}

fn applied_runtime(run: &Backtest) -> Value {
    let (market, options) = (&run.data.market, &run.spec.job.options);
    let (input, chart) = (run.data.description.input_timeframe, market.chart.timeframe);
    let sampling = options.sampling.unwrap_or_default();
    json!({
        "input_tf": "",
        "script_tf": if input == chart { String::new() } else { chart.to_string() },
        "input_tf_seconds": input.seconds(),
        "script_tf_seconds": chart.seconds(),
        "script_tf_ratio": chart.seconds() / input.seconds().max(1),
        "needs_aggregation": input != chart,
        "bar_magnifier": run.outcome.results.notes.bar_magnifier_enabled,
        "magnifier_samples": sampling.samples,
        "magnifier_dist": sampling.distribution,
        "magnifier_volume_weighted": false,
        "trade_start_ms": options.trade_from,
        "chart_tz": "",
        "heikin_ashi": market.heikin_ashi,
        "timenow": run.outcome.now,
        "currency": {"account": run.currency(), "symbol": run.instrument().currency, "has_rates": market.fx.is_some()},
        "syminfo": run.data.description.instrument,
    })
}

fn diagnostics(run: &Backtest) -> Value {
    let notes = &run.outcome.results.notes;
    json!({
        "input_bars_processed": run.outcome.results.score.summary.bars_processed,
        "script_bars_processed": run.bars().len(),
        "magnifier_sub_bars_total": notes.magnifier_sub_bars_total,
        "magnifier_sample_ticks_total": notes.magnifier_sample_ticks_total,
        "bar_magnifier_enabled": notes.bar_magnifier_enabled,
        "refused_orders": notes.refused_orders,
        "ambiguous_exits": notes.ambiguous_exits,
        "timing": {"repeats": run.outcome.samples_ns.len(), "samples_ns": run.outcome.samples_ns},
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn writes_the_same_text_as_serde() {
        let mut random = fastrand::Rng::with_seed(1);
        for points in 0..40 {
            let point = |_| {
                let numbers = [0.0, f64::NAN, random.f64() * 1e4, f64::from_bits(random.u64(..))];
                let [equity, open_profit] = [(); 2].map(|()| numbers[random.usize(..4)]);
                EquityPoint { time_ms: random.i64(..), equity, open_profit }
            };
            let equity_curve = &(0..points).map(point).collect::<Vec<_>>();
            let mut written = Vec::new();
            write_equity_curve(&mut written, equity_curve.iter().copied()).unwrap();
            assert_eq!(String::from_utf8(written).unwrap(), serde_json::to_string(equity_curve).unwrap());
        }
    }
}
