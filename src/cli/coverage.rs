//! `pineforge coverage`: looks up Pine's built-ins.

use std::fmt::Write;
use std::process::ExitCode;

use pineforge_base::error::{Error, Result};
use pineforge_base::format::table;
use pineforge_transpiler::coverage::{self, CoverageEntry, CoverageEntryKind};

use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// A built-in (ta.sma), a namespace (strategy.risk) or a topic; without it, the topics are listed
    name: Option<String>,

    /// Print the built-ins as JSON
    #[arg(long)]
    json: bool,

    /// Print the built-ins as a Markdown page
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let entries = args.name.as_deref().map_or_else(|| Ok(coverage::entries()), find)?;
    match (&args.name, &entries[..]) {
        _ if args.json => terminal::print_json(&serde_json::json!({ "builtins": entries }))?,
        _ if args.markdown => terminal::print(&markdown_page(&entries))?,
        (None, _) => terminal::print(&topics(&entries))?,
        (Some(name), _) => {
            let (exact, members): (Vec<_>, Vec<_>) =
                entries.iter().partition(|entry| name.starts_with(entry.name) || entry.v4_name == Some(name));
            let listed = members.iter().map(|entry| format!("{:<36} {}", entry.name, entry.description));
            terminal::print(&exact.into_iter().map(details).chain(listed).collect::<Vec<_>>().join("\n"))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn find(name: &str) -> Result<Vec<CoverageEntry>> {
    let entries = coverage::find(name);
    if !entries.is_empty() {
        return Ok(entries);
    }
    let hint = coverage::suggestion(name)
        .map_or("`pineforge coverage` lists the topics".into(), |near| format!("did you mean `{near}`?"));
    Err(Error::input("unknown_builtin", format!("Pine has no built-in called `{name}`")).hint(hint))
}

fn by_topic(entries: &[CoverageEntry]) -> impl Iterator<Item = &[CoverageEntry]> {
    entries.chunk_by(|a, b| a.topic == b.topic)
}

fn topics(entries: &[CoverageEntry]) -> String {
    let rows = by_topic(entries).map(|entries| {
        let counts = [CoverageEntryKind::Function, CoverageEntryKind::Variable, CoverageEntryKind::Constant]
            .map(|kind| entries.iter().filter(|entry| entry.kind == kind).count().to_string());
        [entries[0].topic.to_owned()].into_iter().chain(counts).collect()
    });
    let header = ["Topic", "Functions", "Variables", "Constants"].map(String::from).to_vec();
    let table = table([header].into_iter().chain(rows), 1);
    format!("{table}\n\n`pineforge coverage NAME` shows a topic, a namespace or one built-in.")
}

fn details(entry: &CoverageEntry) -> String {
    let mut text = format!("{}: {}\n", entry.name, entry.description);
    for overload in &entry.overloads {
        let _ = writeln!(text, "  {}{}", overload.signature, version_note(&overload.versions));
    }
    text.extend(entry.v4_name.map(|old| format!("  In v4 it is called `{old}`.\n")));
    text
}

/// A suffix such as ` (v5, v6)`, which is empty for a built-in that v4, v5 and v6 all have.
fn version_note(versions: &[u32]) -> String {
    let names: Vec<_> = versions.iter().map(|version| format!("v{version}")).collect();
    if names.len() == 3 { String::new() } else { format!(" ({})", names.join(", ")) }
}

fn markdown_page(entries: &[CoverageEntry]) -> String {
    let mut page = "# Built-ins\n\n\
        Every function, variable and constant that a script can use, in Pine v4, v5 and v6 unless marked.\n\
        Versions 1 to 3 have those of v4, some under [older names](language.md#versions-1-to-3).\n\
        `pineforge coverage NAME` shows the signatures of one, and `pineforge coverage --markdown` writes this\n\
        page from the table that the compiler itself reads."
        .to_owned();
    for entries in by_topic(entries) {
        let _ = write!(page, "\n\n## {}\n\n| Name | Meaning |\n|---|---|", entries[0].topic);
        for group in entries.chunk_by(|a, b| a.description == b.description) {
            let name = |entry: &CoverageEntry| {
                let call = if entry.kind == CoverageEntryKind::Function { "()" } else { "" };
                format!("`{}{call}`{}", entry.name, version_note(&entry.versions))
            };
            let names: Vec<_> = group.iter().map(name).collect();
            let _ = write!(page, "\n| {} | {} |", names.join(", "), group[0].description.replace('|', "\\|"));
        }
    }
    page
}
