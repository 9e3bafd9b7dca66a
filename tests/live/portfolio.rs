//! Portfolios, and the costs of holding.

use std::collections::BTreeSet;
use std::fs;
use std::io::Write as _;

use common::live::events;
use common::{exits, list, number};

use super::receiver::StandInReceiver;
use super::*;

const BUSY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portfolio/busy.pine");
const PLAN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/portfolio/plan.pine");
const COIN: &str = "syminfo = { type = 'crypto', mintick = 0.01, mincontract = 0.001, session = '24x7' }";
const NAMES: [&str; 3] = ["A", "B", "C"];
const SIGNAL: [&str; 5] = ["symbol", "source", "side", "qty", "position"];

/// Writes the first `counts` bars of each leg, into a folder and into one file.
fn download(folder: &Folder, counts: [usize; 3]) {
    fs::create_dir_all(folder.path("bars")).unwrap();
    let mut all = "symbol,time,open,high,low,close,volume\n".to_owned();
    for ((name, count), seed) in NAMES.iter().zip(counts).zip(1..) {
        let text =
            fs::read_to_string(write_bars(folder, "next", &synthetic_bars(seed, count, HOUR))).unwrap();
        text.lines().skip(1).for_each(|row| writeln!(all, "{name},{row}").unwrap());
        fs::rename(folder.path("next"), folder.path(&format!("bars/{name}.csv"))).unwrap();
    }
    fs::rename(folder.write("next", &all), folder.path("all.csv")).unwrap();
}

fn busy_file(folder: &Folder, bars: &str) -> String {
    let settings = "{ default_qty_type = 'percent_of_equity', default_qty_value = 60 }";
    let rules = format!("script = '{BUSY}'\nmax_positions = 2\npriority = 'Strength'\nsettings = {settings}");
    folder.write("p.toml", &format!("{rules}\n[[legs]]\nbars = '{bars}'\nspread = 0.02\n{COIN}\n"))
}

fn live(folder: &Folder, options: &[&str]) -> Command {
    let mut command = pineforge(&["live", &folder.path("p.toml"), "--journal", &folder.path("journal")]);
    command.args(["--max-age", "none"]).args(options);
    command
}

fn once(folder: &Folder) -> (Vec<Value>, String) {
    let (stdout, stderr) = exits(0, &mut live(folder, &["--once", "--json"]));
    (events(&stdout), stderr)
}

fn signals(events: &[Value]) -> Vec<String> {
    digest(events.iter().filter(|event| event["signal"] == true), &SIGNAL)
}

#[track_caller]
fn assert_equals_backtest(folder: &Folder) -> Value {
    let paper = report(0, &["journal", &folder.path("journal")], &[]);
    let backtest = report(0, &["portfolio", &folder.path("p.toml")], &[]);
    assert_eq!([&paper["trades"], &paper["account"]], [&backtest["trades"], &backtest["account"]]);
    assert!(list(&paper["live"]["differences"]).is_empty());
    paper
}

#[test]
fn a_job_on_fresh_downloads_makes_the_trades_of_the_backtest() {
    for bars in ["bars", "all.csv"] {
        let folder = Folder::new();
        busy_file(&folder, bars);
        let run = |count| {
            download(&folder, [count; 3]);
            once(&folder).0
        };
        let (printed, paper) = ([40, 41, 41, 200].map(run).concat(), assert_equals_backtest(&folder));
        assert!(list(&paper["portfolio"]["legs"]).iter().all(|leg| leg["refused_orders"] != 0));
        assert_eq!(BTreeSet::from_iter(digest(&printed, &["id"])).len(), printed.len());
        assert!(signals(&printed).len() > 40);
        let positions = list(&status(&folder)["legs"])
            .iter()
            .map(|leg| leg["account"]["position"].clone())
            .collect::<Vec<_>>();
        assert!(positions.iter().eq(list(&paper["portfolio"]["legs"]).iter().map(|leg| &leg["position"])));
    }
}

#[test]
fn once_warns_of_a_missing_bar_and_runs_it_late() {
    let folder = Folder::new();
    busy_file(&folder, "bars");
    let run = |counts| {
        download(&folder, counts);
        once(&folder).1
    };
    run([40; 3]);
    let said = run([42, 40, 42]);
    assert!(said.contains("there is no bar of B") && said.contains("The last bar of B is missing"), "{said}");
    assert!(run([43; 3]).contains("so it runs late"));
    assert_eq!(
        digest(list(&status(&folder)["legs"]), &["bar_time"]),
        vec![(START + 42 * HOUR).to_string(); 3]
    );
    fs::remove_file(folder.path("bars/A.csv")).unwrap();
    assert!(once(&folder).1.contains("no longer any bars of A"));
    fs::copy(folder.path("bars/B.csv"), folder.path("bars/D.csv")).unwrap();
    assert!(exits(2, &mut live(&folder, &["--once"])).1.contains("no leg D"));
}

