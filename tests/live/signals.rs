//! Which events are signals on closed bars, and what receivers get.

use common::exits;
use common::live::events;
use receiver::{Behavior, StandInReceiver};
use serde_json::json;

use super::*;

/// Bars that open at 100, 101 and so on, and reach 2 higher and lower.
fn rising_bars(count: usize, start: i64) -> Vec<Bar> {
    let bar = |index: usize| {
        let open = 100.0 + index as f64;
        Bar {
            time: start + index as i64 * HOUR,
            open,
            high: open + 2.0,
            low: open - 2.0,
            close: open + 1.0,
            volume: 9.0,
        }
    };
    (0..count).map(bar).collect()
}

/// A run that warms up on the first three of `bars`.
fn follow(folder: &Folder, pine: &str, bars: &[Bar]) -> Command {
    let (history, all) = (write_bars(folder, "history.csv", &bars[..3]), write_bars(folder, "all.csv", bars));
    let mut command = pineforge(&["live", &script(folder, pine), &history, "--follow", "-", "--json"]);
    let syminfo = json!({"tickerid": "TEST:ABC", "mintick": 0.01, "session": "24x7"}).to_string();
    command.args(["--syminfo", &folder.write("syminfo.json", &syminfo)]).stdin(File::open(all).unwrap());
    command
}

const ORDERS: &str = r#"strategy("t", default_qty_type = strategy.fixed, default_qty_value = 2)
if bar_index == 2
    strategy.entry("Warm", strategy.long)
if bar_index == 4
    strategy.entry("S", strategy.short, comment = 'a "b"', alert_message = '{{close}}", "x": "{{env.HOME}}')
if bar_index == 5
    strategy.exit("X", "S", stop = 108.5, limit = 50)
    alert("placed")
if bar_index == 8
    strategy.entry("Quiet", strategy.long, disable_alert = true)
plot(close * 2, "Double")"#;

fn bodies(receiver: &StandInReceiver) -> Vec<String> {
    receiver.requests().into_iter().map(|request| request.body).collect()
}

#[test]
fn a_market_order_is_the_signal_and_a_stop_is_learnt_afterwards() {
    let (folder, receiver) = (Folder::new(), StandInReceiver::start());
    let mut command = follow(&folder, ORDERS, &rising_bars(10, START));
    let (stdout, stderr) = exits(0, command.args(["--max-age", "none", "--webhook", &receiver.url("/")]));
    let printed = events(&stdout);
    let expected = [
        "fill buy 2.0 103.0 false true 2.0",
        "order sell 4.0 105.0 true false -2.0",
        "fill sell 4.0 105.0 false true -2.0",
        "order buy 2.0 null false false -2.0",
        "alert null null null true false null",
        "fill buy 2.0 108.5 true true 0.0",
        "order buy 2.0 109.0 false false 2.0",
        "fill buy 2.0 109.0 false true 2.0",
    ];
    assert_eq!(
        digest(&printed, &["kind", "side", "qty", "price", "signal", "after_the_fact", "position"]),
        expected
    );
    assert_eq!(events(&bodies(&receiver).join("\n")), [1, 4, 5].map(|at| printed[at].clone()));
    assert!(
        stderr.contains("It left the position flat") && stderr.contains("buy 2 at the next open"),
        "{stderr}"
    );
}

#[test]
fn a_template_is_filled_and_its_secrets_go_only_to_the_receiver() {
    let (folder, receiver, chat) = (Folder::new(), StandInReceiver::start(), StandInReceiver::start());
    let template = r#"{"key": "{{env.KEY}}", "do": "{{strategy.order.action}} {{ticker}} {{time}}", "qty": {{strategy.order.contracts}},
        "from": "{{strategy.prev_market_position}}", "plot": {{plot("Double")}}, "note": "{{strategy.order.comment}} {{strategy.order.alert_message}}"}"#;
    let mut command = follow(&folder, ORDERS, &rising_bars(6, START));
    command.args([
        "--max-age",
        "none",
        "--send",
        "signals",
        "--message",
        template,
        "--journal",
        &folder.path("journal"),
    ]);
    command.args(["--webhook", "env:HOOK", "--webhook", &chat.url("/api/webhooks/1/hidden")]);
    let (stdout, stderr) = exits(0, command.env("KEY", "hidden").env("HOOK", receiver.url("/hidden")));
    let expected = json!({
        "key": "hidden", "do": "sell ABC 2024-01-01T04:00:00Z", "qty": 4, "from": "long", "plot": 210,
        "note": r#"a "b" {{close}}", "x": "{{env.HOME}}"#,
    });
    assert_eq!(
        digest(&[expected], &["key", "do", "qty", "from", "plot", "note"]),
        digest(
            &[serde_json::from_str(&bodies(&receiver).concat()).unwrap()],
            &["key", "do", "qty", "from", "plot", "note"]
        )
    );
    let journal = String::from_utf8_lossy(&std::fs::read(folder.path("journal")).unwrap()).into_owned();
    assert!(bodies(&chat).concat().contains("sell 4 at market"));
    assert!(![stdout, stderr, journal, bodies(&chat).concat()].concat().contains("hidden"));
}

