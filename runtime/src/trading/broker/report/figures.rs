//! The numbers of a report, under the names of its JSON fields. `docs/metrics.md` defines each.

use serde::{Deserialize, Serialize};

/// A number, or a group of them, that can be listed by name.
pub trait Figures {
    /// Appends the dotted name of each number, starting with `path`.
    fn list_names(path: &str, names: &mut Vec<String>);

    /// Appends the numbers in the same order. An undefined one is `None`.
    fn list_values(&self, values: &mut Vec<Option<f64>>);

    /// Returns the dotted name of each number, such as `summary.net_pnl`.
    fn names() -> Vec<String> {
        let mut names = Vec::new();
        Self::list_names("", &mut names);
        names
    }

    fn values(&self) -> Vec<Option<f64>> {
        let mut values = Vec::new();
        self.list_values(&mut values);
        values
    }

    /// Returns the index of the number called `name`. Leading groups may be left out, and then the first match
    /// counts:
    ///
    /// ```
    /// # use pineforge_runtime::broker::{Figures, Score};
    /// let full_name = |name: &str| Score::names()[Score::position(name).unwrap()].clone();
    /// assert_eq!(full_name("profit_factor"), "tradingview.all.profit_factor");
    /// assert_eq!(full_name("longs.profit_factor"), "tradingview.longs.profit_factor");
    /// ```
    fn position(name: &str) -> Option<usize> {
        let ending = format!(".{name}");
        Self::names().iter().position(|candidate| candidate == name || candidate.ends_with(&ending))
    }

    /// The number called `name`, if there is one and it is defined.
    fn get(&self, name: &str) -> Option<f64> {
        self.values()[Self::position(name)?]
    }
}

macro_rules! numbers {
    ($($type:ty: $convert:expr;)*) => {$(
        impl Figures for $type {
            fn list_names(path: &str, names: &mut Vec<String>) {
                names.push(path.trim_start_matches('.').to_owned());
            }

            fn list_values(&self, values: &mut Vec<Option<f64>>) {
                values.push($convert(*self));
            }
        }
    )*};
}

numbers! {
    u64: |count| Some(count as f64);
    f64: Some;
    Option<f64>: std::convert::identity;
}

macro_rules! groups {
    ($($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl Figures for $name {
            fn list_names(path: &str, names: &mut Vec<String>) {
                $(<$type>::list_names(&format!("{path}.{}", stringify!($field)), names);)*
            }

            fn list_values(&self, values: &mut Vec<Option<f64>>) {
                $(self.$field.list_values(values);)*
            }
        }
    )*};
}

