"""Backtest TradingView Pine Script on your own bars, as compiled Rust.

>>> strategy = pineforge.Strategy("sma_cross.pine")
>>> result = strategy.run(frame, {"Fast": 10})
>>> table = strategy.sweep(frame, {"Fast": range(5, 50), "Slow": "50..200:10"})
"""

import importlib
import typing

from ._version import __version__ as __version__

__all__ = [
    "Bars",
    "Choice",
    "Finding",
    "Live",
    "Lookahead",
    "Optimization",
    "Parity",
    "PineError",
    "PineforgeError",
    "PineforgeWarning",
    "Portfolio",
    "Result",
    "Strategy",
    "WalkForward",
    "portfolio",
]

if typing.TYPE_CHECKING:
    from ._bars import Bars
    from ._errors import PineError, PineforgeError, PineforgeWarning
    from ._finding import Finding
    from ._live import Live
    from ._portfolio import Portfolio, portfolio
    from ._research import Choice, Lookahead, Optimization, Parity, WalkForward
    from ._result import Result
    from ._strategy import Strategy
else:
    _MODULES = {
        "Bars": "._bars",
        "Finding": "._finding",
        "Live": "._live",
        "Portfolio": "._portfolio",
        "Result": "._result",
        "Strategy": "._strategy",
        "portfolio": "._portfolio",
    }

    # Names are imported on first use, so that the command and Dask's workers need not import pandas.
    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        module = "._errors" if name.startswith("Pine") else _MODULES.get(name, "._research")
        return getattr(importlib.import_module(module, __name__), name)

    def __dir__():
        return [*__all__, "__version__"]
