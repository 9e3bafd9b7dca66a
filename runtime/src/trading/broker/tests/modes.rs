//! Tests of fills at the close, recalculation, the magnifier, run options and risk rules.

use super::*;

const RISING: [i32; 4] = [100, 110, 98, 106];

#[test]
fn orders_can_fill_at_the_close() {
    let test = BrokerTest::on(&[RISING, RISING]);
    let steps: [fn(&mut Trader); 2] = [
        |b| b.buy(Entry { limit: 108.0, ..order(A) }),
        |b| b.close_all(&Close { immediately: true, ..Close::default() }),
    ];
    assert_eq!(list(&test.steps(&steps)), ["+1 A 1@100 > Close position order 1@106"]);
    let on_close = test.with("process_orders_on_close=true");
    assert_eq!(list(&on_close.steps(&steps)), ["+1 A 0@106 > Close position order 1@106"]);
}

#[test]
fn a_script_that_enters_on_every_run_fills_four_times_a_bar() {
    let test = BrokerTest::on(&[FLAT, RISING]).with("calc_on_order_fills=true pyramiding=9");
    let prices: Vec<f64> =
        test.run(|b, _| b.buy(order(A))).trades.iter().map(|trade| trade.entry_price).collect();
    assert_eq!(prices, [100.0, 100.0, 98.0, 110.0]);
}

#[test]
fn every_history_tick_shows_the_bar_so_far() {
    let test = BrokerTest::on(&[RISING]).with("calc_on_every_history_tick=true");
    let (Trader { mut broker, mut account }, bar) = (test.start(), test.market.chart.bars[0]);
    broker.begin_bar(0, &bar, &mut account);
    let views: Vec<_> = std::iter::from_fn(|| broker.step_to_next_run(&bar, &mut account))
        .map(|bar| [bar.high, bar.low, bar.close, bar.volume])
        .collect();
    assert_eq!(views, [[100.0, 100.0, 100.0, 2.0], [100.0, 98.0, 98.0, 4.0], [110.0, 98.0, 110.0, 6.0]]);
}

fn bracketed(broker: &mut Trader) {
    broker.buy(order(A));
    broker.exit(&Exit { limit: 108.0, stop: 99.0, ..exit(X) });
}

#[test]
fn the_magnifier_follows_finer_bars_and_counts_the_bars_without_any() {
    let mut test = BrokerTest::on(&[FLAT, RISING]).with("use_bar_magnifier=true");
    let plain = test.steps(&[bracketed]);
    assert_eq!(list(&plain), ["+1 A 1@100 > X 1@99"]);
    assert_eq!(plain.notes.bars_not_magnified, 2);
    let halves = [FLAT, FLAT, [100, 110, 100, 104], [104, 106, 98, 106]];
    test.market.feeds.push(feed(Timeframe::Minutes(30), &halves));
    let magnified = test.steps(&[bracketed]);
    assert_eq!(list(&magnified), ["+1 A 1@100 > X 1@108"]);
    let Notes { magnifier_sub_bars_total, ambiguous_exits, bars_not_magnified, .. } = magnified.notes;
    assert_eq!((magnifier_sub_bars_total, ambiguous_exits, bars_not_magnified), (4, 0, 0));
}

#[test]
fn a_finer_bar_that_straddles_two_belongs_to_the_later() {
    let mut test = BrokerTest::every(Timeframe::Minutes(15), &[FLAT, FLAT]).with("use_bar_magnifier=true");
    let mut minutes = [FLAT; 30];
    minutes[14] = [100, 100, 95, 100];
    test.market.feeds.push(feed(Timeframe::Minutes(1), &minutes));
    assert_eq!(list(&test.steps(&[bracketed])), ["+1 A 1@100 > X 1@99"]);
}

#[test]
fn a_magnified_path_ends_with_a_jump_to_the_close_of_the_chart() {
    let bars = [FLAT, FLAT, [100, 100, 95, 95]];
    let mut test = BrokerTest::every(Timeframe::Minutes(15), &bars).with("use_bar_magnifier=true");
    let mut minutes = [FLAT; 45];
    minutes[44] = [100, 100, 95, 95];
    test.market.feeds.push(feed(Timeframe::Minutes(1), &minutes));
    assert_eq!(list(&test.steps(&[bracketed])), ["+1 A 1@100 > X 2@95"]);
}

