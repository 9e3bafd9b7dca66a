//! Restarts, cron jobs and reports.

use std::fs;

use common::live::events;
use common::{exits, list};

use super::*;

fn once(folder: &Folder, bars: &[Bar], options: &[&str]) -> Command {
    let mut command = pineforge(&["live", SMA_CROSS, &write_bars(folder, "bars.csv", bars), "--once"]);
    command.args(["--journal", &folder.path("journal")]).args(QUICK_CROSS).args(options);
    command
}

#[test]
fn a_job_that_runs_now_and_then_gives_each_event_once() {
    let (bars, [steps, whole]) = (synthetic_bars(3, 200, HOUR), [(); 2].map(|()| Folder::new()));
    let run = |folder, range| exits(0, &mut once(folder, &bars[range], &["--json"])).0;
    // The later files have lost their first rows, as a download of the last few days does.
    let in_steps = [0..50, 0..51, 0..51, 20..120, 100..200].map(|range| run(&steps, range)).concat();
    let at_once = [0..50, 0..200].map(|range| run(&whole, range)).concat();
    let fields = ["id", "kind", "side", "qty", "price"];
    assert!(in_steps.lines().count() > 40);
    assert_eq!(digest(&events(&in_steps), &fields), digest(&events(&at_once), &fields));
    assert_eq!(
        exits(0, &mut pineforge(&["journal", &steps.path("journal"), "--events", "--json"])).0,
        in_steps
    );

    let (paper, backtest) = (
        report(0, &["journal", &steps.path("journal")], &[]),
        report(0, &["run", SMA_CROSS, &whole.path("bars.csv")], &QUICK_CROSS),
    );
    assert_eq!((&paper["account"], list(&paper["live"]["differences"])), (&backtest["account"], &[][..]));
    let status = status(&steps);
    assert_eq!(
        (&status["account"]["position"], &status["live_bars"]),
        (&backtest["account"]["position"], &150.into())
    );
    assert!(
        (common::number(&status["account"]["equity"]) - common::number(&backtest["account"]["final_equity"]))
            .abs()
            < 1e-6
    );
}

#[test]
fn once_says_what_to_place() {
    let (folder, bars) = (Folder::new(), synthetic_bars(3, 60, HOUR));
    let pine = script(&folder, "strategy('t')\nstrategy.entry('Dip', strategy.long, 3, limit = 50)");
    let text =
        exits(0, &mut pineforge(&["live", &pine, &write_bars(&folder, "bars.csv", &bars), "--once"])).0;
    assert!(text.contains("To place\nDip   entry   buy 3, limit 50"), "{text}");
}

#[test]
fn a_journal_belongs_to_one_run() {
    let (folder, bars) = (Folder::new(), synthetic_bars(3, 80, HOUR));
    [50, 80].into_iter().for_each(|count| drop(exits(0, &mut once(&folder, &bars[..count], &[]))));
    let journal = fs::read(folder.path("journal")).unwrap();
    let others =
        [(["--set", "slippage=1"], "other inputs or settings"), (["--timeframe", "2h"], "on timeframe 60")];
    for (options, what) in others {
        assert!(exits(2, &mut once(&folder, &bars, &options)).1.contains(what));
    }
    assert_eq!(fs::read(folder.path("journal")).unwrap(), journal);

    let mut follows = pineforge(&["live", SMA_CROSS, &folder.path("bars.csv"), "--follow", "-", "--json"]);
    let mut running = spawn(follows.args(["--journal", &folder.path("journal")]).args(QUICK_CROSS), &folder);
    wait_until(|| folder.read("stderr").contains("The journal ends"));
    assert!(exits(2, &mut once(&folder, &bars, &[])).1.contains("another run is using"));
    assert_eq!(status(&folder)["is_running"], true);
    assert!(running.wait().unwrap().success());

    folder.write("journal", "my notes\n");
    assert!(exits(2, &mut once(&folder, &bars, &[])).1.contains("is not the journal of a live run"));
    assert_eq!(folder.read("journal"), "my notes\n");
}

