//! `pineforge live`: runs a script or a portfolio on bars as they come, and sends its signals.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use pineforge_backtest::RunSpec;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::format::Clock;
use pineforge_data::market::BarSource;
use pineforge_live::{Event, Listener, LiveRequest, LiveSession, Notice, Progress, Status};

use super::live_args::LiveArgs;
use super::market_args::MarketArgs;
use super::portfolio_args;
use super::script_args::{JobArgs, OverrideArgs, ScriptArgs};
use super::terminal::{self, TASK};
use crate::report::live;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
#[command(after_help = "SCRIPT may be a portfolio's TOML file, whose legs then run on their closed bars.")]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// EXCHANGE:SYMBOL to stream, or a file of bars to warm up on
    bars: Option<String>,

    // The usual error would print a stray word, which may be a secret URL.
    #[arg(hide = true)]
    stray_words: Vec<String>,

    /// Take further closed bars from this file as it grows, or from `-` until it ends
    #[arg(long, value_name = "FILE")]
    follow: Option<String>,

    /// Run the bars that there are now, say what to place, and exit
    #[arg(long)]
    once: bool,

    /// Print each event as a line of JSON, and all else on stderr
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    overrides: OverrideArgs,

    #[command(flatten)]
    job: JobArgs,

    #[command(flatten)]
    live: LiveArgs,

    #[command(flatten)]
    market: MarketArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    if !args.stray_words.is_empty()
        || args.bars.iter().any(|bars| bars.contains("://"))
        || args.script.script.to_string_lossy().contains("://")
    {
        return Err(invalid(
            "webhook",
            "`live` takes one script and one source of bars, and each URL needs a --webhook of its own",
        ));
    }
    let (json, once) = (args.json, args.once);
    let mut request = args.request()?;
    request.bars.once = once;
    let differences: Vec<_> = live::differences(&request.spec.script).collect();

    let display = Arc::new(Display { json, timezone: OnceLock::new(), footer: ProgressBar::hidden() });
    let mut session = LiveSession::start(request, display.clone(), &TASK)?;
    // Until now, Ctrl-C could end the process at once without harm.
    ctrlc::set_handler(|| TASK.cancel()).ok();
    differences.iter().for_each(|text| terminal::warn(text));
    let outcome = display.follow(&mut session, once);
    display.footer.finish_and_clear();
    // Ctrl-C also ends the script's process, which is then no failure.
    let (outcome, is_delivered) =
        (outcome.or_else(|error| if TASK.is_cancelled() { Ok(()) } else { Err(error) }), session.finish());
    outcome.and(is_delivered).map(|is_delivered| ExitCode::from(u8::from(!is_delivered)))
}

impl Args {
    fn request(self) -> Result<LiveRequest> {
        let Some(portfolio) = portfolio_args::read_file(&self.script, self.bars.as_slice(), &self.market)?
        else {
            let script = self.script.load()?;
            let overrides = self.overrides.split(&script)?;
            let spec = RunSpec::new(script, overrides, self.job.options()?)?;
            let mut request =
                self.live.request(spec, self.market.request(&self.bars.unwrap_or_default())?)?;
            request.bars.follow = further_bars(&request.bars.market.bars, self.follow, self.once)?;
            return Ok(request);
        };
        if self.follow.is_some() {
            return Err(invalid(
                "follow",
                "each leg of a portfolio follows its own bars, so --follow has no use",
            )
            .hint("give a leg the key `follow` to name another file"));
        }
        let portfolio = portfolio.for_live()?;
        let checked = portfolio.check()?;
        let overrides = self.overrides.split(&checked.script)?;
        let request =
            self.live.request(checked.run_spec(overrides, self.job.options()?)?, Default::default())?;
        Ok(LiveRequest { portfolio: Some(portfolio), ..request })
    }
}

