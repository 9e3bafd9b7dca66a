//! `pineforge chart`: offers each chart tool as a subcommand, with options generated from the tool's schema.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, FromArgMatches};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files::write_atomically;
use pineforge_base::json::Object;
use pineforge_chart::desktop::{DEFAULT_PORT, Desktop};
use pineforge_chart::{ChartSession, LocalChart, SharedChart};
use pineforge_mcp::{Tool, ToolReply};
use serde_json::{Value, json};

use super::terminal;
use crate::mcp::chart;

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

    /// Changes nothing: the output is always JSON
    #[arg(long, global = true, hide = true)]
    json: bool,
}

#[derive(clap::Args)]
pub struct DesktopArgs {
    /// Desktop's --remote-debugging-port
    #[arg(long, global = true, value_name = "PORT", env = "PINEFORGE_DESKTOP_PORT", default_value_t = DEFAULT_PORT)]
    pub desktop_port: u16,
}

impl DesktopArgs {
    pub fn open(&self) -> Result<Arc<SharedChart>> {
        Desktop::new(self.desktop_port).into_chart()
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let tools = chart::all(&SharedChart::new(LocalChart::default(), Duration::ZERO));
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
    .subcommands(tools.iter().map(subcommand));
    let matches = command.get_matches_from(args.words);
    let options = ChartOptions::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let answer = matches.subcommand().map(|(name, given)| options.call_tool(name, given)).transpose();
    // An error goes to stdout as JSON, for programs, and `main` then prints it on stderr, for people.
    answer
        .as_ref()
        .err()
        .into_iter()
        .try_for_each(|error| terminal::print_json(&ToolReply::from_error(error).structured))?;
    terminal::print_json(&answer?).map(|()| ExitCode::SUCCESS)
}

impl ChartOptions {
    /// Calls a tool on Desktop, or on the stored local chart, which is saved again if the tool changed it.
    fn call_tool(&self, name: &str, given: &ArgMatches) -> Result<Value> {
        let call = Call::for_command()?;
        let call_on = |chart: &Arc<SharedChart>| {
            let tools = chart::all(chart);
            let tool = tools.iter().find(|tool| tool.name == name).expect("clap knows only these tools");
            tool.call(&call, arguments(tool, given)?)
        };
        if self.desktop {
            return save_images(call_on(&self.connection.open()?)?);
        }
        let _session_lock = lock_session(&self.session)?;
        let stored = self.session.exists().then(|| ChartSession::read(&self.session)).transpose()?;
        let (brief, before) = stored.map_or((None, None), |session| (session.brief, session.layout));
        let before = before.unwrap_or_default();
        let chart = SharedChart::new(LocalChart::new(before.clone()), Duration::ZERO);
        let reply = call_on(&chart)?;
        if let Some(after) = chart.layout(&call)?.filter(|after| *after != before) {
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

fn properties(tool: &Tool) -> impl Iterator<Item = (&String, &Value)> {
    tool.schema["properties"].as_object().into_iter().flatten()
}

/// Builds a tool's subcommand. The first required argument may be given by position as well as by name.
fn subcommand(tool: &Tool) -> Command {
    let first_required = tool.schema.get("required").and_then(|names| names.get(0)).and_then(Value::as_str);
    let mut command = Command::new(tool.name).alias(leak(tool.name.replace('_', "-")));
    command = command.about(tool.title).long_about(tool.description.clone());
    for (name, schema) in properties(tool) {
        let help = schema["description"].as_str().unwrap_or_default().to_owned();
        let option =
            Arg::new(leak(name.clone())).long(leak(kebab_case(name))).alias(leak(name.clone())).help(help);
        let option = match schema["type"].as_str() {
            Some("boolean") => option.num_args(0..=1).require_equals(true).default_missing_value("true"),
            Some("object") => option.action(ArgAction::Append).value_name("KEY=VALUE"),
            Some("array") => option.action(ArgAction::Append).value_name("A,B"),
            Some("integer" | "number") => option.allow_negative_numbers(true).value_name("N"),
            _ => option.value_name("TEXT"),
        };
        if first_required == Some(name) {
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
        let is_positional = tool.schema.get("required").is_some_and(|names| names[0] == *name)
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