#[test]
fn the_script_may_give_the_template_but_cannot_read_the_environment() {
    let (folder, receiver) = (Folder::new(), StandInReceiver::start());
    let pine = format!("//@strategy_alert_message {{{{strategy.order.id}}}} {{{{env.HOME}}}}\n{ORDERS}");
    exits(
        0,
        follow(&folder, &pine, &rising_bars(6, START)).args([
            "--max-age",
            "none",
            "--webhook",
            &receiver.url("/"),
        ]),
    );
    assert_eq!(bodies(&receiver), ["S {{env.HOME}}", "placed"]);
}

#[test]
fn only_recent_events_are_sent() {
    let (folder, receiver) = (Folder::new(), StandInReceiver::start());
    let pine = "indicator('t')\nplot(close, 'C')\nalertcondition(true, 'Up', 'at {{plot_0}}')\nalertcondition(true, 'Other')";
    let start = (jiff::Timestamp::now().as_millisecond() / 60_000 - 8 * 60 - 30) * 60_000;
    let mut command = follow(&folder, pine, &rising_bars(8, start));
    let printed = events(&exits(0, command.args(["--webhook", &receiver.url("/"), "--condition", "Up"])).0);
    let chosen = printed.iter().filter(|event| event["signal"] == true);
    assert_eq!(
        digest(chosen, &["message", "late"]),
        ["at 104 true", "at 105 true", "at 106 true", "at 107 false", "at 108 false"]
    );
    assert_eq!(digest(&events(&bodies(&receiver).join("\n")), &["message"]), ["at 107", "at 108"]);
}

#[test]
fn a_restart_without_a_journal_posts_nothing_twice() {
    let (folder, receiver) = (Folder::new(), StandInReceiver::start());
    let start = (jiff::Timestamp::now().as_millisecond() / 60_000 - 5 * 60 - 30) * 60_000;
    for is_restart in [false, true] {
        let mut command = follow(&folder, ORDERS, &rising_bars(5, start));
        assert_eq!(
            exits(0, command.args(["--webhook", &receiver.url("/")])).1.contains("an earlier run posted"),
            is_restart
        );
        assert_eq!(receiver.requests().len(), 1);
    }
}

#[test]
fn trading_may_start_after_the_warm_up() {
    let (folder, pine) = (Folder::new(), "strategy('t')\nstrategy.entry('L', strategy.long, 1)");
    let first = |options: &[&str]| {
        let mut command = follow(&folder, pine, &rising_bars(8, START));
        digest(&events(&exits(0, command.args(options)).0)[..1], &["kind", "price", "position"]).concat()
    };
    assert_eq!(first(&["--trade-from", "2024-01-01T05:00"]), "order 106.0 1.0");
    assert_eq!(first(&["--start-flat", "--journal", &folder.path("journal")]), "order 104.0 1.0");
    exits(
        0,
        follow(&folder, pine, &rising_bars(9, START)).args([
            "--start-flat",
            "--journal",
            &folder.path("journal"),
        ]),
    );
}