fn further_bars(bars: &BarSource, follow: Option<String>, once: bool) -> Result<Option<BarSource>> {
    match (bars, follow.as_deref()) {
        (BarSource::Exchange(listing), Some(_)) => {
            Err(invalid("follow", format!("{listing} brings its own bars, so --follow has no use")))
        }
        (BarSource::Stdin, Some("-")) => {
            Err(invalid("follow", "standard input cannot be both the history and the further bars"))
        }
        (_, Some("-")) => Ok(Some(BarSource::Stdin)),
        (_, Some(path)) => TASK.reads(path.as_ref()).map(|()| Some(BarSource::File(path.into()))),
        (BarSource::Exchange(_), None) => Ok(None),
        (_, None) if once => Ok(None),
        (_, None) => {
            Err(invalid("follow", format!("{bars} is only history, and nothing gives further bars"))
                .hint("add --follow FILE or `--follow -`, or --once to run what there is and exit"))
        }
    }
}

struct Display {
    json: bool,
    timezone: OnceLock<String>,
    /// In a terminal, the status that stays below the events.
    footer: ProgressBar,
}

impl Display {
    fn follow(&self, session: &mut LiveSession, once: bool) -> Result<()> {
        let mut shown = session.status();
        self.timezone.get_or_init(|| shown.timezone.clone());
        self.say(&live::start(&shown, session.is_resumed, session.streams, once));
        let has_footer = !self.json && !once && io::stdout().is_terminal();
        if has_footer {
            self.footer.set_style(ProgressStyle::with_template("\n{msg}").expect("the template is valid"));
            self.footer.set_draw_target(ProgressDrawTarget::stdout());
        }
        let (mut has_caught_up, mut has_logged) = (false, false);
        while !TASK.is_cancelled() {
            let progress = session.step(POLL_INTERVAL)?;
            has_caught_up |= progress == Progress::CaughtUp;
            match progress {
                Progress::End => break,
                _ if has_footer => self.footer.set_message(live::status(&session.status())),
                Progress::ClosedBar | Progress::CaughtUp if has_caught_up && !self.json && !once => {
                    self.log_status(session.status(), &mut shown, &mut has_logged)
                }
                _ => {}
            }
        }
        self.footer.finish_and_clear();
        let status = session.status();
        if once {
            self.say(&live::what_to_place(
                &Status { delay_ms: None, ..status },
                session.is_resumed.then_some(&shown),
                session.is_stale(),
            ));
        } else if has_footer || self.json || !has_logged || status != shown {
            self.say(&live::status(&status));
        }
        Ok(())
    }

    /// Without a terminal, each bar gets a line, and the waiting orders are listed when they change.
    fn log_status(&self, status: Status, shown: &mut Status, has_logged: &mut bool) {
        let orders = |status: &Status| {
            let holdings = status.legs_or_self().iter().filter_map(Status::holding);
            // A portfolio's positions are listed with its orders.
            Vec::from_iter(holdings.map(|held| {
                (held.waiting_orders.clone(), (!status.legs.is_empty()).then_some(held.position))
            }))
        };
        if !std::mem::replace(has_logged, true) || status != *shown {
            self.say(&if orders(&status) == orders(shown) {
                live::status_line(&status)
            } else {
                live::status(&status)
            });
        }
        *shown = status;
    }

    fn say(&self, text: &str) {
        terminal::clear_progress();
        if self.json {
            anstream::eprintln!("{text}");
        } else {
            terminal::print(text).ok();
        }
    }
}

impl Listener for Display {
    fn events(&self, events: &[Event]) -> Result<()> {
        let clock = &Clock::new(self.timezone.get().map_or("", String::as_str));
        let line = |event: &Event| if self.json { event.to_json() } else { live::event(event, clock) } + "\n";
        let lines: String = events.iter().map(line).collect();
        // A reader that has gone away would miss signals, so even a broken pipe ends the run.
        self.footer
            .suspend(|| {
                let mut stdout = io::stdout().lock();
                stdout.write_all(lines.as_bytes()).and_then(|()| stdout.flush())
            })
            .map_err(|error| Error::input("file_unwritable", format!("cannot print the events: {error}")))
    }

    fn notice(&self, notice: &Notice) {
        terminal::clear_progress();
        self.footer.suspend(|| anstream::eprintln!("{}", live::notice(notice)));
    }
}