#[test]
fn orders_from_a_run_just_before_a_finer_bar_wait_for_its_open() {
    let mut test = BrokerTest::every(Timeframe::Minutes(15), &[FLAT, RISING])
        .with("use_bar_magnifier=true calc_on_order_fills=true pyramiding=7");
    let mut finer = [[105; 4]; 15];
    finer[7] = [101, 110, 98, 104];
    test.market.feeds.push(feed(Timeframe::Minutes(2), &finer));
    let prices: Vec<f64> =
        test.run(|b, _| b.buy(order(A))).trades.iter().map(|trade| trade.entry_price).collect();
    assert_eq!(prices, [100.0, 101.0, 101.0, 98.0, 110.0, 105.0, 105.0]);
}

#[test]
fn samples_lie_where_their_distribution_says() {
    let path = |samples, distribution| {
        let mut test = BrokerTest::on(&[[100, 112, 96, 108]]);
        test.options.sampling = Some(Sampling { samples, distribution });
        test.options.trace_at = Some(0);
        test.steps(&[]).trace.unwrap().path
    };
    assert_eq!(path(4, Distribution::Endpoints), [100.0, 96.0, 112.0, 108.0]);
    assert_eq!(path(7, Distribution::Endpoints), [100.0, 98.0, 96.0, 104.0, 112.0, 110.0, 108.0]);
    assert_eq!(path(3, Distribution::Uniform), [100.0, 104.0, 108.0]);
    assert_eq!(path(3, Distribution::FrontLoaded), [100.0, 98.0, 108.0]);
    assert_eq!(path(3, Distribution::BackLoaded), [100.0, 110.0, 108.0]);
    assert_near(path(10, Distribution::Cosine)[4], 100.0);
    assert!(path(10, Distribution::Triangle)[4] > 102.0);
}

#[test]
fn a_heikin_ashi_chart_fills_on_its_own_prices_unless_told_otherwise() {
    let mut test = BrokerTest::on(&[FLAT, [120, 120, 120, 120]]);
    test.market.heikin_ashi = true;
    assert_eq!(list(&test.steps(&[|b| b.buy(order(A))])), ["+1 A 1@100 > open"]);
    let standard = test.with("fill_orders_on_standard_ohlc=true");
    assert_eq!(list(&standard.steps(&[|b| b.buy(order(A))])), ["+1 A 1@120 > open"]);
}

#[test]
fn bars_before_trade_from_place_nothing() {
    let mut test = BrokerTest::on(&[FLAT; 4]);
    test.options.trade_from = Some(2 * HOUR);
    assert_eq!(list(&test.run(|b, _| b.buy(order(A)))), ["+1 A 3@100 > open"]);
}

#[test]
fn the_trace_and_the_alerts_tell_what_happened() {
    let mut test = BrokerTest::on(&[FLAT, FLAT, RISING]);
    (test.options.trace_at, test.options.alerts) = (Some(2 * HOUR + 1), true);
    let results = test.run(|b, _| {
        b.buy(Entry { disable_alert: true, ..order(A) });
        b.exit(&Exit { stop: 99.0, alert_message: B, alert_loss: C, ..exit(X) });
    });
    let trace = results.trace.unwrap();
    assert_eq!((trace.bar_index, trace.path), (2, vec![100.0, 98.0, 110.0, 106.0]));
    assert_eq!((trace.orders[0].stop, trace.orders[0].limit), (Some(99.0), None));
    assert_eq!(trace.refused[0].cause, Refusal::Pyramiding);
    let alerts: Vec<_> = results.alerts.iter().map(|alert| (alert.message.as_str(), alert.price)).collect();
    assert_eq!(alerts, [("C", 99.0)]);
}

fn set_risk_limit(broker: &mut Trader, rule: Rule, value: f64) {
    broker.set_risk_limit(rule, RiskLimit { value, percent: false, alert_message: Str::NA });
}

#[test]
fn a_forbidden_direction_only_closes_and_the_position_is_capped() {
    let results = BrokerTest::on(&[FLAT; 4]).run(|b, index| {
        b.allow_entry_in(Some(Long));
        b.max_position_size(3.0);
        if index == 0 { b.buy(Entry { qty: 5.0, ..order(A) }) } else { b.sell(order(B)) }
    });
    assert_eq!(list(&results), ["+3 A 1@100 > B 2@100"]);
}

