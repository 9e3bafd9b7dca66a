//! The tools that save the chart with some notes, and read them back.

use std::path::Path;

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_chart::local::during_replay;
use pineforge_chart::session::ChartSession;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::last;
use super::symbol::get_state;
use super::{ChartTool, Risk};

const FOLDER: &str = ".pineforge/sessions";
const MAX_NAMES_LISTED: usize = 20;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("session_save", "Save the chart and notes", Risk::View, save).replacing_files(),
        ChartTool::new("session_get", "Get a saved session", Risk::View, get)
            .with_local_arguments(&["restore"]),
    ]
}

/// Saves your notes with the chart: its symbol and, if it is local, its scripts, editor and replay.
#[derive(Deserialize, JsonSchema)]
struct SaveSessionArgs {
    /// Today's date in UTC by default. A session of the same name is replaced.
    name: Option<String>,
    /// A date as YYYY-MM-DD, in place of `name`.
    date: Option<String>,
    /// Your notes, such as the morning's brief.
    brief: Option<String>,
}

fn save(cx: &mut ChartToolContext, args: SaveSessionArgs) -> Result<Value> {
    let name = chosen_name(args.name, args.date)?
        .unwrap_or_else(|| Timestamp::now().strftime("%Y-%m-%d").to_string());
    let path = cx.call.output(&session_path(&name)?)?;
    let layout = cx.local().ok().map(|chart| chart.layout().clone());
    let mut session = ChartSession::new(layout, args.brief, Some(get_state(cx, Default::default())?));
    let (call, shown) = (cx.call, cx.local().ok().filter(|chart| !chart.is_blank()));
    session.seen_until = shown.map(|chart| chart.seen_until(call)).transpose()?;
    let replaced = path.exists();
    session.write(&path)?;
    Ok(json!({"name": name, "file_path": cx.call.workspace().name(&path), "replaced": replaced}))
}

/// Gives a saved session's notes and what was on its chart, and names the latest sessions.
#[derive(Deserialize, JsonSchema)]
struct GetSessionArgs {
    /// The one saved last if absent.
    name: Option<String>,
    /// A date as YYYY-MM-DD, in place of `name`.
    date: Option<String>,
    /// Also put it back on the local chart, in place of what is there.
    #[serde(default)]
    restore: bool,
}

fn get(cx: &mut ChartToolContext, args: GetSessionArgs) -> Result<Value> {
    let (call, saved) = (cx.call, saved_names(cx.call)?);
    let latest = last(&saved, MAX_NAMES_LISTED);
    let chosen = chosen_name(args.name, args.date)?;
    let Some(name) = chosen.as_ref().or(saved.last()) else {
        return Ok(json!({"name": null, "sessions": [], "note": "no session has been saved"}));
    };
    if !saved.contains(name) {
        let listed = if saved.is_empty() { "none".into() } else { latest.join(", ") };
        return Err(Error::input("session_unknown", format!("no session is called `{name}`"))
            .hint(format!("the latest are: {listed}")));
    }
    let session = ChartSession::read(&call.input(session_path(name)?)?)?;
    let clock = cx.local().ok().and_then(|chart| chart.clock());
    if clock.is_some_and(|clock| session.seen_until.is_none_or(|seen_until| seen_until > clock)) {
        return Err(during_replay(&format!("`{name}` is withheld: its notes may tell of later bars")));
    }
    if args.restore {
        let layout =
            session.layout.ok_or_else(|| invalid("restore", format!("`{name}` is not of a local chart")))?;
        cx.local()?.restore(call, layout)?;
    }
    Ok(json!({
        "name": name,
        "saved_at": session.saved_at.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
        "brief": session.brief,
        "chart": session.state,
        "restored": args.restore,
        "sessions": latest,
    }))
}

fn chosen_name(name: Option<String>, date: Option<String>) -> Result<Option<String>> {
    match (name, date) {
        (Some(name), Some(date)) if name != date => Err(invalid("date", "give one of `name` and `date`")),
        (name, date) => Ok(name.or(date)),
    }
}

fn session_path(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c));
    if !is_plain || name.starts_with('.') || !(1..=60).contains(&name.chars().count()) {
        return Err(invalid(
            "name",
            "a session's name is up to 60 letters, digits, spaces, `-`, `_` and `.`",
        ));
    }
    Ok(format!("{FOLDER}/{name}.json"))
}

/// Returns the names of the saved sessions, oldest first.
fn saved_names(call: &Call) -> Result<Vec<String>> {
    let entries = call.workspace().resolve(Path::new(FOLDER))?.read_dir().into_iter().flatten().flatten();
    let dated = entries.filter_map(|entry| {
        let name = entry.file_name().to_str()?.strip_suffix(".json")?.to_owned();
        Some((entry.metadata().ok()?.modified().ok()?, name))
    });
    let mut dated: Vec<_> = dated.collect();
    dated.sort();
    Ok(dated.into_iter().map(|(_, name)| name).collect())
}
