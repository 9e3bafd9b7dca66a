import pytest

import pineforge as pf


@pytest.fixture
def frames(frame):
    return {"A": frame[:2000], "B": frame[:2000].set_axis(frame.index[1000:3000])}


def test_a_portfolio_of_frames_has_each_legs_part(strategy, frames):
    settings = {"default_qty_type": "fixed", "default_qty_value": 1}
    result = strategy.portfolio(frames, {"Fast": 10}, settings, spread="0.1%")
    alone = strategy.run(frames["B"], {"Fast": 10}, settings, spread="0.1%")
    own = result.trades[result.trades["symbol"] == "B"]
    assert own["pnl"].tolist() == alone.trades["pnl"].tolist()
    assert result.legs.loc["B", "profit"] == pytest.approx(alone["account.profit"])
    assert result["account.profit"] == pytest.approx(result.legs["profit"].sum())
    assert result.account["equity"].iloc[-1] == pytest.approx(result["account.final_equity"])
    assert result.correlations.loc["A", "A"] == pytest.approx(1) and result.exposure["positions"].max() == 2
    assert "exposureChart" in result.to_html()
    assert strategy.portfolio(frames, max_positions=1, priority="Fast").exposure["positions"].max() == 1
    with pytest.raises(KeyError, match="no figure"):
        result["account.luck"]


def test_a_portfolio_file_runs(tmp_path, frames):
    (tmp_path / "hold.pine").write_text('//@version=6\nstrategy("Hold")\nstrategy.entry("L", strategy.long, 1)\n')
    for name, frame in frames.items():
        frame.to_csv(tmp_path / f"{name}.csv")
    (tmp_path / "two.toml").write_text("script = 'hold.pine'\n[[legs]]\nbars = 'A.csv'\n[[legs]]\nbars = 'B.csv'\n")
    result = pf.portfolio(tmp_path / "two.toml", settings={"initial_capital": 5000})
    assert result.trades["exit_signal"].tolist() == ["End of bars", "Open"]
    assert result["account.final_equity"] == pytest.approx(5000 + result.trades["pnl"].sum())