#[test]
fn the_last_fill_of_the_day_closes_at_the_end_of_its_leg() {
    let results =
        BrokerTest::every(Timeframe::Minutes(480), &[FLAT, RISING, FLAT, FLAT, FLAT]).run(|b, index| {
            set_risk_limit(b, Rule::FilledOrders, 1.0);
            b.buy(Entry { stop: if index == 0 { 105.0 } else { 100.0 }, ..order(A) });
        });
    let halt = Rule::FilledOrders.signal();
    assert_eq!(list(&results), [format!("+1 A 1@105 > {halt} 1@110"), format!("+1 A 4@100 > {halt} 4@100")]);
}

#[test]
fn orders_that_are_due_together_all_fill_before_the_count_halts() {
    let results = BrokerTest::on(&[FLAT; 2]).with("pyramiding=3").steps(&[|b| {
        set_risk_limit(b, Rule::FilledOrders, 2.0);
        [A, B, C].into_iter().for_each(|id| b.buy(order(id)));
    }]);
    let halt = Rule::FilledOrders.signal();
    assert_eq!(list(&results), ["A", "B", "C"].map(|id| format!("+1 {id} 1@100 > {halt} 1@100")));
}

#[test]
fn loss_rules_stop_trading() {
    let falling = [FLAT, [100, 100, 90, 92], [92, 92, 80, 85], [85, 85, 70, 75], FLAT, FLAT];
    let run = |rule, value| {
        list(&BrokerTest::every(Timeframe::Days(1), &falling).run(|b, index| {
            set_risk_limit(b, rule, value);
            b.buy(order(A));
            if rule == Rule::Drawdown && index == 2 {
                b.close(&Close { comment: X, ..close(A) }, SiteId(0));
            }
        }))
    };
    let daily = ["+1 A 1@100 > Close Position (Max intraday Loss) 2@80", "+1 A 4@100 > open"];
    assert_eq!(run(Rule::IntradayLoss, 11.0), daily);
    assert_eq!(run(Rule::LossDays, 2.0), ["+1 A 1@100 > Close Position (Max consecutive loss days) 3@85"]);
    assert_eq!(run(Rule::Drawdown, 15.0), ["+1 A 1@100 > X 3@85"]);
}

#[test]
fn drawdown_is_from_the_peak_of_closed_equity_and_waits_for_a_closing_fill() {
    let test =
        BrokerTest::on(&[FLAT, FLAT, [150; 4], [150; 4], [120; 4], [120; 4], [120; 4]]).with("pyramiding=2");
    let results = test.run(|b, index| {
        set_risk_limit(b, Rule::Drawdown, 25.0);
        match index {
            0 | 2 => b.buy(order(A)),
            3 => b.buy(order(B)),
            1 | 4 => b.close(&Close { comment: X, ..close(A) }, SiteId(0)),
            _ => {}
        }
    });
    let halted = format!("+1 B 4@120 > {} 5@120", Rule::Drawdown.signal());
    assert_eq!(list(&results)[1..], ["+1 A 3@150 > X 5@120", &halted]);
}

#[test]
fn a_day_without_a_loss_restarts_the_count_of_losing_days() {
    let days = [FLAT, [100, 100, 90, 90], [95; 4], [90; 4], [95; 4], FLAT];
    let results = BrokerTest::every(Timeframe::Days(1), &days).run(|b, _| {
        set_risk_limit(b, Rule::LossDays, 2.0);
        b.buy(order(A));
    });
    assert_eq!(list(&results), ["+1 A 1@100 > open"]);
}

#[test]
fn a_halt_cancels_the_orders_that_wait() {
    let results = BrokerTest::on(&[FLAT, FLAT, [90; 4]]).steps(&[|b| {
        set_risk_limit(b, Rule::FilledOrders, 1.0);
        b.buy(Entry { limit: 95.0, ..order(B) });
        b.buy(order(A));
    }]);
    assert_eq!(list(&results), [format!("+1 A 1@100 > {} 1@100", Rule::FilledOrders.signal())]);
}
