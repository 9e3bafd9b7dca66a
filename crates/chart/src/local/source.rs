//! The local chart as a [`Source`].

use pineforge_backtest::json::account_json;
use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::findings::Code;
use pineforge_base::json::Object;
use pineforge_runtime::broker::{self, Side};
use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::{DrawnCell, DrawnPoint, DrawnTable};
use pineforge_runtime::market::{Timeframe, heikin_ashi};
use pineforge_runtime::output::Placement;
use serde_json::{Value, json};

use super::{Local, Symbol};
use crate::picture::{self, Layer, Scene};
use crate::source::{
    Bars, Drawings, Fill, Framing, Label, Line, LogLine, Look, Place, Point, Problem, Results, Source, State,
    Study, Trade, Values, Zone,
};

/// A replay's account is listed as a strategy with this id.
pub const ACCOUNT: &str = "replay";

impl Source for Local {
    fn state(&mut self, call: &Call) -> Result<State> {
        let view = self.view(call)?;
        let mut studies = self.ids().iter().map(|id| self.describe(call, id)).collect::<Result<Vec<_>>>()?;
        if self.has_account() {
            let (id, name) = (ACCOUNT.into(), "Replay account".into());
            studies.push(Study { id, name, is_strategy: true, inputs: Object::new() });
        }
        Ok(State {
            symbol: view.name.clone(),
            timeframe: view.data.market.chart.timeframe.to_string(),
            chart_type: if view.data.market.heikin_ashi { "heikin-ashi" } else { "candles" }.into(),
            studies,
        })
    }

    fn bars(&mut self, call: &Call, count: usize) -> Result<Bars> {
        Ok(self.view(call)?.last(count))
    }

    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()> {
        self.open(call, Symbol::bare(symbol))
    }

    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()> {
        let mut symbol = self.symbol()?.clone();
        symbol.timeframe = Some(timeframe.to_string());
        self.change(call, |chart| {
            chart.show(symbol);
            Ok(())
        })
    }

    fn visit(&mut self, call: &Call, place: Place, look: Look) -> Result<()> {
        let mut symbol = match (place.symbol, &self.layout.symbol) {
            (Some(other), Some(own)) => own.other(call, other),
            (Some(other), None) => Symbol::bare(other),
            (None, _) => self.symbol()?.clone(),
        };
        symbol.timeframe = place.timeframe.map(|timeframe| timeframe.to_string()).or(symbol.timeframe);
        if symbol.timeframe.is_none() && !symbol.is_file(call) && !self.is_blank() && place.symbol.is_some() {
            symbol.timeframe = Some(self.view(call)?.data.market.chart.timeframe.to_string());
        }
        let mut copy = self.clone();
        copy.layout.replay.iter_mut().for_each(|replay| replay.account = None);
        if self.layout.symbol.as_ref() != Some(&symbol) {
            copy.show(symbol);
        }
        look(&mut copy)
    }

    fn values(&mut self, call: &Call, study: &str) -> Result<Values> {
        if study == ACCOUNT {
            return Ok(Values { time: None, plots: Vec::new(), warnings: Vec::new() });
        }
        let run = self.run(call, study)?;
        let (outputs, view) = (&run.outcome.outputs, self.view(call)?);
        let plots = outputs.plots.iter().map(|plot| (&plot.title, plot.last, &plot.placement));
        let shapes = outputs.shapes.iter().map(|shape| (&shape.title, shape.last, &shape.placement));
        let is_listed = |placement: &Placement| placement.display.iter().any(|place| place == "data_window");
        let listed = plots.chain(shapes).filter(|(_, _, placement)| is_listed(placement));
        let of_values =
            run.findings.iter().filter(|it| [Code::Lookahead, Code::RequestData].contains(&it.code));
        let mut warnings: Vec<_> = of_values.map(|finding| finding.message.clone()).collect();
        if view.scripts_see_forming() {
            warnings.push("the last bar is still forming, so these values may change".into());
        }
        Ok(Values {
            time: view.data.market.chart.bars.last().map(|bar| bar.time),
            plots: listed.map(|(title, last, _)| (title.clone(), json!(last))).collect(),
            warnings,
        })
    }

