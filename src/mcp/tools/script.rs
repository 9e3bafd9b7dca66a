//! Tools that read a script without running it.

use pineforge_backtest::{CheckedScript, ScriptSetup};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_mcp::{Hints, Tool, ToolReply};
use pineforge_transpiler::diagnostic::{Diagnostic, DiagnosticSeverity};
use pineforge_transpiler::interface::RequestArgument;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::compat::image::ImageArg;
use crate::mcp::arguments::ScriptArgs;
use crate::report::interface;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("pine_check", "Check a Pine script", Hints::LOOKUP, check)
            .with_description("Lists a script's errors and warnings, with their lines."),
        Tool::new("pine_analyze", "Find a Pine script's pitfalls", Hints::LOOKUP, analyze)
            .with_description("As pine_check, and lists the `feeds` that a backtest needs."),
        Tool::new("pine_inspect", "List a Pine script's inputs", Hints::LOOKUP, inspect)
            .with_description("Lists a script's inputs, strategy() settings and requests."),
        Tool::new("transpile_pine", "Transpile Pine to Rust", Hints::LOOKUP, transpile),
    ]
}

/// Loads and checks a script. Rejected Pine is the inner error, since these tools report it as their result.
/// Any other failure is the outer error, and fails the call.
fn try_check(call: &Call, args: &ScriptArgs) -> Result<Result<(CheckedScript, ScriptSetup), Error>> {
    match args
        .load(call)
        .and_then(|script| ScriptSetup::declared(script.interface()).map(|setup| (script, setup)))
    {
        Err(error) if error.kind != ErrorKind::Pine => Err(error),
        checked => Ok(checked),
    }
}

fn diagnostics_json(checked: &Result<(CheckedScript, ScriptSetup)>) -> Value {
    let (diagnostics, error): (&[Diagnostic], _) = match checked {
        Ok((script, _)) => (script.warnings(), None),
        Err(error) => (&error.diagnostics, Some(&error.message)),
    };
    let errors =
        diagnostics.iter().filter(|diagnostic| diagnostic.severity == DiagnosticSeverity::Error).count();
    json!({
        "ok": error.is_none(),
        "error": error,
        "error_count": errors.max(error.is_some().into()),
        "warning_count": diagnostics.len() - errors,
        "diagnostics": diagnostics,
    })
}

fn check(call: &Call, args: ScriptArgs) -> Result<ToolReply> {
    ToolReply::json(&diagnostics_json(&try_check(call, &args)?))
}

fn analyze(call: &Call, args: ScriptArgs) -> Result<ToolReply> {
    let checked = try_check(call, &args)?;
    let mut reply = diagnostics_json(&checked);
    if let Ok((script, setup)) = &checked {
        let described = interface::to_json(script.interface(), setup);
        let requests = script.interface().requests.iter().enumerate();
        let other_symbols = requests.filter(|(_, request)| request.symbol != RequestArgument::Chart);
        reply["feeds_needed"] = other_symbols.map(|(at, _)| described["requests"][at].clone()).collect();
    }
    ToolReply::json(&reply)
}

fn inspect(call: &Call, args: ScriptArgs) -> Result<ToolReply> {
    let script = args.load(call)?;
    ToolReply::json(&interface::to_json(script.interface(), &ScriptSetup::declared(script.interface())?))
}

/// Returns a script as Rust.
#[derive(Deserialize, JsonSchema)]
struct TranspileArgs {
    #[serde(flatten)]
    script: ScriptArgs,
    #[serde(flatten)]
    _image: ImageArg,
}

fn transpile(call: &Call, args: TranspileArgs) -> Result<ToolReply> {
    Ok(ToolReply::text(args.script.load(call)?.formatted_rust()?))
}
