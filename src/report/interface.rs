//! Describes a script's inputs, settings and requests, as text or as JSON.

use pineforge_backtest::json::settings_json;
use pineforge_backtest::{ScriptSetup, inputs};
use pineforge_base::format::{plain, table};
use pineforge_runtime::broker::Settings;
use pineforge_transpiler::interface::{Input, Interface, RequestArgument, ScriptKind};
use serde_json::{Value, json};

pub fn to_json(interface: &Interface, setup: &ScriptSetup) -> Value {
    let input = |(slot, input): (usize, &Input)| {
        json!({
            "key": inputs::unique_key(&interface.inputs, slot),
            "title": input.title,
            "variable": input.variable,
            "group": input.group,
            "tooltip": input.tooltip,
            "type": inputs::type_name(&input.kind),
            "default": inputs::to_json(input, &setup.inputs[slot]),
            "min": input.min,
            "max": input.max,
            "step": input.step,
            "options": inputs::options(input).iter().map(|option| inputs::to_json(input, option)).collect::<Value>(),
            "line": input.line,
        })
    };
    let source_json = |source: &RequestArgument| match source {
        RequestArgument::Chart => json!({"from": "chart"}),
        RequestArgument::Fixed(text) => json!({"from": "script", "value": text}),
        RequestArgument::Input(slot) => {
            let value = inputs::to_json(&interface.inputs[*slot], &setup.inputs[*slot]);
            json!({"from": "input", "key": inputs::unique_key(&interface.inputs, *slot), "value": value})
        }
        RequestArgument::Computed => json!({"from": "computed"}),
    };
    let requests = interface.requests.iter().map(|request| {
        let (symbol, timeframe) = (source_json(&request.symbol), source_json(&request.timeframe));
        json!({"function": request.function, "symbol": symbol, "timeframe": timeframe, "line": request.line})
    });
    json!({
        "title": interface.title,
        "kind": interface.kind,
        "version": interface.version,
        "inputs": interface.inputs.iter().enumerate().map(input).collect::<Value>(),
        "settings": (interface.kind == ScriptKind::Strategy).then(|| settings_json(&setup.settings)),
        "requests": requests.collect::<Value>(),
    })
}

pub fn render(interface: &Interface, setup: &ScriptSetup) -> String {
    let kind = match interface.kind {
        ScriptKind::Strategy => "strategy",
        ScriptKind::Indicator => "indicator",
        ScriptKind::Library => "library",
    };
    let mut sections = vec![format!("{} (Pine v{} {kind})", plain(&interface.title), interface.version)];
    let mut add = |header: &[&str], rows: Vec<Vec<String>>| {
        if !rows.is_empty() {
            let header = header.iter().map(|&title| title.to_owned()).collect();
            sections.push(table([header].into_iter().chain(rows), usize::MAX));
        }
    };
    add(&["--input", "Type", "Default", "Allowed"], input_rows(interface, setup));
    if interface.kind == ScriptKind::Strategy {
        add(&["--set", "Value", "From"], setting_rows(interface, setup));
    }
    add(&["Request", "Symbol", "Timeframe", "Line"], request_rows(interface, setup));
    if interface.requests.iter().any(|request| request.symbol != RequestArgument::Chart) {
        sections.push("Give the bars of any symbol but the chart's with --feed SYMBOL=FILE.".into());
    }
    sections.join("\n\n")
}

fn input_rows(interface: &Interface, setup: &ScriptSetup) -> Vec<Vec<String>> {
    let row = |(slot, input): (usize, &Input)| {
        let options: Vec<_> =
            inputs::options(input).iter().map(|option| inputs::to_text(input, option)).collect();
        let allowed = match (input.min, input.max) {
            (Some(min), Some(max)) => format!("{min} to {max}"),
            (Some(min), None) => format!("{min} or more"),
            (None, Some(max)) => format!("{max} or less"),
            (None, None) => options.join(", "),
        };
        let (key, kind) =
            (inputs::unique_key(&interface.inputs, slot), inputs::type_name(&input.kind).into());
        vec![key, kind, inputs::to_text(input, &setup.inputs[slot]), allowed]
    };
    interface.inputs.iter().enumerate().map(row).collect()
}

fn setting_rows(interface: &Interface, setup: &ScriptSetup) -> Vec<Vec<String>> {
    let values = settings_json(&setup.settings);
    let row = |name: &str| {
        let value = match &values[name] {
            Value::String(text) => text.clone(),
            other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
        };
        let is_declared = interface.settings.iter().any(|(declared, _)| declared == name);
        vec![name.into(), value, if is_declared { "the script" } else { "Pine's default" }.into()]
    };
    Settings::NAMES.map(row).to_vec()
}

fn request_rows(interface: &Interface, setup: &ScriptSetup) -> Vec<Vec<String>> {
    let cell = |source: &RequestArgument| match source {
        RequestArgument::Chart => "the chart's".into(),
        RequestArgument::Fixed(text) => text.clone(),
        RequestArgument::Input(slot) => {
            let value = inputs::to_text(&interface.inputs[*slot], &setup.inputs[*slot]);
            let value = if value.is_empty() { "the chart's" } else { &value };
            format!("{value} (input `{}`)", inputs::unique_key(&interface.inputs, *slot))
        }
        RequestArgument::Computed => "worked out during the run".into(),
    };
    let rows = interface.requests.iter().map(|request| {
        vec![
            request.function.clone(),
            cell(&request.symbol),
            cell(&request.timeframe),
            request.line.to_string(),
        ]
    });
    rows.collect()
}
