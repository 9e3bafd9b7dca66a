//! Saving the chart with some notes, and getting them back.

use std::path::Path;

use jiff::Timestamp;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_chart::local::{Local, during_replay};
use pineforge_chart::session::Session;
use pineforge_chart::unsupported;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::last;
use super::layout::get_state;
use crate::mcp::chart::tool::{Context, Row};

const FOLDER: &str = ".pineforge/sessions";
const NAMES_LISTED: usize = 20;

pub fn tools() -> Vec<Row> {
    vec![
        Row::writes("session_save", "Save the chart and notes", save),
        Row::changes("session_get", "Get a saved session", get),
    ]
}

/// Saves your notes with the chart: its symbol and, if it is local, its scripts, editor and replay.
#[derive(Deserialize, JsonSchema)]
struct SaveArgs {
    /// Today's date in UTC by default. A session of the same name is replaced.
    name: Option<String>,
    /// Your notes, such as the morning's brief.
    brief: Option<String>,
}

fn save(cx: &mut Context, args: SaveArgs) -> Result<Value> {
    let name = args.name.unwrap_or_else(|| Timestamp::now().strftime("%Y-%m-%d").to_string());
    let path = cx.call.output(&file(&name)?)?;
    let layout = cx.source_as::<Local>().map(|chart| chart.layout().clone());
    let mut session = Session::new(layout, args.brief, Some(get_state(cx, Default::default())?));
    let (call, shown) = (cx.call, cx.source_as::<Local>().filter(|chart| !chart.is_blank()));
    session.seen_until = shown.map(|chart| chart.seen_until(call)).transpose()?;
    let replaced = path.exists();
    session.write(&path)?;
    Ok(json!({"name": name, "file_path": cx.call.workspace().name(&path), "replaced": replaced}))
}

/// Gives a saved session's notes and what was on its chart, and names the latest sessions.
#[derive(Deserialize, JsonSchema)]
struct GetArgs {
    /// The one saved last if absent.
    name: Option<String>,
    /// Also put it back on the local chart, in place of what is there.
    #[serde(default)]
    restore: bool,
}

fn get(cx: &mut Context, args: GetArgs) -> Result<Value> {
    let (call, saved) = (cx.call, saved(cx.call)?);
    let latest = last(&saved, NAMES_LISTED);
    let Some(name) = args.name.as_ref().or(saved.last()) else {
        return Ok(json!({"name": null, "sessions": [], "note": "no session has been saved"}));
    };
    if !saved.contains(name) {
        let known = if saved.is_empty() { "none".into() } else { latest.join(", ") };
        return Err(Error::input("session_unknown", format!("no session is called `{name}`"))
            .hint(format!("the latest are: {known}")));
    }
    let session = Session::read(&call.input(file(name)?)?)?;
    let clock = cx.source_as::<Local>().and_then(|chart| chart.clock());
    if clock.is_some_and(|clock| session.seen_until.is_none_or(|seen| seen > clock)) {
        return Err(during_replay(&format!("`{name}` is withheld: its notes may tell of later bars")));
    }
    if args.restore {
        let layout =
            session.layout.ok_or_else(|| invalid("restore", format!("`{name}` is not of a local chart")))?;
        cx.source_as::<Local>().ok_or_else(|| unsupported("`restore`"))?.restore(call, layout)?;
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

fn file(name: &str) -> Result<String> {
    let is_plain = name.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c));
    if !is_plain || name.starts_with('.') || !(1..=60).contains(&name.chars().count()) {
        return Err(invalid(
            "name",
            "a session's name is up to 60 letters, digits, spaces, `-`, `_` and `.`",
        ));
    }
    Ok(format!("{FOLDER}/{name}.json"))
}

/// The names, oldest first.
fn saved(call: &Call) -> Result<Vec<String>> {
    let entries = call.workspace().resolve(Path::new(FOLDER))?.read_dir().into_iter().flatten().flatten();
    let dated = entries.filter_map(|entry| {
        let name = entry.file_name().to_str()?.strip_suffix(".json")?.to_owned();
        Some((entry.metadata().ok()?.modified().ok()?, name))
    });
    let mut dated: Vec<_> = dated.collect();
    dated.sort();
    Ok(dated.into_iter().map(|(_, name)| name).collect())
}
