//! Tools that read a script without running it.

use pineforge_backtest::{Script, Setup};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_transpiler::diagnostic::{Diagnostic, Severity};
use pineforge_transpiler::interface::Known;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::engine::ImageArg;
use crate::mcp::arguments::ScriptArgs;
use crate::mcp::tool::{Hints, Reply, Tool};
use crate::report::interface;

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("pine_check", "Check a Pine script", Hints::LOOKUP, check)
            .described("Lists a script's errors and warnings, each with a code, a line and a column."),
        Tool::new("pine_analyze", "Find a Pine script's pitfalls", Hints::LOOKUP, analyze).described(
            "Finds what could make a script's backtest fail or mislead: errors, look-ahead, stateful calls \
             that are skipped on some bars, and requests for data that must be given in `feeds`.",
        ),
        Tool::new("pine_inspect", "List a Pine script's inputs", Hints::LOOKUP, inspect).described(
            "Lists a script's inputs (key, type, default, limits), its strategy() settings and its requests.",
        ),
        Tool::new("transpile_pine", "Transpile Pine to Rust", Hints::LOOKUP, transpile),
    ]
}

/// A script that is rejected is an answer here, not a failed call.
fn examine(call: &Call, args: &ScriptArgs) -> Result<Result<(Script, Setup), Error>> {
    match args.load(call).and_then(|script| Setup::declared(script.interface()).map(|setup| (script, setup)))
    {
        Err(error) if error.kind != ErrorKind::Pine => Err(error),
        verdict => Ok(verdict),
    }
}

fn findings(verdict: &Result<(Script, Setup)>) -> Value {
    let (diagnostics, error): (&[Diagnostic], _) = match verdict {
        Ok((script, _)) => (script.warnings(), None),
        Err(error) => (&error.diagnostics, Some(&error.message)),
    };
    let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error).count();
    json!({
        "ok": error.is_none(),
        "error": error,
        "error_count": errors.max(error.is_some().into()),
        "warning_count": diagnostics.len() - errors,
        "diagnostics": diagnostics,
    })
}

fn check(call: &Call, args: ScriptArgs) -> Result<Reply> {
    Reply::json(&findings(&examine(call, &args)?))
}

fn analyze(call: &Call, args: ScriptArgs) -> Result<Reply> {
    let verdict = examine(call, &args)?;
    let mut reply = findings(&verdict);
    if let Ok((script, setup)) = &verdict {
        let described = interface::to_json(script.interface(), setup);
        let requests = script.interface().requests.iter().enumerate();
        let foreign = requests.filter(|(_, request)| request.symbol != Known::Chart);
        reply["feeds_needed"] = foreign.map(|(at, _)| described["requests"][at].clone()).collect();
    }
    Reply::json(&reply)
}

fn inspect(call: &Call, args: ScriptArgs) -> Result<Reply> {
    let script = args.load(call)?;
    Reply::json(&interface::to_json(script.interface(), &Setup::declared(script.interface())?))
}

/// Returns the Rust that a Pine script becomes. Backtests do this by themselves.
#[derive(Deserialize, JsonSchema)]
struct TranspileArgs {
    #[serde(flatten)]
    script: ScriptArgs,
    #[serde(flatten)]
    _image: ImageArg,
}

fn transpile(call: &Call, args: TranspileArgs) -> Result<Reply> {
    Ok(Reply::text(args.script.load(call)?.rust()?))
}
