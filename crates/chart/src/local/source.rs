//! Implements [`ChartDataSource`] for the local chart.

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

use super::{ChartSymbol, LocalChart};
use crate::picture::{self, ChartScene, ScriptLayer};
use crate::source::{
    BoxDrawing, ChartBars, ChartDataSource, ChartFill, ChartState, ChartTrade, DrawingPoint, EditorProblem,
    LabelDrawing, LineDrawing, LogLine, ScreenshotOptions, StudyDrawings, StudyInfo, StudyValues,
    SymbolTimeframe, TesterResults, VisitCallback,
};

/// A replay's account is listed as a strategy with this id.
pub const REPLAY_ACCOUNT_ID: &str = "replay";

impl ChartDataSource for LocalChart {
    fn state(&mut self, call: &Call) -> Result<ChartState> {
        let view = self.view(call)?;
        let mut studies =
            self.study_ids().iter().map(|id| self.describe(call, id)).collect::<Result<Vec<_>>>()?;
        if self.has_account() {
            let (id, name) = (REPLAY_ACCOUNT_ID.into(), "Replay account".into());
            studies.push(StudyInfo { id, name, is_strategy: true, inputs: Object::new() });
        }
        Ok(ChartState {
            symbol: view.name.clone(),
            timeframe: view.data.market.chart.timeframe.to_string(),
            chart_type: if view.data.market.heikin_ashi { "heikin-ashi" } else { "candles" }.into(),
            studies,
        })
    }

    fn bars(&mut self, call: &Call, count: usize) -> Result<ChartBars> {
        Ok(self.view(call)?.last_bars(count))
    }

    fn set_symbol(&mut self, call: &Call, symbol: &str) -> Result<()> {
        self.open(call, ChartSymbol::bare(symbol))
    }

    fn set_timeframe(&mut self, call: &Call, timeframe: Timeframe) -> Result<()> {
        let mut symbol = self.symbol()?.clone();
        symbol.timeframe = Some(timeframe.to_string());
        self.try_change(call, |chart| {
            chart.replace_symbol(symbol);
            Ok(())
        })
    }

    fn visit(&mut self, call: &Call, target: SymbolTimeframe, visitor: VisitCallback) -> Result<()> {
        let mut symbol = match (target.symbol, &self.layout.symbol) {
            (Some(other), Some(own)) => own.with_symbol(call, other),
            (Some(other), None) => ChartSymbol::bare(other),
            (None, _) => self.symbol()?.clone(),
        };
        symbol.timeframe = target.timeframe.map(|timeframe| timeframe.to_string()).or(symbol.timeframe);
        if symbol.timeframe.is_none() && !symbol.is_file(call) && !self.is_blank() && target.symbol.is_some()
        {
            symbol.timeframe = Some(self.view(call)?.data.market.chart.timeframe.to_string());
        }
        let mut copy = self.clone();
        copy.layout.replay.iter_mut().for_each(|replay| replay.account = None);
        if self.layout.symbol.as_ref() != Some(&symbol) {
            copy.replace_symbol(symbol);
        }
        visitor(&mut copy)
    }

    fn values(&mut self, call: &Call, study: &str) -> Result<StudyValues> {
        if study == REPLAY_ACCOUNT_ID {
            return Ok(StudyValues { time: None, plots: Vec::new(), warnings: Vec::new() });
        }
        let run = self.run(call, study)?;
        let (outputs, view) = (&run.outcome.outputs, self.view(call)?);
        let plots = outputs.plots.iter().map(|plot| (&plot.title, plot.last, &plot.placement));
        let shapes = outputs.shapes.iter().map(|shape| (&shape.title, shape.last, &shape.placement));
        let is_listed = |placement: &Placement| placement.display.iter().any(|place| place == "data_window");
        let listed = plots.chain(shapes).filter(|(_, _, placement)| is_listed(placement));
        let about_values = run
            .findings
            .iter()
            .filter(|finding| [Code::Lookahead, Code::RequestData].contains(&finding.code));
        let mut warnings: Vec<_> = about_values.map(|finding| finding.message.clone()).collect();
        if view.is_script_bar_forming() {
            warnings.push("the last bar is still forming, so these values may change".into());
        }
        Ok(StudyValues {
            time: view.data.market.chart.bars.last().map(|bar| bar.time),
            plots: listed.map(|(title, last, _)| (title.clone(), json!(last))).collect(),
            warnings,
        })
    }

    fn drawings(&mut self, call: &Call, study: &str) -> Result<StudyDrawings> {
        if study == REPLAY_ACCOUNT_ID {
            return Ok(StudyDrawings::default());
        }
        let run = self.run(call, study)?;
        let drawn = &run.outcome.outputs.drawings;
        let point = |DrawnPoint { bar_index, time, price }| DrawingPoint { price, time, bar_index };
        let color = |color: Color| (!color.is_na()).then(|| color.to_string());
        let lines = drawn.lines.iter().map(|line| LineDrawing {
            from: point(line.from),
            to: point(line.to),
            color: color(line.color),
        });
        let labels = drawn.labels.iter().map(|label| LabelDrawing {
            text: label.content.text.clone(),
            // A label above or below its bar ignores its price.
            point: point(DrawnPoint {
                price: label.point.price.filter(|_| label.yloc == "price"),
                ..label.point
            }),
            color: color(label.color),
        });
        let boxes = drawn.boxes.iter().map(|zone| BoxDrawing {
            from: point(zone.top_left),
            to: point(zone.bottom_right),
            text: zone.content.text.clone(),
            color: color(zone.bgcolor),
        });
        let tables = drawn.tables.iter().map(table_rows).collect();
        Ok(StudyDrawings { lines: lines.collect(), labels: labels.collect(), boxes: boxes.collect(), tables })
    }