#[test]
fn growing_files_are_followed_through_kills() {
    for (seed, bars) in [(1, "bars"), (2, "all.csv")] {
        let (folder, mut random) = (Folder::new(), fastrand::Rng::with_seed(seed));
        busy_file(&folder, bars);
        download(&folder, [40; 3]);
        once(&folder);
        for count in [60, 80, 100, 120] {
            let starts = || folder.read("stderr").matches("The journal ends").count();
            let (before, mut child) =
                (starts(), spawn(&mut live(&folder, &["--json", "--feed-wait=60"]), &folder));
            wait_until(|| starts() > before || child.try_wait().unwrap().is_some());
            download(&folder, [count, count - random.usize(1..9), count]);
            thread::sleep(Duration::from_millis(random.u64(..30)));
            download(&folder, [count; 3]);
            if count == 120 {
                wait_until(|| status(&folder)["live_bars"] == 80 || child.try_wait().unwrap().is_some());
            }
            kill(child, &folder);
        }
        assert_equals_backtest(&folder);
        let printed = digest(&events(&folder.read("stdout")), &["id"]);
        assert_eq!(BTreeSet::from_iter(&printed).len(), printed.len());
    }
}

/// Starts a run on two daily bars of each leg, and returns the events of the rest. Each leg has its keys and its closes.
fn run_plan(folder: &Folder, top: &str, legs: &[(&str, &[f64])]) -> Vec<Value> {
    let leg =
        |((keys, _), name): (&(&str, _), &str)| format!("[[legs]]\nbars = '{name}.csv'\n{COIN}\n{keys}\n");
    folder.write(
        "p.toml",
        &format!("script = '{PLAN}'\n{top}\n{}", legs.iter().zip(NAMES).map(leg).collect::<String>()),
    );
    let run = |count: usize| {
        for ((_, closes), name) in legs.iter().zip(NAMES) {
            folder.days(&format!("{name}.csv"), &closes[..count.min(closes.len())]);
        }
        once(folder).0
    };
    [2, usize::MAX].map(run).concat()
}

#[test]
fn a_refused_entry_is_no_signal_and_a_refused_reversal_only_closes() {
    let folder = Folder::new();
    let pine = "strategy('t')\n//@strategy_alert_message {{ticker}} {{interval}} {{strategy.order.alert_message}}.\n\
        if bar_index == 2\n    strategy.entry('L', strategy.long, 3, alert_message = 'buy')\n\
        if bar_index == 3\n    strategy.entry('S', strategy.short, 30, alert_message = 'go short')";
    script(&folder, pine);
    let flat = &[100.0; 5][..];
    let legs = [
        ("inputs = { Enter = 2, Quantity = 5 }", flat),
        ("script = 'script.pine'", flat),
        ("inputs = { Enter = 2, Quantity = 4 }", flat),
    ];
    let printed = run_plan(&folder, "", &legs);
    assert_eq!(signals(&printed), ["A entry buy 5.0 5.0", "B entry buy 3.0 3.0", "B entry sell 3.0 0.0"]);
    let orders = printed.iter().filter(|event| event["kind"] == "order");
    assert_eq!(digest(orders, &["message"]), ["", "B 1D buy.", "B 1D ."]);
    assert_equals_backtest(&folder);
}

#[test]
fn each_legs_signal_is_posted_once_and_exits_come_first() {
    let (folder, receiver) = (Folder::new(), StandInReceiver::start());
    let legs = [
        ("inputs = { Enter = 3, Quantity = 7 }", &[100.0; 2][..]),
        ("inputs = { Enter = 2, Leave = 3, Quantity = 8 }", &[100.0; 2]),
    ];
    run_plan(&folder, "", &legs);
    for name in ["A.csv", "B.csv"] {
        folder.days(name, &[100.0; 6]);
    }
    let template =
        "{{ticker}} {{strategy.order.action}} {{strategy.order.contracts}} {{strategy.position_size}}";
    for _ in 0..2 {
        exits(0, &mut live(&folder, &["--once", "--webhook", &receiver.url("/"), "--message", template]));
    }
    let bodies: Vec<_> = receiver.requests().into_iter().map(|request| request.body).collect();
    assert_eq!(bodies, ["B buy 8 8", "B sell 8 0", "A buy 7 7"]);
}

