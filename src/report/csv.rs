//! Writes a run's trades and plots as CSV.

use std::io::{self, Write};

use pineforge_backtest::Backtest;
use pineforge_base::format::{date_time, escape_formula, significant};
use pineforge_runtime::broker::{Side, Trade};

/// Writes the trades in the layout of TradingView's export: two rows each, the exit first. Times are UTC.
pub fn write_trades(run: &Backtest, out: &mut dyn Write) -> io::Result<()> {
    // The byte-order mark makes Excel read the signals as UTF-8.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    let mut header = ["Trade #", "Type", "Date and time", "Signal"].map(String::from).to_vec();
    header.extend([
        format!("Price {}", run.instrument().currency),
        "Size (qty)".into(),
        "Size (value)".into(),
    ]);
    for figure in ["Net P&L", "Favorable excursion", "Adverse excursion", "Cumulative P&L"] {
        header.extend([format!("{figure} {}", run.currency()), format!("{figure} %")]);
    }
    writer.write_record(header.iter().map(|title| title.trim_end()))?;

    for trade in &run.outcome.results.trades {
        let (figures, side) =
            (shared_cells(run, trade), if trade.side == Side::Long { "long" } else { "short" });
        let exit_signal = if trade.open_at_end { "Open" } else { &trade.exit_signal };
        for (kind, time, signal, price) in [
            ("Exit", trade.exit_time, exit_signal, trade.exit_price),
            ("Entry", trade.entry_time, &trade.entry_signal, trade.entry_price),
        ] {
            let signal = escape_formula(signal).into_owned();
            let fill =
                [trade.n.to_string(), format!("{kind} {side}"), date_time(time), signal, number(price)];
            writer.write_record(fill.iter().chain(&figures))?;
        }
    }
    writer.flush()
}

/// The cells that a trade's two rows share: its size, and then each sum of money with its percentage.
fn shared_cells(run: &Backtest, trade: &Trade) -> Vec<String> {
    let cost = trade.entry_value + trade.entry_commission;
    let mut cells =
        vec![number(trade.qty), number(trade.entry_price * trade.qty * run.instrument().pointvalue)];
    for (money, base) in [
        (trade.pnl, cost),
        (trade.max_runup, cost),
        (-trade.max_drawdown, cost),
        (trade.cumulative_pnl, run.spec.job.settings.initial_capital),
    ] {
        let percent = (1e4 * money / base).round() / 100.0 + 0.0;
        cells.push(number((money * 1e8).round() / 1e8));
        cells.push(if percent.is_finite() { format!("{percent:.2}") } else { String::new() });
    }
    cells
}

fn number(value: f64) -> String {
    significant(value, 14)
}

/// Writes a row for each bar: its time, then each `plot()` at full precision. An empty cell is na.
pub fn write_plots(run: &Backtest, out: &mut dyn Write) -> io::Result<()> {
    let plots = &run.outcome.outputs.plots;
    let mut header = csv::Writer::from_writer(&mut *out);
    let titles = plots.iter().map(|plot| escape_formula(&plot.title).into_owned());
    header.write_record(["time".to_owned()].into_iter().chain(titles))?;
    header.flush()?;
    drop(header);
    for (index, bar) in run.bars().iter().enumerate() {
        write!(out, "{}", bar.time)?;
        for plot in plots {
            match plot.values.get(index).filter(|value| value.is_finite()) {
                Some(value) => write!(out, ",{value}")?,
                None => out.write_all(b",")?,
            }
        }
        out.write_all(b"\n")?;
    }
    Ok(())
}
