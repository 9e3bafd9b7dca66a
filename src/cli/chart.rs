//! `pineforge chart`: offers each chart tool as a subcommand, with options generated from the tool's schema.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files::write_atomically;
use pineforge_base::json::Object;
use pineforge_chart::local::ChartLayout;
use pineforge_chart::{ChartSession, LocalChart, SharedChart, unsupported};
use pineforge_mcp::{Tool, ToolReply};
use serde_json::{Value, json};

use super::chart_args::{AllowArgs, DesktopArgs};
use super::terminal;
use crate::mcp::chart::{self, ChartAccess, ChartKind, ChartTool, Risk};

// The words are parsed later, in `run`, so that other commands do not spend time building the tools' schemas.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "TOOL")]
    words: Vec<String>,
}

#[derive(clap::Args)]
struct ChartOptions {
    /// Where the local chart is kept between commands
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "PINEFORGE_CHART",
        default_value = ".pineforge/chart.json"
    )]
    session: PathBuf,

    /// Ask TradingView Desktop instead of the local chart
    #[arg(long, global = true)]
    desktop: bool,

    #[command(flatten)]
    connection: DesktopArgs,

    #[command(flatten)]
    risks: AllowArgs,

    /// Changes nothing: the output is always JSON
    #[arg(long, global = true, hide = true)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // The chart decides which tools and arguments there are, so it is needed before the words are parsed.
    let kind =
        if args.words.iter().any(|word| word == "--desktop") { ChartKind::Desktop } else { ChartKind::Local };
    let unused = ChartAccess { kind, ..local_access(ChartLayout::default(), Vec::new()) };
    let subcommands = rows_for(kind).into_iter().map(|row| {
        let (is_offered, needs) = (row.is_on(kind), row.risk.missing_word(&[]));
        subcommand(&row.bind(&unused), needs).hide(!is_offered)
    });
    let command = <ChartOptions as clap::Args>::augment_args(
        Command::new("pineforge chart").next_help_heading("Chart"),
    )
    .about("Read and change a chart, with JSON output")
    .no_binary_name(true)
    .bin_name("pineforge chart")
    .subcommand_value_name("TOOL")
    .subcommand_help_heading("Tools")
    .subcommand_required(true)
    .arg_required_else_help(true)
    .after_help("With --desktop, this lists the tools of TradingView Desktop.")
    .subcommands(subcommands);
    let matches = command.get_matches_from(args.words);
    let options = ChartOptions::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let answer = matches.subcommand().map(|(name, given)| options.call_tool(kind, name, given)).transpose();
    // An error goes to stdout as JSON, for programs, and `main` then prints it on stderr, for people.
    answer
        .as_ref()
        .err()
        .into_iter()
        .try_for_each(|error| terminal::print_json(&ToolReply::from_error(error).structured))?;
    terminal::print_json(&answer?).map(|()| ExitCode::SUCCESS)
}

/// Returns a row for every tool, that of this kind of chart where there is one. The others only say why they fail.
fn rows_for(kind: ChartKind) -> Vec<ChartTool> {
    let (mut rows, others): (Vec<_>, Vec<_>) =
        chart::rows().map(|(_, row)| row).partition(|row| row.is_on(kind));
    let others: Vec<_> =
        others.into_iter().filter(|other| rows.iter().all(|row| row.name != other.name)).collect();
    rows.extend(others);
    rows
}

fn local_access(layout: ChartLayout, allowed: Vec<Risk>) -> ChartAccess {
    ChartAccess {
        chart: SharedChart::new(LocalChart::new(layout), Duration::ZERO),
        kind: ChartKind::Local,
        allowed,
    }
}