#[test]
fn doubtful_options_and_rows_are_named() {
    let (folder, mut bars) = (Folder::new(), rising_bars(9, START));
    bars.drain(4..6);
    let stderr = |code, options: &[&str]| {
        exits(code, follow(&folder, "indicator('t')\nalertcondition(true, 'Up')", &bars).args(options)).1
    };
    assert!(stderr(2, &["--condition", "up"]).contains(r#"its titles are ["Up"]"#));
    assert!(
        !stderr(2, &["--webhook", "http://127.0.0.1:1/a", "http://127.0.0.1:1/hidden"]).contains("hidden")
    );
    let warnings = stderr(0, &["--message", r#"{"a": {"b": {{clsoe}}}, "c": {{plot_0}}}"#]);
    assert_eq!(warnings.matches("is no placeholder").count(), 1, "{warnings}");
    assert!(warnings.contains("lacks the bars from 2024-01-01 04:00"), "{warnings}");
}

#[test]
fn a_post_of_unknown_outcome_is_sent_again_only_on_request() {
    let (folder, receiver) =
        (Folder::new(), StandInReceiver::scripted([Behavior::Throttle(0), Behavior::Answer(500)]));
    let run = |code, options: &[&str]| {
        let mut command = follow(&folder, ORDERS, &rising_bars(5, START));
        command.args([
            "--max-age",
            "none",
            "--webhook",
            &receiver.url("/"),
            "--journal",
            &folder.path("journal"),
        ]);
        exits(code, command.args(options)).1
    };
    assert!(run(1, &[]).contains("may or may not have reached webhook 1"));
    assert!(run(0, &[]).contains("1 earlier post is unknown"));
    let id = receiver.requests()[0].id().to_owned();
    assert_eq!(
        (receiver.requests().len(), digest(common::list(&status(&folder)["undelivered"]), &["id", "state"])),
        (2, vec![format!("{id} unknown")])
    );
    run(0, &["--resend", &id]);
    assert!(run(0, &["--resend", &id]).contains("has been delivered"));
    assert_eq!((receiver.requests().len(), &status(&folder)["undelivered_count"]), (3, &json!(0)));
}

#[test]
fn a_signal_that_the_paper_account_then_refuses_is_reported() {
    let (folder, mut bars) = (Folder::new(), rising_bars(5, START));
    bars[4] = Bar::flat(bars[4].time, 200.0);
    let pine =
        "strategy('t', default_qty_value = 99)\nif bar_index == 3\n    strategy.entry('L', strategy.long)";
    assert!(
        exits(0, &mut follow(&folder, pine, &bars)).1.contains("was a signal, but the paper account refused")
    );
}

#[test]
fn check_names_what_differs_live_and_look_ahead_is_refused() {
    let folder = Folder::new();
    let causes = |lines: &str| {
        let pine = script(
            &folder,
            &format!(
                "strategy('t', commission_value = 1)\n{lines}\nif go\n    strategy.entry('L', strategy.long)"
            ),
        );
        digest(common::list(&report(0, &["check", &pine], &[])["diagnostics"]), &["message"]).concat()
    };
    assert!(
        causes("f() => time > timenow - 1e9\ngo = f()")
            .ends_with("can act differently live, because of `timenow`")
    );
    assert_eq!(causes("go = barstate.isconfirmed\nif barstate.islast\n    label.new(0, 0)"), "");

    let ahead = |timeframe: &str| {
        let request =
            format!("request.security('', '{timeframe}', close, lookahead = barmerge.lookahead_on)");
        follow(
            &folder,
            &format!("strategy('t')\nif {request} > open\n    strategy.entry('L', strategy.long)"),
            &rising_bars(5, START),
        )
    };
    assert!(exits(5, &mut ahead("D")).1.contains("the script looks ahead"));
    exits(0, &mut ahead("60"));
}

#[test]
fn a_runtime_error_ends_the_run_after_the_earlier_events() {
    let folder = Folder::new();
    let pine = "indicator('t')\nalert(str.tostring(bar_index))\nif bar_index == 5\n    runtime.error('boom')";
    for expected in [&["3", "4"][..], &[]] {
        let (stdout, stderr) = exits(
            4,
            follow(&folder, pine, &rising_bars(8, START)).args(["--journal", &folder.path("journal")]),
        );
        assert!(
            digest(&events(&stdout), &["message"]) == expected && stderr.contains("boom"),
            "{stdout}{stderr}"
        );
    }
    assert!(status(&folder)["recent_warnings"].to_string().contains("boom"));
}