#[test]
fn a_signal_that_a_gap_refuses_is_followed_by_a_warning() {
    let folder = Folder::new();
    let flat = &[100.0; 3][..];
    let printed = run_plan(
        &folder,
        "",
        &[("inputs = { Enter = 2, Quantity = 9 }", flat), ("inputs = { Enter = -1 }", flat)],
    );
    assert_eq!(signals(&printed), ["A entry buy 9.0 9.0"]);
    folder.days("B.csv", &[100.0; 4]);
    folder
        .write("A.csv", &format!("{}{},120,120,120,120,1000000\n", folder.read("A.csv"), START + 72 * HOUR));
    let (printed, said) = once(&folder);
    assert!(
        printed.is_empty() && said.contains("A: the order `In`") && said.contains("was a signal"),
        "{said}"
    );
    assert_eq!(status(&folder)["legs"][0]["account"]["position"], 0.0);
    assert_equals_backtest(&folder);
}

#[test]
fn the_warm_up_sells_only_a_leg_that_has_been_silent_for_over_thirty_days() {
    let folder = Folder::new();
    let legs =
        NAMES.map(|name| format!("[[legs]]\nbars = '{name}.csv'\n{COIN}\ninputs = {{ Quantity = 1 }}\n"));
    folder.write("p.toml", &format!("script = '{PLAN}'\n{}", legs.concat()));
    for (name, days) in [("A.csv", 40), ("B.csv", 11), ("C.csv", 8)] {
        folder.days(name, &vec![100.0; days]);
    }
    once(&folder);
    let position = |leg: &Value| number(&leg["account"]["position"]);
    assert_eq!(list(&status(&folder)["legs"]).iter().map(position).collect::<Vec<_>>(), [1.0, 1.0, 0.0]);
}

#[test]
fn an_unfinished_last_row_of_each_symbol_is_left_for_the_next_run() {
    let folder = Folder::new();
    busy_file(&folder, "all.csv");
    // The last bar has half an hour to go, whenever the test runs.
    let last_open = (jiff::Timestamp::now().as_millisecond() - HOUR / 2) / 1000 * 1000;
    let write = |count: i64| {
        let rows = NAMES.iter().flat_map(|name| {
            (0..count).map(move |bar| format!("{name},{},100,101,99,100,5\n", last_open - (39 - bar) * HOUR))
        });
        folder.write(
            "all.csv",
            &format!("symbol,time,open,high,low,close,volume\n{}", rows.collect::<String>()),
        );
    };
    for count in [30, 40] {
        write(count);
        once(&folder);
    }
    assert_eq!(
        digest(list(&status(&folder)["legs"]), &["bar_time"]),
        vec![(last_open - HOUR).to_string(); 3]
    );
}

#[test]
fn funding_rates_that_come_during_a_run_are_paid() {
    let (folder, bars) = (Folder::new(), synthetic_bars(3, 120, HOUR));
    let write = |count: usize| {
        let rows = (0..=count as i64 / 8).map(|index| format!("{},0.001\n", START + index * 8 * HOUR));
        let rates = folder.write("next", &format!("timestamp,rate\n{}", rows.collect::<String>()));
        fs::rename(rates, folder.path("rates.csv")).unwrap();
        fs::rename(write_bars(&folder, "next", &bars[..count]), folder.path("A.csv")).unwrap();
    };
    let leg = format!("[[legs]]\nbars = 'A.csv'\nfunding = 'rates.csv'\n{COIN}");
    folder.write("p.toml", &format!("script = '{PLAN}'\n{leg}\ninputs = {{ Enter = 45, Quantity = 2 }}\n"));
    write(40);
    let mut child = spawn(&mut live(&folder, &["--json"]), &folder);
    wait_until(|| folder.read("stderr").contains("The warm-up ends") || child.try_wait().unwrap().is_some());
    write(120);
    wait_until(|| status(&folder)["live_bars"] == 80 || child.try_wait().unwrap().is_some());
    kill(child, &folder);
    assert!(number(&assert_equals_backtest(&folder)["account"]["funding_paid"]) > 1.0);
}

#[test]
fn a_margin_call_is_one_signal_at_the_close_that_brings_it() {
    for (leave, expected) in [
        (-1, &["A entry buy 20.0 20.0", "A margin call sell 8.889 11.111"][..]),
        (3, &["A entry buy 20.0 20.0", "A close_all sell 20.0 0.0"]),
    ] {
        let (folder, keys) =
            (Folder::new(), format!("inputs = {{ Enter = 2, Quantity = 20, Leave = {leave} }}"));
        let printed = run_plan(&folder, "leverage = 2", &[(&keys, &[100.0, 100.0, 100.0, 90.0, 90.0])]);
        assert_eq!(signals(&printed), expected);
        assert_eq!(status(&folder)["legs"][0]["account"]["position"], if leave < 0 { 11.111 } else { 0.0 });
        assert_equals_backtest(&folder);
    }
}

