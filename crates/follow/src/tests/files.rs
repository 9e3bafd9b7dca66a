//! Following the main feed's file as it changes.

use super::*;

#[test]
fn a_file_may_appear_grow_by_halves_of_lines_and_be_truncated_or_replaced() {
    let fixture = Fixture::hourly(5);
    let mut follower = fixture.start();
    expect(&mut follower, &["notice: does not exist yet", "CaughtUp"]);
    let row = hourly([6]);
    fixture.append("new.csv", &format!("{}{}", hourly(3..6), row.trim_end()));
    expect(&mut follower, &["5"]);
    expect_nothing(&mut follower);
    fixture.append("new.csv", &format!("\n{HEADER}{}", hourly([7])));
    expect(&mut follower, &["6", "7"]);
    fs::write(fixture.path("new.csv"), hourly([8])).unwrap();
    expect(&mut follower, &["8"]);
    fixture.replace("new.csv", &hourly(0..10));
    expect(&mut follower, &["9"]);
    fixture.replace("new.csv", &hourly([12]));
    expect(&mut follower, &["notice: no longer reaches back", "12"]);
    fixture.append("new.csv", &(hourly([11]) + &hourly([12]).replace(".5,", ".75,")));
    expect(&mut follower, &["notice: other prices for the bar of 2024-01-01 12:00", "notice: too late"]);
}

#[test]
fn a_header_in_another_order_and_with_another_separator_is_obeyed() {
    let mut fixture = Fixture::hourly(5);
    fixture.request.once = true;
    fixture.append("new.csv", "My bars\nclose;low;high;open;date\n2,5;1;4;3;2024-01-01T05:00Z");
    let bar = closed_bars(&read_to_end(&mut fixture.start()).0, FeedId::Main).next().unwrap();
    assert_eq!((bar.time, bar.open, bar.high, bar.low, bar.close), (START + 5 * HOUR, 3.0, 4.0, 1.0, 2.5));
}

#[test]
fn rows_after_a_history_that_is_not_text_need_a_header_or_the_plain_order() {
    let json: Vec<_> = hourly(0..5).lines().map(|row| format!("[{row}]")).collect();
    let fixture = Fixture::new(&format!("[{}]", json.join(",")));
    fixture.append("new.csv", &hourly(5..7));
    expect(&mut fixture.start(), &["5", "6", "CaughtUp"]);
    fixture.replace("new.csv", "1,2,2024-01-01T05:00Z\n");
    expect(&mut fixture.start(), &["error: need a header"]);
}

#[test]
fn a_bad_row_ends_the_run_after_the_good_ones() {
    let time = START + 7 * HOUR;
    for (row, error) in [
        (format!("{time},1,x,1,1,1"), "error: new.csv: row 3: the high `x` is not a number"),
        (format!("{time},1,2,1,1"), "error: row 3: it ends before the volume"),
        ("oops".into(), "error: row 3: `oops` is not a bar"),
        (
            "01/02/2024 07:00,1,2,1,1,1".into(),
            "error: row 3: the dates could have the day or the month first",
        ),
    ] {
        let fixture = Fixture::hourly(5);
        fixture.append("new.csv", &format!("{}{row}\n{}", hourly(5..7), hourly([8])));
        expect(&mut fixture.start(), &["5", "6", error]);
    }
}

#[test]
fn history_itself_can_be_followed_and_its_lines_are_counted_on() {
    let mut fixture = Fixture::hourly(5);
    fixture.request.follow = Some(fixture.request.market.bars.clone());
    let mut follower = fixture.start();
    expect(&mut follower, &["CaughtUp"]);
    fixture.append("bars.csv", &(hourly([5]) + "1,2\n"));
    expect(&mut follower, &["5", "error: bars.csv: row 8"]);
}

#[test]
fn an_unfinished_last_bar_is_replaced_confirmed_or_left_for_the_next_run() {
    let start = now_millis() - 4 * HOUR - HOUR / 2;
    let mut fixture = Fixture::new(&rows_from(start, HOUR, 0..5));
    fixture.request.market.as_given = true;
    fixture.request.once = true;
    assert_eq!(fixture.history().market.chart.bars.len(), 4);
    let closes = |rows: &str| {
        fixture.replace("new.csv", rows);
        let (updates, notices) = read_to_end(&mut fixture.start());
        (closed_bars(&updates, FeedId::Main).map(|bar| bar.close).collect::<Vec<_>>(), notices.concat())
    };
    // The followed rows are taken as closed, and so come early.
    let early = |(closes, notice): (Vec<f64>, String)| notice.contains("before its close").then_some(closes);
    assert_eq!(early(closes(&rows_from(start, HOUR, [4]).replace(".5,", ".75,"))), Some(vec![104.75]));
    assert_eq!(early(closes(&rows_from(start, HOUR, [5]))), Some(vec![104.5, 105.5]));
    assert!(
        matches!(closes(""), (bars, notice) if bars.is_empty() && notice.contains("left for the next run"))
    );
    // The row was written during its bar, so time alone does not finish it.
    assert_eq!(history(&load(&fixture.request.market), start + DAY).unwrap().market.chart.bars.len(), 4);
}