#[test]
fn a_journal_that_was_cut_anywhere_goes_on_to_the_same_events() {
    let (folder, bars, mut random) =
        (Folder::new(), synthetic_bars(4, 90, HOUR), fastrand::Rng::with_seed(1));
    let all_events = |counts: &[usize]| {
        counts.iter().for_each(|&count| drop(exits(0, &mut once(&folder, &bars[..count], &[]))));
        let listed = exits(0, &mut pineforge(&["journal", &folder.path("journal"), "--events", "--json"])).0;
        digest(&events(&listed), &["id", "qty", "price"])
    };
    let (expected, journal) = (all_events(&[30, 50, 70, 90]), fs::read(folder.path("journal")).unwrap());
    for length in [0, 5, 500].into_iter().chain((0..6).map(|_| random.usize(..journal.len()))) {
        fs::write(folder.path("journal"), &journal[..length]).unwrap();
        assert_eq!(all_events(&[30, 90]), expected, "cut at {length}");
    }
}

#[test]
fn a_restart_stops_where_the_events_would_differ() {
    let folder = Folder::new();
    let pine = script(
        &folder,
        "indicator('t')\nalert(str.tostring(request.security('', 'W', close)), alert.freq_once_per_bar_close)",
    );
    let mut bars = synthetic_bars(5, 28, 24 * HOUR);
    // The days are weekdays, and 19 January is a Friday.
    bars.retain(|bar| (bar.time - START) / (24 * HOUR) % 7 < 5 && bar.time != START + 18 * 24 * HOUR);
    let run = |code, count: usize, holidays: &str| {
        let syminfo =
            format!(r#"{{"session": "0000-0000:23456", "timezone": "Etc/UTC", "holidays": [{holidays}]}}"#);
        let mut command =
            pineforge(&["live", &pine, &write_bars(&folder, "bars.csv", &bars[..count]), "--once"]);
        exits(
            code,
            command.args([
                "--journal",
                &folder.path("journal"),
                "--syminfo",
                &folder.write("syminfo.json", &syminfo),
            ]),
        )
        .1
    };
    assert!(run(0, 10, "").contains("no coming holiday"));
    assert!(!run(0, bars.len(), r#""2024-12-25""#).contains("no coming holiday"));
    assert!(run(4, bars.len(), r#""2024-01-19""#).contains("from the bar of 2024-01-18"));
}

#[test]
fn files_that_name_no_symbol_have_ids_of_their_own() {
    let first_id = |seed| {
        let (folder, bars) = (Folder::new(), synthetic_bars(seed, 60, HOUR));
        let printed =
            [30, 60].map(|count| exits(0, &mut once(&folder, &bars[..count], &["--json"])).0).concat();
        digest(&events(&printed), &["id"])[0][..12].to_owned()
    };
    assert_ne!(first_id(1), first_id(2));
}

#[test]
fn a_first_dividend_does_not_end_a_daily_job() {
    let (folder, bars) = (Folder::new(), synthetic_bars(6, 41, 24 * HOUR));
    for (count, factor) in [(40, 1.0), (41, 0.99)] {
        let row = |(at, bar): (usize, &Bar)| {
            let (Bar { time, open, high, low, close, .. }, factor) =
                (bar, if at < 40 { factor } else { 1.0 });
            format!("{time},{open},{high},{low},{close},{},1000\n", close * factor)
        };
        let rows: String = bars[..count].iter().enumerate().map(row).collect();
        let file = folder.write("bars.csv", &format!("Date,Open,High,Low,Close,Adj Close,Volume\n{rows}"));
        exits(0, &mut pineforge(&["live", SMA_CROSS, &file, "--once", "--journal", &folder.path("journal")]));
    }
    assert_eq!(status(&folder)["live_bars"], 1);
}
