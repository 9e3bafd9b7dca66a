//! Implements [`ChartDataSource`] for the local chart.

use pineforge_backtest::json::account_json;
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_base::findings::Code;
use pineforge_base::json::Object;
use pineforge_runtime::broker;
use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::{DrawnCell, DrawnPoint, DrawnTable};
use pineforge_runtime::market::Timeframe;
use pineforge_runtime::output::Placement;
use serde_json::{Value, json};

use super::shapes::DrawnShape;
use super::{ChartSymbol, LocalChart, search, watchlist};
use crate::shape::{ListedShape, Shape};
use crate::source::{
    BoxDrawing, ChartBars, ChartDataSource, ChartFill, ChartState, ChartTrade, DrawingPoint, EditorProblem,
    LabelDrawing, LineDrawing, LogLine, ScreenshotOptions, StudyDrawings, StudyInfo, StudyValues,
    SymbolSearch, SymbolTimeframe, TesterResults, TimeRange, VisibleRange, VisitCallback, WatchedSymbol,
    Watchlist,
};
use crate::style::ChartStyle;

/// A replay's account is listed as a strategy with this id.
pub const REPLAY_ACCOUNT_ID: &str = "replay";

impl ChartDataSource for LocalChart {
    fn state(&mut self, call: &Call) -> Result<ChartState> {
        let view = self.view(call)?;
        let mut studies =
            self.study_ids().iter().map(|id| self.describe(call, id)).collect::<Result<Vec<_>>>()?;
        if self.has_account() {
            let (id, name) = (REPLAY_ACCOUNT_ID.into(), "Replay account".into());
            studies.push(StudyInfo { id, name, is_strategy: true, hidden: false, inputs: Object::new() });
        }
        Ok(ChartState {
            symbol: view.name.clone(),
            timeframe: view.data.market.chart.timeframe.to_string(),
            chart_type: self.style(call)?.name(),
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

    fn search_symbols(&mut self, call: &Call, query: &str, kind: Option<&str>) -> Result<SymbolSearch> {
        search::search(call, query, kind)
    }

    fn set_style(&mut self, call: &Call, style: ChartStyle) -> Result<()> {
        self.change_style(call, style)
    }

    fn visible_range(&mut self, call: &Call) -> Result<VisibleRange> {
        self.shown_range(call).map(|range| VisibleRange { axis: range, bars: Some(range) })
    }

    fn show_range(&mut self, call: &Call, range: TimeRange) -> Result<()> {
        self.show_bars(call, range, 0)
    }

    fn show_around(&mut self, call: &Call, time: i64, margin: usize) -> Result<()> {
        self.show_bars(call, TimeRange { from: time, to: time }, margin)
    }

    fn set_study_visible(&mut self, _: &Call, study: &str, is_visible: bool) -> Result<()> {
        self.attached(study)?;
        self.layout.studies.iter_mut().filter(|own| own.id == study).for_each(|own| own.hidden = !is_visible);
        Ok(())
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
            let warnings = [self.warnings(call)?, self.statement(call)?.warnings].concat();
            return Ok(TesterResults { currency, metrics, trades, warnings, run_summary: Value::Null });
        }
        let run = self.run(call, study)?;
        let findings: Vec<_> = run.findings.iter().collect();
        let run_summary =
            json!({"headline": run.headline(), "findings": findings, "account": account_json(&run)});
        Ok(TesterResults { currency, metrics, trades, warnings: run.findings.messages(), run_summary })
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
        call.check_cancelled().map(|()| lines)
    }

    fn shapes(&mut self, call: &Call) -> Result<Vec<ListedShape>> {
        let listed =
            |drawn: &DrawnShape| ListedShape { id: drawn.id.clone(), name: drawn.shape.name.clone() };
        Ok(self.shapes_in_view(call)?.map(listed).collect())
    }

    fn shape(&mut self, call: &Call, id: &str) -> Result<Shape> {
        let drawn = self.shapes_in_view(call)?.find(|drawn| drawn.id == id);
        drawn.map(|drawn| drawn.shape.clone()).ok_or_else(|| {
            Error::input("drawing_unknown", format!("the chart has no drawing {id}"))
                .hint("draw_list lists them")
        })
    }

    fn add_shape(&mut self, call: &Call, shape: Shape) -> Result<String> {
        self.draw(call, shape)
    }

    fn remove_shape(&mut self, call: &Call, id: &str) -> Result<()> {
        self.shape(call, id).map(|_| self.layout.shapes.retain(|drawn| drawn.id != id))
    }

    fn clear_shapes(&mut self, call: &Call) -> Result<()> {
        let listed = self.shapes(call)?;
        self.layout.shapes.retain(|drawn| listed.iter().all(|shape| shape.id != drawn.id));
        Ok(())
    }

    fn watchlist(&mut self, call: &Call) -> Result<Watchlist> {
        watchlist::read(self, call)
    }

    fn watch(&mut self, call: &Call, symbol: &str) -> Result<WatchedSymbol> {
        watchlist::add(self, call, symbol)
    }

    fn unwatch(&mut self, _: &Call, symbols: &[String]) -> Result<Vec<String>> {
        watchlist::remove(&mut self.layout.watchlist, symbols)
    }

    fn screenshot(&mut self, call: &Call, options: ScreenshotOptions) -> Result<Vec<u8>> {
        self.picture(call, options)
    }
}

impl LocalChart {
    /// Returns a strategy's equity at each bar's close, as pairs of time and equity.
    pub fn equity(&mut self, call: &Call, study: &str) -> Result<Vec<(i64, f64)>> {
        let curve = match study {
            REPLAY_ACCOUNT_ID => self.statement(call)?.equity_curve,
            _ => self.run(call, study)?.equity_curve().collect(),
        };
        Ok(curve.iter().map(|point| (point.time_ms, point.equity)).collect())
    }

    /// Returns the broker's results for a study or the replay's account, and the account's currency.
    fn broker_results(&mut self, call: &Call, study: &str) -> Result<(broker::Results, String)> {
        if study == REPLAY_ACCOUNT_ID {
            return self.statement(call).map(|statement| (statement.results, statement.currency));
        }
        self.run(call, study).map(|run| (run.outcome.results.clone(), run.currency().into()))
    }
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