#[test]
fn a_last_bar_that_runs_through_midnight_is_unfinished_until_its_end() {
    let mut fixture = Fixture::new(&rows_from(START + HOUR / 2, HOUR, 20..24));
    fixture.request.market.as_given = true;
    let finished = |now| history(&load(&fixture.request.market), now).unwrap().market.chart.bars.len();
    assert_eq!([finished(START + DAY + HOUR / 4), finished(START + DAY + HOUR / 2)], [3, 4]);
}

#[test]
fn a_restart_goes_on_from_its_tail_and_stops_at_the_end_of_the_range() {
    let mut fixture = Fixture::hourly(5);
    let mut tail = MarketTail::new(&fixture.history());
    fixture.append("new.csv", &hourly(5..9000));
    fixture.request.market.to = Some(START + 8000 * HOUR);
    let (updates, _) = read_to_end(&mut fixture.start());
    assert_eq!(updates.len(), 7995);
    updates[..7993].iter().for_each(|update| tail.add(update));
    expect(&mut fixture.restart(tail).unwrap(), &["7998", "7999", "CaughtUp", "End"]);
}

#[test]
fn a_split_asks_for_a_new_journal() {
    let days = |prices: &[(f64, f64)]| {
        let row = |(day, (price, split)): (usize, &(f64, f64))| {
            format!("2024-01-{:02},{price},{},{price},{price},7,{split}\n", day + 1, price * 1.01)
        };
        "date,open,high,low,close,volume,stock splits\n".to_owned()
            + &prices.iter().enumerate().map(row).collect::<String>()
    };
    let fixture = Fixture::new(&days(&[(100.0, 0.0); 3]));
    let tail = MarketTail::new(&fixture.history());
    let raw = days(&[(100.0, 0.0), (100.0, 0.0), (100.0, 0.0), (101.0, 0.0), (50.0, 2.0)]);
    fixture.replace("new.csv", &raw);
    let mut follower = fixture.start();
    assert!(
        matches!(follower.next(Duration::from_secs(10)), Ok(Some(Arrival::Updates(bars))) if bars.len() == 1)
    );
    expect(&mut follower, &["error: has a split at 2024-01-05"]);
    for reloaded in [raw, days(&[(50.0, 0.0); 4])] {
        fixture.replace("bars.csv", &reloaded);
        let error = fixture.restart(tail.clone()).err().unwrap();
        assert!(
            error.message.contains("0.5 times") && error.hint.unwrap().contains("new journal"),
            "{}",
            error.message
        );
    }
}

#[test]
fn a_restart_reads_dates_with_the_hours_of_the_run() {
    let days = |count| (1..=count).map(|day| format!("2024-01-0{day},10,11,9,10,7\n")).collect::<String>();
    let mut fixture = Fixture::new(&days(3));
    (fixture.request.follow, fixture.request.once) = (None, true);
    let syminfo = &mut fixture.request.market.syminfo;
    (syminfo.timezone, syminfo.session) = (Some("UTC".into()), Some("0900-1700".into()));
    let tail = MarketTail::new(&fixture.history());
    fixture.request.market.syminfo.session = Some("1000-1700".into());
    fixture.replace("bars.csv", &days(4));
    expect(&mut fixture.restart(tail).unwrap(), &["81", "CaughtUp", "End"]);
}

#[test]
fn a_pipe_is_read_only_as_fast_as_its_bars_are_taken() {
    struct EndlessRows(Arc<std::sync::atomic::AtomicI64>);
    impl std::io::Read for EndlessRows {
        fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
            let next = self.0.fetch_add(500, std::sync::atomic::Ordering::Relaxed);
            hourly(next..next + 500).as_bytes().read(buffer)
        }
    }
    let mut fixture = Fixture::hourly(5);
    fixture.request.follow = None;
    let (mut follower, loaded) = (fixture.start(), load(&fixture.request.market));
    let record = &load_record(&loaded).unwrap().main;
    let decoder = start::decoder(&fixture.request.market, record, &loaded.market.chart, &[]).unwrap();
    let (outbox, task, rows) = (follower.inbox.outbox(None), follower.task.clone(), Arc::default());
    let (reader, mut pipe) = (
        reader::RowReader { name: "pipe".into(), decoder, outbox, once: false, task },
        EndlessRows(Arc::clone(&rows)),
    );
    let thread = std::thread::spawn(move || reader.follow_pipe(&mut pipe));
    for _ in 0..5 {
        follower.next(Duration::from_secs(10)).unwrap().unwrap();
    }
    std::thread::sleep(Duration::from_millis(200));
    assert!(rows.load(std::sync::atomic::Ordering::Relaxed) < 12_000);
    drop(follower);
    thread.join().unwrap().unwrap();
}
