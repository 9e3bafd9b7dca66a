//! The tools that read, write and compile the Pine editor's script, and read the scripts' logs.

use pineforge_base::error::{Result, bounded};
use pineforge_base::json::joined;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::{ChartKind, ChartTool, Risk, last, studies};

const MAX_LINES: usize = 1000;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("pine_get_source", "Read the Pine editor", Risk::Read, get_source)
            .with_local_arguments(&["entity_id"]),
        ChartTool::new("pine_set_source", "Write in the Pine editor", Risk::View, set_source)
            .only_on(ChartKind::Local),
        ChartTool::new("pine_smart_compile", "Put the editor's script on the chart", Risk::View, compile)
            .only_on(ChartKind::Local),
        ChartTool::new("pine_get_errors", "List the editor's errors", Risk::Read, errors)
            .described("Lists the errors and warnings of the editor's script, with their lines."),
        ChartTool::new("pine_get_console", "Read the scripts' logs", Risk::Read, console),
    ]
}

/// Gives the text in the Pine editor, which can be long.
#[derive(Deserialize, JsonSchema)]
struct GetSourceArgs {
    /// Give the text of this script on the chart instead.
    entity_id: Option<String>,
}

fn get_source(cx: &mut ChartToolContext, args: GetSourceArgs) -> Result<Value> {
    let text = match args.entity_id {
        Some(id) => cx.local()?.study_text(&id)?,
        None => cx.source.editor_text(cx.call)?,
    };
    Ok(json!({"line_count": text.lines().count(), "source": text}))
}

/// Replaces the text in the local chart's Pine editor. It changes no file. Call pine_smart_compile next.
#[derive(Deserialize, JsonSchema)]
struct SetSourceArgs {
    /// The whole Pine Script.
    source: String,
    /// The folder in which `import a/b/3` finds a/b/3.pine.
    libraries: Option<String>,
    /// This is another script, so keep the last one on the chart beside it.
    #[serde(default)]
    new: bool,
}

fn set_source(cx: &mut ChartToolContext, args: SetSourceArgs) -> Result<Value> {
    let reply = json!({"line_count": args.source.lines().count()});
    cx.local()?.set_editor_text(args.source, args.libraries, args.new);
    Ok(reply)
}

/// Compiles the editor's script and runs it on the chart, in place of its last version and with its default inputs.
/// Returns its errors, or its entity_id and latest values.
#[derive(Deserialize, JsonSchema)]
struct CompileArgs {
    /// Put this Pine Script in the editor first.
    source: Option<String>,
}

fn compile(cx: &mut ChartToolContext, args: CompileArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
    args.source.into_iter().for_each(|source| chart.set_editor_text(source, None, false));
    let id = chart.compile(call)?;
    let reply = joined([errors(cx, NoArguments {})?, json!({"entity_id": id})]);
    match id {
        Some(id) if reply["has_errors"] == false => Ok(joined([reply, studies::values_of(cx, &id)?])),
        _ => Ok(reply),
    }
}

fn errors(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let problems = cx.source.editor_problems(cx.call)?;
    Ok(json!({"has_errors": problems.iter().any(|problem| problem.is_error), "problems": problems}))
}

/// Gives the latest lines that the chart's scripts wrote with log.info, log.warning and log.error.
#[derive(Deserialize, JsonSchema)]
struct ConsoleArgs {
    /// 50 by default.
    #[schemars(range(min = 1, max = MAX_LINES))]
    limit: Option<usize>,
}

fn console(cx: &mut ChartToolContext, args: ConsoleArgs) -> Result<Value> {
    let limit = bounded("limit", args.limit, 50, MAX_LINES)?;
    let mut lines = cx.source.console(cx.call)?;
    lines.sort_by_key(|line| line.time.unwrap_or(i64::MAX));
    Ok(json!({"total_entries": lines.len(), "entries": last(&lines, limit)}))
}
