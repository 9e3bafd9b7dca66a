"""Writes the synthetic files of this folder, with pandas, pyarrow, polars, openpyxl, xlwt and zstandard."""

import decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.feather
import xlwt

HERE = Path(__file__).parent
times = pd.date_range("2024-03-14 10:00", periods=2, freq="h", tz="UTC", name="date")
prices = {"open": [1200.5, 1205.75], "high": [1210.25, 1220], "low": [1190, 1201.5], "close": [1205.75, 1219.25]}
bars = pd.DataFrame({**prices, "volume": [1500, 2500]}, times)
naive = bars.tz_localize(None)

for ending in ["bz2", "xz", "zst"]:
    bars.to_csv(HERE / f"packed.csv.{ending}")
for codec in ["lz4", "brotli"]:
    bars.to_parquet(HERE / f"{codec}.parquet", compression=codec)
bars.astype("float32").to_parquet(HERE / "singles.parquet")
bars.map(lambda cell: decimal.Decimal(str(cell))).to_parquet(HERE / "decimals.parquet")
bars.to_parquet(HERE / "int96.parquet", use_deprecated_int96_timestamps=True)
naive.to_period("h").to_parquet(HERE / "periods.parquet")
bars.reset_index().assign(date=times.date, time=times.time).to_parquet(HERE / "times-of-day.parquet", index=False)
pd.concat({"ABC": bars}, axis=1, names=["Ticker", "Price"]).swaplevel(axis=1).to_parquet(HERE / "yfinance.parquet")
for hour in range(2):
    (part := HERE / f"folder.parquet/hour={hour}").mkdir(parents=True, exist_ok=True)
    bars.iloc[[1 - hour]].to_parquet(part / "part.parquet")
bars.reset_index().to_feather(HERE / "freqtrade.feather", compression="lz4")
pl.from_pandas(bars.reset_index().assign(symbol="ABC")).write_ipc(HERE / "polars.feather", compression="zstd")

# A reader must find the bars behind columns of every layout, here in batches of one row. The last has no prices.
others = {
    "null": pa.nulls(2),
    "category": pa.array(["a", None]).dictionary_encode(),
    "nested": pa.array([{"list": [1, 2], "text": "a"}, None]),
    "pair": pa.array([[1, 2], [3, 4]], pa.list_(pa.int8(), 2)),
    "views": pa.array([["a text that is too long for a view"], []], pa.list_view(pa.string_view())),
    "map": pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
    "runs": pa.RunEndEncodedArray.from_arrays([2], ["a"]),
    "sparse": pa.UnionArray.from_sparse(pa.array([0, 0], pa.int8()), [pa.array([1, 2])]),
    "dense": pa.UnionArray.from_dense(pa.array([0, 0], pa.int8()), pa.array([0, 1], pa.int32()), [pa.array([1, 2])]),
}
typed = {
    "time": pa.array(times.strftime("%Y-%m-%dT%H:%M:%SZ"), pa.string()).cast(pa.string_view()),
    "open": pa.array(prices["open"], pa.float32()),
    "high": pa.array([decimal.Decimal(str(price)) for price in prices["high"]]),
    "low": pa.array(map(str, prices["low"]), pa.large_string()),
    "close": pa.array(map(str, prices["close"]), pa.string_view()),
    "volume": pa.array(bars["volume"], pa.uint16()),
}
missing = {name: pa.nulls(2, column.type) for name, column in typed.items() if name != "time"}
layouts = pa.concat_tables([pa.table(others | typed), pa.table(others | typed | missing).slice(1)])
pyarrow.feather.write_feather(layouts, HERE / "layouts.feather", "uncompressed", chunksize=1)

signals = bars.reset_index().assign(
    flag=[True, False], side=pd.array([-1, 1], "int8"), half=pd.array([1, 2], "float16")
)
signals.to_parquet(HERE / "signals.parquet")
signals.to_feather(HERE / "signals.feather")

# Each symbol of these is categorical. XYZ has twice the prices, and comes first.
(several := HERE / "several").mkdir(exist_ok=True)
both = pd.concat([(bars * 2).assign(symbol="XYZ"), bars.assign(symbol="ABC")]).reset_index()
both.astype({"symbol": "category"}).to_feather(several / "pandas.feather")
both.astype({"symbol": "category"}).to_parquet(several / "pandas.parquet")
pl.from_pandas(both).cast({"symbol": pl.Categorical}).write_ipc(several / "polars.feather")
table = pa.Table.from_pandas(both)
parts = [part.set_column(6, "symbol", part["symbol"].dictionary_encode()) for part in [table.slice(0, 2), table]]
with pa.ipc.new_file(
    several / "deltas.feather", parts[0].schema, options=pa.ipc.IpcWriteOptions(emit_dictionary_deltas=True)
) as file:
    file.write(parts[0])
    file.write(parts[1].slice(2))

with pd.ExcelWriter(HERE / "two-sheets.xlsx") as book:
    pd.DataFrame({"note": ["synthetic"]}).to_excel(book, sheet_name="Notes")
    naive.to_excel(book, sheet_name="Bars", startrow=2, startcol=0)
old = xlwt.Workbook()
sheet, style = old.add_sheet("Bars"), xlwt.easyxf(num_format_str="yyyy-mm-dd hh:mm")
for row, cells in enumerate([["date", *naive.columns], *naive.itertuples()]):
    for column, cell in enumerate(cells):
        sheet.write(row, column, cell, *[style] * (column == 0))
old.save(HERE / "old.xls")
