"""Prints the tutorial's synthetic bars: python3 make_bars.py > ACME.csv"""

import math
import random
from datetime import date, timedelta

YEARS = range(2015, 2025)
GOOD_FRIDAYS = ["04-03", "03-25", "04-14", "03-30", "04-19", "04-10", "04-02", "04-15", "04-07", "03-29"]
DAY_OF_MOURNING = date(2018, 12, 5)
MONDAY, THURSDAY, SATURDAY, SUNDAY = 0, 3, 5, 6
DAILY_DRIFT = 0.08 / 252
DAILY_VARIANCE = 0.25**2 / 252
STEPS_IN_A_DAY = 26


def next_weekday(start: date, weekday: int) -> date:
    return start + timedelta((weekday - start.weekday()) % 7)


def holidays(year: int) -> set[date]:
    """The days on which the New York Stock Exchange was closed."""
    fixed = [date(year, 7, 4), date(year, 12, 25)] + ([date(year, 6, 19)] if year >= 2022 else [])
    new_year = date(year, 1, 1)
    return {
        new_year + timedelta(new_year.weekday() == SUNDAY),
        *(day + timedelta({SATURDAY: -1, SUNDAY: 1}.get(day.weekday(), 0)) for day in fixed),
        *(next_weekday(date(year, month, day), MONDAY) for month, day in [(1, 15), (2, 15), (5, 25), (9, 1)]),
        next_weekday(date(year, 11, 22), THURSDAY),
        date.fromisoformat(f"{year}-{GOOD_FRIDAYS[year - YEARS[0]]}"),
        DAY_OF_MOURNING,
    }


def trading_days(year: int) -> list[date]:
    days = (date(year, 1, 1) + timedelta(offset) for offset in range(366))
    return [day for day in days if day.year == year and day.weekday() < SATURDAY and day not in holidays(year)]


def main() -> None:
    generator = random.Random(1)
    close, variance, bars = 40.0, DAILY_VARIANCE, []
    for day in (day for year in YEARS for day in trading_days(year)):
        is_ex_date = day.month % 3 == 2 and day == next_weekday(day.replace(day=8), THURSDAY)
        dividend = round(close * 0.004, 2) if is_ex_date else 0.0
        # A fifth of the day's variance comes overnight.
        prices = [(close - dividend) * math.exp(generator.gauss(DAILY_DRIFT, math.sqrt(variance * 0.2)))]
        for _ in range(STEPS_IN_A_DAY):
            prices.append(prices[-1] * math.exp(generator.gauss(0, math.sqrt(variance * 0.8 / STEPS_IN_A_DAY))))
        change = math.log(prices[-1] / (close - dividend))
        volume = 2e6 * math.exp(generator.gauss(0, 0.25)) * (1 + abs(change) * 30)
        ohlc = [round(price, 2) for price in (prices[0], max(prices), min(prices), prices[-1])]
        bars.append((day, ohlc, int(round(volume, -2)), 1 - dividend / close))
        close = ohlc[-1]
        variance = 0.03 * DAILY_VARIANCE + 0.08 * change**2 + 0.89 * variance  # GARCH(1, 1)

    # Each dividend scales down the adjusted close of every earlier day.
    rows, adjustment = [], 1.0
    for day, ohlc, volume, factor in reversed(bars):
        rows.append(f"{day},{','.join(f'{price:.2f}' for price in ohlc)},{ohlc[-1] * adjustment:.6f},{volume}")
        adjustment *= factor
    print("Date,Open,High,Low,Close,Adj Close,Volume", *reversed(rows), sep="\n")


if __name__ == "__main__":
    main()
