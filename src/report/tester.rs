//! The figures of TradingView's Strategy Tester, for the terminal.

use pineforge_backtest::Backtest;
use pineforge_base::format::{Money, count, fixed, grouped, percent, table};
use pineforge_runtime::broker::{TradeStatistics, TradingView};

use super::summary::BOLD;

/// Renders the figures, or returns an empty string if there are no trades, closed or open.
pub fn render(run: &Backtest) -> String {
    let (figures, money) = (&run.outcome.results.score.tradingview, run.money_format());
    if figures.all.num_trades + figures.open_trades == 0 {
        return String::new();
    }
    let mut lines = vec![match run.spec.shares_capital() {
        true => format!("{BOLD}The closed trades of all the legs{BOLD:#}, as TradingView counts them"),
        false => format!("{BOLD}TradingView's Strategy Tester{BOLD:#}, which counts closed trades"),
    }];
    lines.extend(run.explain_tradingview_profit());
    lines.extend((figures.all.num_trades > 0).then(|| trade_table(figures, money) + "\n"));
    lines.extend((!run.spec.shares_capital()).then(|| equity_table(figures, money)));
    lines.join("\n").trim_end().into()
}

fn trade_table(figures: &TradingView, money: Money) -> String {
    type StatisticRow<'a> = (&'a str, &'a dyn Fn(&TradeStatistics) -> String);
    let rows: [StatisticRow; 14] = [
        ("Net profit", &|side| money.of(side.net_profit)),
        ("Gross profit", &|side| money.of(side.gross_profit)),
        ("Gross loss", &|side| money.of(side.gross_loss)),
        ("Commission paid", &|side| money.of(side.commission_paid)),
        ("Closed trades", &|side| grouped(side.num_trades as f64, 0)),
        ("Percent profitable", &|side| percent(side.percent_profitable)),
        ("Profit factor", &|side| fixed(side.profit_factor, 3)),
        ("Average trade", &|side| money.of(side.avg_trade)),
        ("Average win", &|side| money.of(side.avg_win)),
        ("Average loss", &|side| money.of(side.avg_loss)),
        ("Largest win", &|side| money.of(side.largest_win)),
        ("Largest loss", &|side| money.of(side.largest_loss)),
        ("Most losses in a row", &|side| side.max_consecutive_losses.to_string()),
        ("Average bars in a trade", &|side| fixed(side.avg_bars_in_trade, 1)),
    ];
    let header = ["", "All", "Long", "Short"].map(String::from).to_vec();
    let rows = rows.map(|(name, cell)| {
        vec![name.into(), cell(&figures.all), cell(&figures.longs), cell(&figures.shorts)]
    });
    table([header].into_iter().chain(rows), 1)
}

fn equity_table(figures: &TradingView, money: Money) -> String {
    let mut rows = vec![
        vec![
            "Max drawdown from closed equity".into(),
            money.of(figures.max_equity_drawdown),
            percent(figures.max_equity_drawdown_pct),
        ],
        vec!["Max run-up".into(), money.of(figures.max_equity_runup), percent(figures.max_equity_runup_pct)],
        vec![
            "Buy and hold from the first entry".into(),
            money.of(figures.buy_hold_return),
            percent(figures.buy_hold_return_pct),
        ],
    ];
    if figures.open_trades > 0 {
        let name = format!("P&L of {}", count(figures.open_trades, "open trade"));
        rows.push(vec![name, money.of(figures.open_pl), percent(figures.open_pl_pct)]);
    }
    rows.push(vec!["Annual growth (CAGR)".into(), String::new(), percent(figures.cagr)]);
    rows.push(vec!["Sharpe ratio (monthly)".into(), fixed(figures.sharpe_ratio, 3)]);
    rows.push(vec!["Sortino ratio (monthly)".into(), fixed(figures.sortino_ratio, 3)]);
    table(rows, 1)
}