    fn drawings(&mut self, call: &Call, study: &str) -> Result<Drawings> {
        if study == ACCOUNT {
            return Ok(Drawings::default());
        }
        let run = self.run(call, study)?;
        let drawn = &run.outcome.outputs.drawings;
        let point = |DrawnPoint { bar_index, time, price }| Point { price, time, bar_index };
        let color = |color: Color| (!color.is_na()).then(|| color.to_string());
        let lines = drawn.lines.iter().map(|line| Line {
            from: point(line.from),
            to: point(line.to),
            color: color(line.color),
        });
        let labels = drawn.labels.iter().map(|label| Label {
            text: label.content.text.clone(),
            // A label above or below its bar ignores its price.
            point: point(DrawnPoint {
                price: label.point.price.filter(|_| label.yloc == "price"),
                ..label.point
            }),
            color: color(label.color),
        });
        let boxes = drawn.boxes.iter().map(|zone| Zone {
            from: point(zone.top_left),
            to: point(zone.bottom_right),
            text: zone.content.text.clone(),
            color: color(zone.bgcolor),
        });
        let tables = drawn.tables.iter().map(rows).collect();
        Ok(Drawings { lines: lines.collect(), labels: labels.collect(), boxes: boxes.collect(), tables })
    }

    fn results(&mut self, call: &Call, study: &str) -> Result<Results> {
        let (found, currency) = self.broker_results(call, study)?;
        let tester = &found.score.tradingview;
        let metrics = json!({
            "net_profit": tester.all.net_profit,
            "net_profit_pct": tester.all.net_profit_pct,
            "gross_profit": tester.all.gross_profit,
            "gross_loss": tester.all.gross_loss,
            "profit_factor": tester.all.profit_factor,
            "percent_profitable": tester.all.percent_profitable,
            "num_trades": tester.all.num_trades,
            "num_wins": tester.all.num_wins,
            "num_losses": tester.all.num_losses,
            "avg_trade": tester.all.avg_trade,
            "commission_paid": tester.all.commission_paid,
            "max_equity_drawdown": tester.max_equity_drawdown,
            "max_equity_drawdown_pct": tester.max_equity_drawdown_pct,
            "sharpe_ratio": tester.sharpe_ratio,
            "sortino_ratio": tester.sortino_ratio,
            "buy_hold_return": tester.buy_hold_return,
            "open_pl": tester.open_pl,
        });
        let mut metrics = metrics.as_object().cloned().unwrap_or_default();
        metrics.retain(|_, value| !value.is_null());

        let trades = found.trades.iter().map(trade).collect();
        if study == ACCOUNT {
            let warnings = [self.warnings(call)?, broker_warnings(&found)].concat();
            return Ok(Results { currency, metrics, trades, warnings, lead: Value::Null });
        }
        let run = self.run(call, study)?;
        let findings: Vec<_> = run.findings.iter().collect();
        let lead = json!({"headline": run.headline(), "findings": findings, "account": account_json(&run)});
        Ok(Results { currency, metrics, trades, warnings: run.findings.messages(), lead })
    }

    fn equity(&mut self, call: &Call, study: &str) -> Result<Vec<(i64, f64)>> {
        let (found, _) = self.broker_results(call, study)?;
        Ok(found.equity_curve.iter().map(|point| (point.time_ms, point.equity)).collect())
    }

    fn editor_text(&mut self, _: &Call) -> Result<String> {
        Ok(self.layout.editor.text.clone())
    }

    fn editor_problems(&mut self, call: &Call) -> Result<Vec<Problem>> {
        self.problems(call)
    }