    fn results(&mut self, call: &Call, study: &str) -> Result<TesterResults> {
        let (results, currency) = self.broker_results(call, study)?;
        let tester = &results.score.tradingview;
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

        let trades = results.trades.iter().map(chart_trade).collect();
        if study == REPLAY_ACCOUNT_ID {
            let warnings = [self.warnings(call)?, broker_warnings(&results)].concat();
            return Ok(TesterResults { currency, metrics, trades, warnings, run_summary: Value::Null });
        }
        let run = self.run(call, study)?;
        let findings: Vec<_> = run.findings.iter().collect();
        let run_summary =
            json!({"headline": run.headline(), "findings": findings, "account": account_json(&run)});
        Ok(TesterResults { currency, metrics, trades, warnings: run.findings.messages(), run_summary })
    }

    fn equity(&mut self, call: &Call, study: &str) -> Result<Vec<(i64, f64)>> {
        let curve = match study {
            REPLAY_ACCOUNT_ID => self.statement(call)?.equity_curve,
            _ => self.run(call, study)?.equity_curve().collect(),
        };
        Ok(curve.iter().map(|point| (point.time_ms, point.equity)).collect())
    }

    fn editor_text(&mut self, _: &Call) -> Result<String> {
        Ok(self.layout.editor.text.clone())
    }

    fn editor_problems(&mut self, call: &Call) -> Result<Vec<EditorProblem>> {
        self.problems(call)
    }

    fn console(&mut self, call: &Call) -> Result<Vec<LogLine>> {
        let mut lines = Vec::new();
        for id in self.study_ids() {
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
        call.check_cancelled().map(|()| lines)
    }

    fn screenshot(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>> {
        let view = self.view(call)?;
        let mut studies = Vec::new();
        for id in self.study_ids() {
            studies.push((self.describe(call, &id)?.name, self.is_overlay(call, &id)?, self.run(call, &id)));
        }
        call.check_cancelled()?;
        let account = self.has_account().then(|| self.statement(call)).transpose()?;
        let mut scene = ChartScene::new(view.last_bars(usize::MAX));
        if view.data.market.heikin_ashi {
            scene.chart.feed.bars = heikin_ashi(&scene.chart.feed).bars;
            scene.tags.push("Heikin Ashi".into());
        }
        for (name, is_overlay, run) in &studies {
            match run {
                Ok(run) => {
                    let (outputs, first_bar) = (&run.outcome.outputs, run.outcome.bars.start);
                    scene.layers.push(ScriptLayer { name, is_overlay: *is_overlay, first_bar, outputs });
                    scene.trades.extend(&run.outcome.results.trades);
                }
                Err(error) => scene.failures.push(format!("{name}: {}", error.message)),
            }
        }
        if let Some(account) = &account {
            scene.tags.push("Replay".into());
            scene.trades.extend(&account.results.trades);
            for (order, _) in &account.pending_orders {
                let verb = if order.side == Side::Long { "Buy" } else { "Sell" };
                let levels = [("limit", order.limit), ("stop", order.stop)].into_iter();
                let label =
                    |(kind, price): (_, Option<f64>)| Some((price?, format!("{verb} {kind} {}", order.qty)));
                scene.orders.extend(levels.filter_map(label));
            }
        }
        picture::png(&scene, options)
    }
}

impl LocalChart {
    /// Returns the broker's results for a study or the replay's account, and the account's currency.
    fn broker_results(&mut self, call: &Call, study: &str) -> Result<(broker::Results, String)> {
        if study == REPLAY_ACCOUNT_ID {
            return self.statement(call).map(|statement| (statement.results, statement.currency));
        }
        self.run(call, study).map(|run| (run.outcome.results.clone(), run.currency().into()))
    }
}

/// Returns a warning for each cause for which the replay's broker refused orders.
pub fn broker_warnings(results: &broker::Results) -> Vec<String> {
    let refusals = results.notes.refused_orders.causes();
    refusals.map(|(cause, count)| format!("{count} of the orders {}", cause.reason())).collect()
}

fn chart_trade(trade: &broker::Trade) -> ChartTrade {
    let fill = |time, price, signal: &str| ChartFill { time, price, signal: signal.into() };
    ChartTrade {
        side: trade.side,
        qty: trade.qty,
        entry: fill(trade.entry_time, trade.entry_price, &trade.entry_signal),
        exit: (!trade.open_at_end).then(|| fill(trade.exit_time, trade.exit_price, &trade.exit_signal)),
        profit: Some(trade.pnl),
    }
}

/// Returns the texts of the rows that have cells, with an empty text for each gap.
fn table_rows(table: &DrawnTable) -> Vec<Vec<String>> {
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
