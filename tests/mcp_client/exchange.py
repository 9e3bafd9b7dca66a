"""A mock of the exchanges' APIs, which serves synthetic hourly bars on the loopback address."""

import json
import math
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qsl, urlsplit

HOUR = 3_600_000
START = 1_704_067_200_000
BAR_COUNT = 3000
# Downloads for a backtest stay in the cache, so those tests use a coin that no exchange lists.
COINS = ["BTC", "ETH", "SYNTHETIC"]


def kline(index):
    def price(at):
        return round(100 + 10 * math.sin(at / 15), 1)

    opening, closing = price(index), price(index + 1)
    prices = [opening, max(opening, closing) + 1, min(opening, closing) - 1, closing]
    time = START + index * HOUR
    return [time, *(f"{value:.1f}" for value in prices), "10", time + HOUR - 1]


def klines(query):
    if query["symbol"][:-4] not in COINS:
        return 400, {"code": -1121, "msg": "Invalid symbol."}
    first, last = int(query["startTime"]), int(query["endTime"])
    indices = [index for index in range(BAR_COUNT) if first <= START + index * HOUR <= last]
    return 200, [kline(index) for index in indices[: int(query["limit"])]]


def binance_symbols(step, **more):
    filters = [
        {"filterType": "PRICE_FILTER", "tickSize": "0.1"},
        {"filterType": "LOT_SIZE", "stepSize": step},
    ]
    common = {"quoteAsset": "USDT", "status": "TRADING", "filters": filters, **more}
    return {"symbols": [{"symbol": f"{coin}USDT", "baseAsset": coin, **common} for coin in COINS]}


SYMBOL_LISTS = {
    "/api/v3/exchangeInfo": binance_symbols("0.01"),
    "/fapi/v1/exchangeInfo": binance_symbols("0.5", contractType="PERPETUAL"),
    "/v5/market/instruments-info": {
        "retCode": 0,
        "result": {"list": [{"symbol": "SOLUSDT", "baseCoin": "SOL", "quoteCoin": "USDT"}]},
    },
    "/api/v5/public/instruments": {
        "code": "0",
        "data": [{"instId": "SOL-USDT", "baseCcy": "SOL", "quoteCcy": "USDT"}],
    },
    "/products": [
        {"id": f"{coin}-USD", "base_currency": coin, "quote_currency": "USD"}
        for coin in ["SOL", *(f"COIN{number}" for number in range(999))]
    ],
}


class Exchange(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        is_list = url.path in SYMBOL_LISTS
        status, reply = (200, SYMBOL_LISTS[url.path]) if is_list else klines(dict(parse_qsl(url.query)))
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