#[test]
fn a_silent_leg_holds_up_a_coarser_one_only_for_the_wait() {
    let (folder, bars) = (Folder::new(), synthetic_bars(1, 80, HOUR));
    let legs = format!(
        "[[legs]]\nbars = 'A.csv'\nfollow = 'new.csv'\n{COIN}\n[[legs]]\nbars = 'B.csv'\ntimeframe = '4h'\n{COIN}"
    );
    folder.write("p.toml", &format!("script = '{BUSY}'\n{legs}\n"));
    ["A.csv", "B.csv"].iter().for_each(|name| drop(write_bars(&folder, name, &bars[..42])));
    let mut child =
        spawn(&mut live(&folder, &["--json", "--feed-wait=0.1", "--to=2024-01-04T08:00"]), &folder);
    wait_until(|| folder.read("stderr").contains("The warm-up ends") || child.try_wait().unwrap().is_some());
    let rows = fs::read_to_string(write_bars(&folder, "rest", &bars[42..])).unwrap();
    let mut file = File::options().append(true).open(folder.path("B.csv")).unwrap();
    file.write_all(rows.split_once('\n').unwrap().1.as_bytes()).unwrap();
    wait_until(|| {
        folder.read("stderr").contains("there is no bar of A") || child.try_wait().unwrap().is_some()
    });
    fs::rename(folder.path("rest"), folder.path("new.csv")).unwrap();
    assert!(child.wait().unwrap().success(), "{}", folder.read("stderr"));
    let last_bars = [79, 76].map(|hour| (START + hour * HOUR).to_string());
    assert_eq!(digest(list(&status(&folder)["legs"]), &["bar_time"]), last_bars);
    // Orders of a fixed size do not depend on when the other leg runs.
    assert!(list(&report(0, &["journal", &folder.path("journal")], &[])["live"]["differences"]).is_empty());
}

#[test]
fn one_script_pays_its_spread_borrow_and_funding() {
    let (folder, bars) = (Folder::new(), synthetic_bars(3, 200, HOUR));
    let (file, rates) = (folder.path("bars.csv"), folder.path("rates.csv"));
    let costs = [&["--spread=0.05%", "--borrow-rate=3%", "--funding", &rates][..], &QUICK_CROSS].concat();
    for count in [50, 120, 200] {
        write_bars(&folder, "bars.csv", &bars[..count]);
        let rows = (0..=count as i64 / 8).map(|index| format!("{},0.001\n", START + index * 8 * HOUR));
        folder.write("rates.csv", &format!("timestamp,rate\n{}", rows.collect::<String>()));
        exits(
            0,
            pineforge(&["live", SMA_CROSS, &file, "--once", "--journal", &folder.path("journal")])
                .args(&costs),
        );
    }
    let paper = report(0, &["journal", &folder.path("journal")], &[]);
    assert_eq!(paper["account"], report(0, &["run", SMA_CROSS, &file], &costs)["account"]);
    assert!(["funding", "spread"].iter().all(|cost| number(&paper["account"]["holding_costs"][cost]) != 0.0));
}

#[test]
fn legs_on_an_exchange_run_on_its_closed_bars() {
    let folder = Folder::new();
    let exchange = StreamingExchange::start(synthetic_bars(1, 70, HOUR), 30, exchange::Faults::NONE, 0);
    let leg = |fast| format!("[[legs]]\nbars = 'BINANCE:ABCUSDT'\ninputs = {{ Fast = {fast} }}\n");
    folder.write("p.toml", &format!("script = '{BUSY}'\n{}{}", leg(2), leg(4)));
    let mut command =
        live(&folder, &["--json", "--timeframe=1h", "--from=2024-01-01", "--to=2024-01-03T22:00"]);
    let mut child =
        spawn(command.envs(exchange.env()).env("PINEFORGE_BARS_DIR", folder.path("downloads")), &folder);
    wait_until(|| folder.read("stderr").contains("The warm-up ends") || child.try_wait().unwrap().is_some());
    exchange.wait_for_subscriber();
    exchange.run(Duration::from_millis(2));
    assert!(child.wait().unwrap().success(), "{}", folder.read("stderr"));
    assert_eq!(status(&folder)["live_bars"], 40);
    assert!(digest(&events(&folder.read("stdout")), &["kind", "signal"]).contains(&"order true".into()));
    assert!(list(&report(0, &["journal", &folder.path("journal")], &[])["live"]["differences"]).is_empty());
}