groups! {
    /// The figures that a sweep keeps of each run.
    Score {
        summary: RunSummary,
        tradingview: TradingView,
    }

    /// The main totals of a run. Trades still open after the last bar count as trades here.
    RunSummary {
        total_trades: u64,
        wins: u64,
        losses: u64,
        win_rate_pct: f64,
        net_pnl: f64,
        avg_trade: f64,
        best_trade: f64,
        worst_trade: f64,
        /// Zero or negative.
        max_drawdown: f64,
        /// The number of chart bars. A caller that aggregated them from finer bars replaces it with the finer
        /// count.
        bars_processed: u64,
    }

    Metrics {
        all: TradeStatistics,
        longs: TradeStatistics,
        shorts: TradeStatistics,
        equity: EquityMetrics,
        tradingview: TradingView,
    }

    /// Statistics of a set of trades. Losses are positive.
    TradeStatistics {
        num_trades: u64,
        num_wins: u64,
        num_losses: u64,
        num_even: u64,
        percent_profitable: Option<f64>,
        net_profit: f64,
        net_profit_pct: f64,
        gross_profit: f64,
        gross_profit_pct: f64,
        gross_loss: f64,
        gross_loss_pct: f64,
        profit_factor: Option<f64>,
        avg_trade: Option<f64>,
        avg_trade_pct: Option<f64>,
        avg_win: Option<f64>,
        avg_win_pct: Option<f64>,
        avg_loss: Option<f64>,
        avg_loss_pct: Option<f64>,
        ratio_avg_win_avg_loss: Option<f64>,
        largest_win: Option<f64>,
        largest_win_pct: Option<f64>,
        largest_loss: Option<f64>,
        largest_loss_pct: Option<f64>,
        commission_paid: f64,
        expectancy: Option<f64>,
        max_consecutive_wins: u64,
        max_consecutive_losses: u64,
        avg_bars_in_trade: Option<f64>,
        avg_bars_in_wins: Option<f64>,
        avg_bars_in_losses: Option<f64>,
    }

    /// Statistics of the equity at each bar's close.
    EquityMetrics {
        max_equity_drawdown: f64,
        max_equity_drawdown_pct: f64,
        max_equity_runup: f64,
        max_equity_runup_pct: f64,
        buy_hold_return: Option<f64>,
        buy_hold_return_pct: Option<f64>,
        sharpe_tv: Option<f64>,
        sortino_tv: Option<f64>,
        sharpe_bar: Option<f64>,
        sortino_bar: Option<f64>,
        cagr: Option<f64>,
        calmar: Option<f64>,
        recovery_factor: Option<f64>,
        time_in_market_pct: Option<f64>,
        open_pl: f64,
    }

    /// The figures of TradingView's Strategy Tester: closed trades, and drawdown inside the bars.
    TradingView {
        all: TradeStatistics,
        longs: TradeStatistics,
        shorts: TradeStatistics,
        open_trades: u64,
        open_pl: f64,
        open_pl_pct: Option<f64>,
        /// Positive.
        max_equity_drawdown: f64,
        max_equity_drawdown_pct: f64,
        max_equity_runup: f64,
        max_equity_runup_pct: f64,
        buy_hold_return: Option<f64>,
        buy_hold_return_pct: Option<f64>,
        sharpe_ratio: Option<f64>,
        sortino_ratio: Option<f64>,
        cagr: Option<f64>,
        max_contracts_held: f64,
        margin_calls: u64,
    }

    /// The account's figures that need no pass over the bars.
    AccountScore {
        profit: f64,
        return_pct: f64,
        annual_return_pct: Option<f64>,
        final_equity: f64,
        /// The number of trades, including open ones.
        trades: u64,
        /// 1 if equity fell to zero, where the account ends.
        ruined: u64,
    }

    /// The account's risks, and how it compares with the benchmark.
    AccountRisk {
        max_drawdown: f64,
        max_drawdown_pct: f64,
        max_drawdown_inside_bars_pct: f64,
        volatility_pct: Option<f64>,
        sharpe: Option<f64>,
        sortino: Option<f64>,
        calmar: Option<f64>,
        rolling_sharpe_low: Option<f64>,
        rolling_sharpe_high: Option<f64>,
        rolling_sharpe_last: Option<f64>,
        longest_underwater_days: f64,
        time_underwater_pct: f64,
        time_in_market_pct: f64,
        exposure_pct: f64,
        net_exposure_pct: f64,
        break_even_cost: Option<f64>,
        break_even_cost_pct: Option<f64>,
        benchmark_return_pct: Option<f64>,
        benchmark_annual_return_pct: Option<f64>,
        benchmark_max_drawdown_pct: Option<f64>,
        benchmark_sharpe: Option<f64>,
        alpha_pct: Option<f64>,
        beta: Option<f64>,
        /// The number of daily returns in a year.
        periods_per_year: Option<f64>,
    }

    /// Counts of the orders that TradingView drops silently, by cause.
    Refusals {
        /// The position already had as many entries as `pyramiding` allows.
        pyramiding: u64,
        margin_at_placement: u64,
        margin_at_fill: u64,
        /// The quantity was below one lot step, or negative.
        size: u64,
        /// `strategy.risk.allow_entry_in`
        direction: u64,
        /// `strategy.risk.max_position_size`
        position_size: u64,
        /// Another `strategy.risk` rule had stopped trading.
        halted: u64,
        /// The legs of a portfolio would have held more than its equity allows.
        capital: u64,
        /// The portfolio already had as many positions as it may.
        max_positions: u64,
    }
}