    fn console(&mut self, call: &Call) -> Result<Vec<LogLine>> {
        let mut lines = Vec::new();
        for id in self.ids() {
            let study = Some(self.describe(call, &id)?.name);
            match self.run(call, &id) {
                Ok(run) => lines.extend(run.outcome.outputs.logs.iter().map(|log| LogLine {
                    study: study.clone(),
                    time: Some(log.time),
                    level: json!(log.level).as_str().unwrap_or_default().into(),
                    message: log.message.clone(),
                })),
                Err(error) => {
                    lines.push(LogLine { study, time: None, level: "error".into(), message: error.message })
                }
            }
        }
        lines.sort_by_key(|line| line.time.unwrap_or(i64::MAX));
        call.check_wanted().map(|()| lines)
    }

    fn screenshot(&mut self, call: &Call, framing: Framing) -> Result<Vec<u8>> {
        let view = self.view(call)?;
        let mut studies = Vec::new();
        for id in self.ids() {
            studies.push((self.describe(call, &id)?.name, self.is_overlay(call, &id)?, self.run(call, &id)));
        }
        call.check_wanted()?;
        let account = self.has_account().then(|| self.statement(call)).transpose()?;
        let mut scene = Scene::new(view.last(usize::MAX));
        if view.data.market.heikin_ashi {
            scene.chart.feed.bars = heikin_ashi(&scene.chart.feed).bars;
            scene.tags.push("Heikin Ashi".into());
        }
        for (name, is_overlay, run) in &studies {
            match run {
                Ok(run) => {
                    let (outputs, first_bar) = (&run.outcome.outputs, run.outcome.bars.start);
                    scene.layers.push(Layer { name, is_overlay: *is_overlay, first_bar, outputs });
                    scene.trades.extend(&run.outcome.results.trades);
                }
                Err(error) => scene.failures.push(format!("{name}: {}", error.message)),
            }
        }
        if let Some(account) = &account {
            scene.tags.push("Replay".into());
            scene.trades.extend(&account.results.trades);
            for (order, _) in &account.waiting {
                let verb = if order.side == Side::Long { "Buy" } else { "Sell" };
                let levels = [("limit", order.limit), ("stop", order.stop)].into_iter();
                let label =
                    |(kind, price): (_, Option<f64>)| Some((price?, format!("{verb} {kind} {}", order.qty)));
                scene.orders.extend(levels.filter_map(label));
            }
        }
        picture::png(&scene, framing)
    }
}

impl Local {
    /// With the account's currency.
    fn broker_results(&mut self, call: &Call, study: &str) -> Result<(broker::Results, String)> {
        if study == ACCOUNT {
            return self.statement(call).map(|statement| (statement.results, statement.currency));
        }
        self.run(call, study).map(|run| (run.outcome.results.clone(), run.currency().into()))
    }
}

/// The orders that the broker of a replay refused.
pub fn broker_warnings(results: &broker::Results) -> Vec<String> {
    let refusals = results.notes.refused_orders.causes();
    refusals.map(|(cause, count)| format!("{count} of the orders {}", cause.reason())).collect()
}

fn trade(trade: &broker::Trade) -> Trade {
    let fill = |time, price, signal: &str| Fill { time, price, signal: signal.into() };
    Trade {
        side: trade.side,
        qty: trade.qty,
        entry: fill(trade.entry_time, trade.entry_price, &trade.entry_signal),
        exit: (!trade.open_at_end).then(|| fill(trade.exit_time, trade.exit_price, &trade.exit_signal)),
        profit: Some(trade.pnl),
    }
}

/// The rows that have cells, with an empty text for each gap.
fn rows(table: &DrawnTable) -> Vec<Vec<String>> {
    let row = |cells: &[DrawnCell]| {
        let mut texts = Vec::new();
        for cell in cells {
            texts.resize(cell.column as usize, String::new());
            texts.push(cell.content.text.clone());
        }
        texts
    };
    table.cells.chunk_by(|one, other| one.row == other.row).map(row).collect()
}
