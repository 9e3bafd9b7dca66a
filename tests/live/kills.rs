//! Kills a run again and again, while its exchange and its receivers misbehave.

use std::collections::{BTreeMap, BTreeSet};

use common::live::events;
use common::{exits, list};
use exchange::Faults;
use receiver::StandInReceiver;

use super::*;

const SYMBOLS: [&str; 4] = ["BINANCE:ABCUSDT", "BYBIT:ABCUSDT.P", "OKX:ABCUSDT", "BINANCE:ABCUSDT.P"];
const KILLS_PER_RUN: usize = 10;
const HISTORY: usize = 30;

/// `PINEFORGE_SEEDS=100` makes 200 kills.
#[test]
fn no_bar_is_lost_and_no_event_is_delivered_twice() {
    let seeds = std::env::var("PINEFORGE_SEEDS").map_or(6, |count| count.parse().unwrap());
    thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || {
                (0..usize::div_ceil(seeds, 5)).skip(first).step_by(4).for_each(kill_and_check)
            });
        }
    });
}

fn kill_and_check(seed: usize) {
    let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(seed as u64));
    let bars = synthetic_bars(seed as u64, HISTORY + 8 * KILLS_PER_RUN + 5, HOUR);
    let pine = std::fs::read_to_string(SMA_CROSS).unwrap()
        + "alert(str.tostring(close), alert.freq_once_per_bar_close)\n";
    let (pine, exchange) = (
        folder.write("script.pine", &pine),
        StreamingExchange::start(bars.clone(), HISTORY, Faults::ALL, seed as u64),
    );
    let receivers =
        [0, 1].map(|at| StandInReceiver::seeded(2 * seed as u64 + at, 0.15, Duration::from_millis(60)));
    let start = || {
        let starts = || folder.read("stderr").matches("Each fill is a signal").count();
        let (before, mut command) =
            (starts(), streaming(&pine, SYMBOLS[seed % SYMBOLS.len()], &exchange, bars.len(), &folder));
        command.args(QUICK_CROSS).args([
            "--webhook",
            &receivers[0].url("/"),
            "--webhook",
            &receivers[1].url("/"),
        ]);
        let mut child = spawn(&mut command, &folder);
        wait_until(|| starts() > before || child.try_wait().unwrap().is_some());
        child
    };
    for _ in 0..KILLS_PER_RUN {
        let (mut child, printed) = (start(), folder.read("stdout").len());
        // Half of the kills come just as an event is printed, when its posts are under way.
        let waits_for_event = random.bool();
        for _ in 0..random.usize(8..28) {
            exchange.tick();
            let until = Instant::now() + Duration::from_millis(random.u64(..40));
            while Instant::now() < until && !(waits_for_event && folder.read("stdout").len() > printed) {
                thread::sleep(Duration::from_micros(200));
            }
        }
        assert!(child.try_wait().unwrap().is_none(), "seed {seed}: {}", folder.read("stderr"));
        kill(child, &folder);
    }
    let mut child = start();
    exchange.run(Duration::from_millis(2));
    // The stream may lose the last close, which a stand-in whose bars are long past never makes overdue.
    wait_until(|| exchange.closed() == bars.len());
    exchange.disconnect();
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "seed {seed}: {}", folder.read("stderr"));
    check(seed, &folder, &bars, &receivers);
}

fn check(seed: usize, folder: &Folder, bars: &[Bar], receivers: &[StandInReceiver]) {
    let (journal, log) = (folder.path("journal"), folder.read("stderr"));
    let recorded = events(&exits(0, &mut pineforge(&["journal", &journal, "--events", "--json"])).0);
    let paper = report(0, &["journal", &journal], &[])["live"].take();
    // The exchange's history can lag by two bars, which then come after the warm-up.
    let warm_up = bars.partition_point(|bar| Some(bar.time) <= paper["warmed_up_to"].as_i64());
    assert!((HISTORY - 2..=HISTORY).contains(&warm_up), "seed {seed}");
    let closes: Vec<_> = bars[warm_up..].iter().map(|bar| format!("{} {}", bar.time, bar.close)).collect();
    let alerts = recorded.iter().filter(|event| event["kind"] == "alert");
    assert_eq!(digest(alerts, &["time", "message"]), closes, "seed {seed}");
    assert_eq!(list(&paper["differences"]), &[] as &[Value], "seed {seed}");

    let is_reported = |id: &str, what: &str| {
        log.lines().any(|line| line.contains(&format!("{id} (")) && line.contains(what))
    };
    let printed = digest(&events(&folder.read("stdout")), &["id"]);
    assert_eq!(printed.iter().collect::<BTreeSet<_>>().len(), printed.len(), "seed {seed}");
    for id in digest(&recorded, &["id"]) {
        assert!(printed.contains(&id) || is_reported(&id, "may not have been printed"), "seed {seed}: {id}");
    }
    let signals = digest(recorded.iter().filter(|event| event["signal"] == true), &["id"]);
    for (position, receiver) in receivers.iter().enumerate() {
        let (name, mut answers) = (format!("webhook {}", position + 1), BTreeMap::new());
        for request in receiver.requests().iter().filter(|request| request.may_have_acted()) {
            let id = request.id().to_owned();
            assert!(
                signals.contains(&id) && !is_reported(&id, &format!("did not reach {name}")),
                "seed {seed}: {id}"
            );
            assert_eq!(answers.insert(id, request.status), None, "seed {seed}: {} came twice", request.id());
        }
        for id in &signals {
            assert!(
                answers.get(id) == Some(&Some(200)) || is_reported(id, &name),
                "seed {seed}: {id} is lost to {name}"
            );
        }
    }
}
