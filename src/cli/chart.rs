//! `pineforge chart`: each of the chart's tools as a command, with options made from its arguments.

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
use pineforge_chart::{Chart, Local, Session};
use serde_json::{Value, json};

use super::terminal;
use crate::mcp::{Reply, Tool, chart};

/// Left as words at first, so that no other command pays for describing the tools.
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "TOOL")]
    words: Vec<String>,
}

#[derive(clap::Args)]
struct Options {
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
    pub fn open(&self) -> Result<Arc<Chart>> {
        Desktop::new(self.desktop_port).into_chart()
    }
}

pub fn run(args: Args) -> Result<ExitCode> {
    let described = chart::all(&Chart::new(Local::default(), Duration::ZERO));
    let command =
        <Options as clap::Args>::augment_args(Command::new("pineforge chart").next_help_heading("Chart"))
            .about("Read and change a chart, with JSON output")
            .no_binary_name(true)
            .bin_name("pineforge chart")
            .subcommand_value_name("TOOL")
            .subcommand_help_heading("Tools")
            .subcommand_required(true)
            .arg_required_else_help(true)
            .subcommands(described.iter().map(subcommand));
    let matches = command.get_matches_from(args.words);
    let options = Options::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let answer = matches.subcommand().map(|(name, given)| options.answer(name, given)).transpose();
    // A program reads the cause on stdout, and a person on stderr.
    answer
        .as_ref()
        .err()
        .into_iter()
        .try_for_each(|it| terminal::print_json(&Reply::of_error(it).structured))?;
    terminal::print_json(&answer?).map(|()| ExitCode::SUCCESS)
}

impl Options {
    fn answer(&self, name: &str, given: &ArgMatches) -> Result<Value> {
        let call = Call::of_command()?;
        let ask = |chart: &Arc<Chart>| {
            let tools = chart::all(chart);
            let tool = tools.iter().find(|tool| tool.name == name).expect("clap knows only these tools");
            tool.call(&call, arguments(tool, given)?)
        };
        if self.desktop {
            return with_pictures(ask(&self.connection.open()?)?);
        }
        let _turn = lock(&self.session)?;
        let stored = self.session.exists().then(|| Session::read(&self.session)).transpose()?;
        let (brief, before) = stored.map_or((None, None), |session| (session.brief, session.layout));
        let before = before.unwrap_or_default();
        let chart = Chart::new(Local::new(before.clone()), Duration::ZERO);
        let reply = ask(&chart)?;
        if let Some(after) = chart.layout(&call)?.filter(|after| *after != before) {
            Session::new(Some(after), brief, None).write(&self.session)?;
        }
        with_pictures(reply)
    }
}

/// Commands on one chart take turns, so that none loses another's change.
fn lock(session: &Path) -> Result<File> {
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

/// The reply's JSON, with the files that its pictures are in.
fn with_pictures(reply: Reply) -> Result<Value> {
    let mut answer: Value = serde_json::from_str(&reply.blocks.concat()).unwrap_or_default();
    let (stamp, mut pictures) = (jiff::Timestamp::now().as_millisecond(), reply.images.iter().zip(1..));
    let subjects = match answer.get_mut("results").and_then(Value::as_array_mut) {
        Some(results) => results.as_mut_slice(),
        None => std::slice::from_mut(&mut answer),
    };
    let unsaved =
        subjects.iter_mut().filter(|it| it.get("size_bytes").is_some() && it.get("file_path").is_none());
    for (subject, (png, number)) in unsaved.zip(&mut pictures) {
        let name = format!("pineforge-chart-{stamp}-{number}.png");
        write_atomically(Path::new(&name), |file| file.write_all(png))?;
        subject["file_path"] = json!(name);
    }
    Ok(answer)
}

fn properties(tool: &Tool) -> impl Iterator<Item = (&String, &Value)> {
    tool.schema["properties"].as_object().into_iter().flatten()
}

/// An argument that a tool needs is given without its name, or with it.
fn subcommand(tool: &Tool) -> Command {
    let needed = tool.schema.get("required").and_then(|names| names.get(0)).and_then(Value::as_str);
    let mut command = Command::new(tool.name).alias(text(tool.name.replace('_', "-")));
    command = command.about(tool.title).long_about(tool.description.clone());
    for (name, schema) in properties(tool) {
        let help = schema["description"].as_str().unwrap_or_default().to_owned();
        let option =
            Arg::new(text(name.clone())).long(text(kebab_case(name))).alias(text(name.clone())).help(help);
        let option = match schema["type"].as_str() {
            Some("boolean") => option.num_args(0..=1).require_equals(true).default_missing_value("true"),
            Some("object") => option.action(ArgAction::Append).value_name("KEY=VALUE"),
            Some("array") => option.action(ArgAction::Append).value_name("A,B"),
            Some("integer" | "number") => option.allow_negative_numbers(true).value_name("N"),
            _ => option.value_name("TEXT"),
        };
        if needed == Some(name) {
            let unnamed =
                Arg::new(UNNAMED).value_name(text(name.to_uppercase())).conflicts_with(option.get_id());
            command = command.arg(unnamed.help(format!("The same as --{}", kebab_case(name))));
        }
        command = command.arg(option);
    }
    command
}

const UNNAMED: &str = "unnamed argument";

fn arguments(tool: &Tool, given: &ArgMatches) -> Result<Object> {
    let mut arguments = Object::new();
    for (name, schema) in properties(tool) {
        let is_unnamed = tool.schema.get("required").is_some_and(|names| names[0] == *name)
            && given.value_source(UNNAMED) == Some(ValueSource::CommandLine);
        if let Some(words) = given.get_many::<String>(if is_unnamed { UNNAMED } else { name }) {
            arguments.insert(name.clone(), value(name, schema, words.map(String::as_str).collect())?);
        }
    }
    Ok(arguments)
}

/// A list or an object may be given as JSON, or piece by piece.
fn value(name: &str, schema: &Value, words: Vec<&str>) -> Result<Value> {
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
            // TradingView puts a comma in the names of its exports.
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

/// clap's names last as long as the process.
fn text(name: String) -> &'static str {
    name.leak()
}
