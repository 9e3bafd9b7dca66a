//! Writes a run's trades, orders and plots as CSV.

use std::io::{self, Write};

use pineforge_backtest::Backtest;
use pineforge_base::format::{date_time, escape_formula, significant};
use pineforge_explain::{OrderRow, past_tense};
use pineforge_runtime::broker::{Side, Trade};
use pineforge_runtime::output::Plot;

/// Writes the trades in the layout of TradingView's export: two rows each, the exit first. Times are UTC.
/// A portfolio's rows end in their symbol.
pub fn write_trades(run: &Backtest, out: &mut dyn Write) -> io::Result<()> {
    // The byte-order mark makes Excel read the signals as UTF-8.
    out.write_all("\u{feff}".as_bytes())?;
    let mut writer = csv::Writer::from_writer(out);
    let mut header = ["Trade #", "Type", "Date and time", "Signal"].map(String::from).to_vec();
    header.extend([
        format!("Price {}", if run.legs.len() > 1 { "" } else { &run.instrument().currency }),
        "Size (qty)".into(),
        "Size (value)".into(),
    ]);
    for figure in ["Net P&L", "Favorable excursion", "Adverse excursion", "Cumulative P&L"] {
        header.extend([format!("{figure} {}", run.currency()), format!("{figure} %")]);
    }
    header.extend((!run.legs.is_empty()).then(|| "Symbol".into()));
    writer.write_record(header.iter().map(|title| title.trim_end()))?;

    let mut legs = run.trade_legs();
    for trade in &run.outcome.results.trades {
        let (leg, side) = (legs.next(), if trade.side == Side::Long { "long" } else { "short" });
        let mut figures = shared_cells(run, trade, leg.map_or(run, |leg| &leg.run).instrument().pointvalue);
        figures.extend(leg.map(|leg| escape_formula(&leg.name).into_owned()));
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
fn shared_cells(run: &Backtest, trade: &Trade, point_value: f64) -> Vec<String> {
    let cost = trade.entry_value + trade.entry_commission;
    let mut cells = vec![number(trade.qty), number(trade.entry_price * trade.qty * point_value)];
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

/// Writes a row for each event in the life of each order. Times are UTC.
pub fn write_orders(rows: &mut dyn Iterator<Item = OrderRow>, out: &mut dyn Write) -> io::Result<()> {
    let header =
        "time,bar_index,order,event,file,line,id,kind,side,qty,limit,stop,trail_activation,price,rule,reason";
    // The byte-order mark makes Excel read the ids as UTF-8.
    writeln!(out, "\u{feff}{header}")?;
    let mut writer = csv::Writer::from_writer(out);
    for OrderRow { time, bar_index, event, order, price, rule, reason } in rows {
        let [order_number, line] = [order.order, order.line.map(u64::from)]
            .map(|count| count.map(|count| count.to_string()).unwrap_or_default());
        let [qty, limit, stop, trail_activation, price] =
            [order.qty, order.limit, order.stop, order.trail_activation, price]
                .map(|value| value.map(number).unwrap_or_default());
        writer.write_record([
            date_time(time).as_str(),
            &bar_index.to_string(),
            &order_number,
            past_tense(event),
            &escape_formula(order.file.as_deref().unwrap_or_default()),
            &line,
            &escape_formula(&order.id),
            &order.kind,
            order.side.unwrap_or_default(),
            &qty,
            &limit,
            &stop,
            &trail_activation,
            &price,
            rule,
            &escape_formula(&reason),
        ])?;
    }
    writer.flush()
}

fn number(value: f64) -> String {
    significant(value, 14)
}

/// Writes a row for each bar: its time, then each `plot()` at full precision. An empty cell is na.
pub fn write_plots(run: &Backtest, out: &mut dyn Write) -> io::Result<()> {
    if run.spec.shares_capital() {
        return write_plots_of_legs(run, out);
    }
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

/// Writes a row for each bar of each leg, with its symbol first. Plots of different scripts share a column if they have
/// the same title.
fn write_plots_of_legs(run: &Backtest, out: &mut dyn Write) -> io::Result<()> {
    // A script may use one title twice, so a column is a title and the number of its earlier uses.
    let columns_of = |plots: &[Plot]| -> Vec<_> {
        let uses = |index: usize| {
            plots[..index].iter().filter(|earlier| earlier.title == plots[index].title).count()
        };
        (0..plots.len()).map(|index| (plots[index].title.clone(), uses(index))).collect()
    };
    let mut columns = Vec::new();
    for column in run.legs.iter().flat_map(|leg| columns_of(&leg.run.outcome.outputs.plots)) {
        columns.extend((!columns.contains(&column)).then_some(column));
    }
    let mut writer = csv::Writer::from_writer(out);
    let titles = columns.iter().map(|(title, _)| escape_formula(title).into_owned());
    writer.write_record(["symbol".to_owned(), "time".to_owned()].into_iter().chain(titles))?;
    for leg in &run.legs {
        let (plots, own) = (&leg.run.outcome.outputs.plots, columns_of(&leg.run.outcome.outputs.plots));
        let plots: Vec<_> =
            columns.iter().map(|column| Some(&plots[own.iter().position(|own| own == column)?])).collect();
        for (index, bar) in leg.run.bars().iter().enumerate() {
            let value = |plot: &Option<&Plot>| {
                (*plot)?.values.get(index).filter(|value| value.is_finite()).map(f64::to_string)
            };
            let cells = plots.iter().map(|plot| value(plot).unwrap_or_default());
            writer.write_record(
                [escape_formula(&leg.name).into_owned(), bar.time.to_string()].into_iter().chain(cells),
            )?;
        }
    }
    writer.flush()
}