impl ChartOptions {
    /// Calls a tool on Desktop, or on the stored local chart, which is saved again if the tool changed it.
    fn call_tool(&self, kind: ChartKind, name: &str, given: &ArgMatches) -> Result<Value> {
        let row =
            rows_for(kind).into_iter().find(|row| row.name == name).expect("clap knows only these tools");
        if !row.is_on(kind) {
            return Err(unsupported(name).hint("it needs TradingView Desktop: add --desktop"));
        }
        if kind == ChartKind::Local && given.value_source("desktop_chart") == Some(ValueSource::CommandLine) {
            return Err(invalid("desktop_chart", "--desktop-chart needs --desktop"));
        }
        let (call, allowed) = (Call::for_command()?, self.risks.allow.clone());
        row.risk.check(&allowed, name)?;
        let call_on = |access: &ChartAccess| {
            let tool = row.bind(access);
            tool.call(&call, arguments(&tool, given)?)
        };
        if kind == ChartKind::Desktop {
            return save_images(call_on(&self.connection.open(allowed)?)?);
        }
        let _session_lock = lock_session(&self.session)?;
        let stored = self.session.exists().then(|| ChartSession::read(&self.session)).transpose()?;
        let (brief, before) = stored.map_or((None, None), |session| (session.brief, session.layout));
        let before = before.unwrap_or_default();
        let access = local_access(before.clone(), allowed);
        let reply = call_on(&access)?;
        if let Some(after) = access.chart.layout(&call)?.filter(|after| *after != before) {
            ChartSession::new(Some(after), brief, None).write(&self.session)?;
        }
        save_images(reply)
    }
}

/// Locks the session until the returned file is dropped, so that concurrent commands do not lose each other's
/// changes.
fn lock_session(session: &Path) -> Result<File> {
    let mut path = session.as_os_str().to_owned();
    path.push(".lock");
    let attempt = || {
        session.parent().into_iter().try_for_each(fs::create_dir_all)?;
        let file = File::create(&path)?;
        file.lock().map(|()| file)
    };
    attempt().map_err(|error| {
        Error::input("file_unwritable", format!("cannot keep the chart in {}: {error}", session.display()))
            .hint("name another file with --session")
    })
}

/// Saves the reply's images that have no file yet, and returns its JSON with a `file_path` for each.
fn save_images(reply: ToolReply) -> Result<Value> {
    let mut answer: Value = serde_json::from_str(&reply.blocks.concat()).unwrap_or_default();
    let (stamp, mut images) = (jiff::Timestamp::now().as_millisecond(), reply.images.iter().zip(1..));
    let entries = match answer.get_mut("results").and_then(Value::as_array_mut) {
        Some(results) => results.as_mut_slice(),
        None => std::slice::from_mut(&mut answer),
    };
    let unsaved = entries
        .iter_mut()
        .filter(|entry| entry.get("size_bytes").is_some() && entry.get("file_path").is_none());
    for (entry, (png, number)) in unsaved.zip(&mut images) {
        let name = format!("pineforge-chart-{stamp}-{number}.png");
        write_atomically(Path::new(&name), |file| file.write_all(png))?;
        entry["file_path"] = json!(name);
    }
    Ok(answer)
}

/// Returns the tool's arguments. One of them, which has no effect, gives way to the command's own `--session`.
fn properties(tool: &Tool) -> impl Iterator<Item = (&String, &Value)> {
    tool.schema["properties"].as_object().into_iter().flatten().filter(|(name, _)| *name != "session")
}

fn is_required(tool: &Tool, name: &str) -> bool {
    tool.schema.get("required").and_then(Value::as_array).is_some_and(|names| names.contains(&json!(name)))
}

/// Returns the argument that may be given by position: the first that is required, or else a first that is a list.
fn positional(tool: &Tool) -> Option<&str> {
    let first_required = tool.schema.get("required").and_then(|names| names.get(0)).and_then(Value::as_str);
    first_required.or_else(|| {
        properties(tool).next().filter(|(_, schema)| schema["type"] == "array").map(|(name, _)| name.as_str())
    })
}

