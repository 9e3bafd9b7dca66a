//! A report's fingerprint: a record of everything that decided the run's results, with its digest.

use base64::prelude::{BASE64_STANDARD, Engine};
use pineforge_backtest::json_report::JsonReport;
use pineforge_backtest::{Backtest, inputs};
use pineforge_base::digest::sha256;
use pineforge_data::market::digest::{describe_feed, describe_series, hash_bars, hash_market, hash_series};
use pineforge_runtime::broker::HoldingCosts;
use pineforge_runtime::engine::Limits;
use serde_json::{Map, Value, json};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The JSON report of `run`, with its fingerprint.
pub fn fingerprinted_report(run: &Backtest) -> JsonReport<'_> {
    let mut report = JsonReport::new(run);
    report.head["fingerprint"] = fingerprint(run, &report.head["applied_runtime"], &report.head["settings"]);
    report
}

/// The provenance is encoded as canonical JSON (RFC 8785), so that equal runs give equal digests.
fn fingerprint(run: &Backtest, runtime: &Value, settings: &Value) -> Value {
    let mut provenance = provenance(run, runtime, settings);
    let (market, job) = (&run.data.market, &run.spec.job);
    if run.spec.shares_capital() || !market.funding.is_empty() || job.options.costs != HoldingCosts::default()
    {
        provenance["account"] =
            json!({"market": hash_market(market), "options": run.spec.digest(Limits::default())});
    }
    serde_jcs::to_vec(&provenance).map_or(Value::Null, |bytes| {
        let digest = format!("sha256:{}", sha256(&bytes));
        json!({"token": BASE64_STANDARD.encode(&bytes), "digest": digest, "provenance": provenance})
    })
}

fn provenance(run: &Backtest, runtime: &Value, settings: &Value) -> Value {
    let (market, declared) = (&run.data.market, &run.spec.script.interface().inputs);
    // If the given bars were aggregated to the chart's timeframe, the originals are the first feed.
    let (given, others) = match market.feeds.split_first() {
        Some(split) if run.data.description.input_timeframe != market.chart.timeframe => split,
        _ => (&market.chart, &market.feeds[..]),
    };
    let rust = run.spec.script.formatted_rust().ok().map(|rust| sha256(rust.as_bytes()));
    let number = |part: &str| part.parse::<u64>().ok();

    let values = run.spec.job.inputs.iter().zip(declared).enumerate();
    let all_inputs = values.map(|(slot, (value, input))| {
        let (default, value) =
            (inputs::to_json(input, &inputs::value_of(&input.default)), inputs::to_json(input, value));
        (
            inputs::unique_key(declared, slot),
            json!({"type": inputs::type_name(&input.kind), "default": default, "value": value}),
        )
    });
    let slots = run.spec.overrides.inputs.iter().filter_map(|(key, _)| inputs::find_slot(declared, key).ok());
    let applied_inputs = slots.map(|slot| {
        (inputs::unique_key(declared, slot), inputs::to_json(&declared[slot], &run.spec.job.inputs[slot]))
    });
    let applied_overrides =
        run.spec.overrides.settings.iter().map(|(name, _)| (name.clone(), settings[name].clone()));

    json!({
        "engine": {
            "version_string": VERSION,
            "major": number(env!("CARGO_PKG_VERSION_MAJOR")),
            "minor": number(env!("CARGO_PKG_VERSION_MINOR")),
            "patch": number(env!("CARGO_PKG_VERSION_PATCH")),
            "commit_sha": option_env!("PINEFORGE_COMMIT").unwrap_or_default(),
        },
        "feed": {
            "canonicalization": "pf-ohlcv-barc-le-v1",
            "source_values_sha256": hash_bars(&given.bars),
            "other_feeds": others.iter().map(|feed| describe_feed(feed)).collect::<Value>(),
            "series": market.series.iter().chain(&market.columns).map(describe_series).collect::<Value>(),
            "fx": market.fx.as_ref().map(hash_series),
        },
        "codegen": {
            "version": VERSION,
            "generated_cpp_sha256": rust,
            "generated_source_sha256": rust,
            "transpiled_from_pine": true,
        },
        "strategy": settings,
        "inputs": all_inputs.collect::<Map<_, _>>(),
        "applied": {
            "inputs": applied_inputs.collect::<Map<_, _>>(),
            "overrides": applied_overrides.collect::<Map<_, _>>(),
        },
        "runtime": runtime,
    })
}
