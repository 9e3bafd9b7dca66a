//! A live run, which has a server to itself for as long as it lasts.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_base::task::lock;
use pineforge_live::{Event, Listener, LiveSession, Notice, Progress};
use serde::Deserialize;
use serde_json::json;

use super::chart::{LoadRequest, SourceArgument};
use super::message::WireMessage;
use super::run::RunArguments;
use super::script::CompiledScript;
use super::{OptionParsers, part, protocol_error, task};
use crate::report::live::differences;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LiveCommand {
    /// The first part is the packed script. `options` are words of the command line.
    Start {
        bars: Box<LoadRequest>,
        arguments: RunArguments,
        options: Vec<String>,
    },
    Feed {
        symbol: Option<String>,
        bars: SourceArgument,
    },
    /// Handles what an exchange sends, until there is an event or this many seconds have passed.
    Wait {
        seconds: f64,
    },
    Close {},
}

pub struct LiveRun {
    session: LiveSession,
    news: Arc<News>,
}

/// The events and notices that the caller has not had yet.
#[derive(Default)]
struct News(Mutex<(Vec<Event>, Vec<Notice>)>);

impl Listener for News {
    fn events(&self, events: &[Event]) -> Result<()> {
        lock(&self.0).0.extend_from_slice(events);
        Ok(())
    }

    fn notice(&self, notice: &Notice) {
        lock(&self.0).1.push(notice.clone());
    }
}

impl LiveCommand {
    /// The reply holds the events and the notices even beside an error, since those before it are real.
    pub fn answer(
        self,
        run: &mut Option<LiveRun>,
        parts: &[Bytes],
        parsers: OptionParsers,
    ) -> Result<WireMessage> {
        if let Self::Start { bars, arguments, options } = &self {
            let script = CompiledScript::unpack(part(parts, 0)?)?.script;
            let warnings: Vec<_> = differences(&script).collect();
            let spec = RunSpec::new(script, arguments.overrides(), (parsers.run)(&arguments.options)?)?;
            let market = bars.market_request(parts, parsers)?;
            let news = Arc::new(News::default());
            let session = LiveSession::start((parsers.live)(options, spec, market)?, news.clone(), &task())?;
            warnings.iter().for_each(|warning| news.notice(&Notice::warning(warning)));
            *run = Some(LiveRun { session, news });
        }
        let LiveRun { session, news } =
            run.as_mut().ok_or_else(|| protocol_error("no live run has started"))?;
        let (news, is_closing) = (news.clone(), matches!(self, Self::Close {}));
        let mut outcome = match self {
            Self::Start { .. } => step_until(session, &mut |progress| progress == Progress::CaughtUp),
            Self::Feed { symbol, bars } => {
                bars.resolve(parts).and_then(|bars| session.push(symbol.as_deref(), &bars))
            }
            Self::Wait { seconds } => {
                let started = Instant::now();
                step_until(session, &mut |_| {
                    !lock(&news.0).0.is_empty() || started.elapsed().as_secs_f64() >= seconds
                })
            }
            Self::Close {} => Ok(()),
        };
        let status = session.status();
        if let Some(ended) = run.take_if(|run| is_closing || run.session.has_failed()) {
            outcome = outcome.and(ended.session.finish().map(drop));
        }
        let (events, notices) = mem::take(&mut *lock(&news.0));
        let failure = outcome.err().map(|error| super::error_json(&error));
        let has_ended = run.is_none();
        Ok(WireMessage::new(
            &json!({"events": events, "notices": notices, "status": status, "failure": failure, "has_ended": has_ended}),
        ))
    }
}

fn step_until(session: &mut LiveSession, is_done: &mut dyn FnMut(Progress) -> bool) -> Result<()> {
    loop {
        let progress = session.step(Duration::from_millis(20))?;
        if progress == Progress::End || is_done(progress) {
            return Ok(());
        }
    }
}