/// Builds a tool's subcommand. `needs` is the word of `--allow` without which it is refused.
fn subcommand(tool: &Tool, needs: Option<&str>) -> Command {
    let mut command = Command::new(tool.name).alias(leak(tool.name.replace('_', "-")));
    let needs = needs.map(|word| format!(" [needs --allow {word}]")).unwrap_or_default();
    command =
        command.about(format!("{}{needs}", tool.title)).long_about(format!("{}{needs}", tool.description));
    for (name, schema) in properties(tool) {
        let help = schema["description"].as_str().unwrap_or_default().to_owned();
        let option = Arg::new(leak(name.clone()))
            .long(leak(kebab_case(name)))
            .alias(leak(name.clone()))
            .help(help)
            .hide(schema["deprecated"] == true);
        let option = match schema["type"].as_str() {
            // The word after a switch that may be left out could be the argument that has no name.
            Some("boolean") => {
                option.num_args(0..=1).require_equals(!is_required(tool, name)).default_missing_value("true")
            }
            Some("object") => option.action(ArgAction::Append).value_name("KEY=VALUE"),
            Some("array") => option.action(ArgAction::Append).value_name("A,B"),
            Some("integer" | "number") => option.allow_negative_numbers(true).value_name("N"),
            _ => option.value_name("TEXT"),
        };
        if positional(tool) == Some(name) {
            let positional =
                Arg::new(POSITIONAL_ID).value_name(leak(name.to_uppercase())).conflicts_with(option.get_id());
            command = command.arg(positional.help(format!("The same as --{}", kebab_case(name))));
        }
        command = command.arg(option);
    }
    command
}

const POSITIONAL_ID: &str = "unnamed argument";

fn arguments(tool: &Tool, given: &ArgMatches) -> Result<Object> {
    let mut arguments = Object::new();
    for (name, schema) in properties(tool) {
        let is_positional = positional(tool) == Some(name)
            && given.value_source(POSITIONAL_ID) == Some(ValueSource::CommandLine);
        if let Some(words) = given.get_many::<String>(if is_positional { POSITIONAL_ID } else { name }) {
            arguments.insert(name.clone(), parse_value(name, schema, words.map(String::as_str).collect())?);
        }
    }
    Ok(arguments)
}

/// Converts an option's words to the type in its schema. A list or an object may be given as JSON, or item by item.
fn parse_value(name: &str, schema: &Value, words: Vec<&str>) -> Result<Value> {
    let refuse =
        |word: &str, kind: &str| invalid(name, format!("--{} takes {kind}, not `{word}`", kebab_case(name)));
    let literal = |word: &str| serde_json::from_str(word).unwrap_or_else(|_| json!(word));
    match schema["type"].as_str() {
        Some("object") => {
            let mut fields = Object::new();
            for word in words {
                match (literal(word), word.rsplit_once('=')) {
                    (Value::Object(more), _) => fields.extend(more),
                    (_, Some((key, text))) if name == "syminfo" => {
                        drop(fields.insert(key.into(), literal(text)))
                    }
                    (_, Some((key, text))) => drop(fields.insert(key.into(), json!(text))),
                    (_, None) => return Err(refuse(word, "KEY=VALUE or a JSON object")),
                }
            }
            Ok(fields.into())
        }
        Some("array") => Ok(Value::from_iter(words.into_iter().flat_map(|word| match literal(word) {
            Value::Array(items) => items,
            object @ Value::Object(_) => vec![object],
            // The path of a file is not split at commas, because TradingView puts one in the names of its exports.
            _ if Path::new(word).is_file() => vec![json!(word)],
            _ => word.split(',').map(|item| json!(item.trim())).collect(),
        }))),
        Some("integer" | "number") => {
            words[0].parse().map(Value::Number).map_err(|_| refuse(words[0], "a number"))
        }
        Some("boolean") => Ok(literal(words[0])),
        _ => Ok(json!(words[0])),
    }
}

fn kebab_case(name: &str) -> String {
    let pieces =
        name.chars().flat_map(|c| c.is_uppercase().then_some('-').into_iter().chain(c.to_lowercase()));
    pieces.collect::<String>().replace('_', "-")
}

/// Leaks a name, because clap needs `'static` strings.
fn leak(name: String) -> &'static str {
    name.leak()
}
