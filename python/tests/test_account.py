"""The account's figures, held against an independent library on the same equity curve."""

import empyrical
import numpy as np
import pandas as pd
import pytest

import pineforge as pf
from support import SYMINFO


def synthetic_days(seed, index):
    closes = 100 * np.exp(np.random.default_rng(seed).normal(0.0004, 0.012, len(index)).cumsum()).round(4)
    opens = np.concatenate([[100], closes[:-1]])
    prices = {"open": opens, "high": np.maximum(opens, closes), "low": np.minimum(opens, closes), "close": closes}
    return pd.DataFrame(prices, index).round(2).assign(volume=1e9)


@pytest.mark.parametrize("has_benchmark", [False, True])
@pytest.mark.parametrize("chart", ["hours", "weekdays"])
def test_the_figures_agree_with_empyrical(strategy, frame, chart, has_benchmark):
    bars = frame if chart == "hours" else synthetic_days(1, pd.bdate_range("2019-01-01", "2023-12-29", tz="UTC"))
    days = bars.index.normalize().unique()
    other = synthetic_days(2, days) if has_benchmark else None
    result = strategy.run(pf.Bars(bars, syminfo=SYMINFO, benchmark=other), {"Fast": 5, "Slow": 30})
    capital = strategy.settings["initial_capital"]

    def returns(values, start):
        return values / values.shift(fill_value=start) - 1

    def daily(values, start):
        return returns(values.groupby(values.index.normalize()).last(), start)

    # The benchmark comes from the bars, so that it too is checked.
    market = bars if other is None else other
    own, held = daily(result.account["equity"], capital), daily(market["close"], market["open"].iloc[0])
    years = (bars.index[-1] + (bars.index[1] - bars.index[0]) - bars.index[0]) / pd.Timedelta(days=365.25)
    yearly = {"annualization": len(days) / years}
    alpha, beta = empyrical.alpha_beta(own, held, **yearly)
    expected = {
        "return_pct": 100 * empyrical.cum_returns_final(own),
        "annual_return_pct": 100 * empyrical.annual_return(own, **yearly),
        "max_drawdown_pct": -100 * empyrical.max_drawdown(returns(result.account["equity"], capital)),
        "volatility_pct": 100 * empyrical.annual_volatility(own, **yearly),
        "sharpe": empyrical.sharpe_ratio(own, **yearly),
        "sortino": empyrical.sortino_ratio(own, **yearly),
        "alpha_pct": 100 * alpha,
        "beta": beta,
        "benchmark_return_pct": 100 * empyrical.cum_returns_final(held),
        "benchmark_sharpe": empyrical.sharpe_ratio(held, **yearly),
    }
    if years > 1:
        half_year = round(yearly["annualization"] / 2)
        expected["rolling_sharpe_last"] = empyrical.sharpe_ratio(own.tail(half_year), **yearly)
    assert result["account.trades"] > 20
    assert {name: result[f"account.{name}"] for name in expected} == pytest.approx(expected, rel=1e-9)
