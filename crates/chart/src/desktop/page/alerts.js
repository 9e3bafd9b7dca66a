// The price alerts of the user's account.

const ALERT_SERVICE = "https://pricealerts.tradingview.com";
const ALERT_TYPES = { crossing: "cross", greater_than: "greater", less_than: "less" };
const ALERT_LIFETIME_MS = 30 * 86_400_000;

function* askAlertService(path, payload) {
  // The service refuses the preflight request that a JSON content type would cause.
  const post = { method: "POST", headers: { "Content-Type": "text/plain" }, body: JSON.stringify({ payload }) };
  const reply = yield* fetched(`${ALERT_SERVICE}/${path}`, payload && post);
  if (reply.get("s").value === "ok") return reply.get("r");
  throw new PageError("desktop_refused", `TradingView refused ${path}: ${reply.value.err?.code ?? reply.value.errmsg}`);
}

/** An alert's symbol may be `=` and then JSON, which has options too. */
function alertSymbol(symbol) {
  try {
    return JSON.parse(symbol.replace(/^=/, "")).symbol ?? symbol;
  } catch {
    return symbol;
  }
}

function* allAlerts() {
  return (yield* askAlertService("list_alerts")).items().map(({ value: alert }) => ({
    alert_id: alert.alert_id,
    symbol: alertSymbol(alert.symbol),
    ...Object.fromEntries(["type", "message", "active", "condition", "resolution"].map((key) => [key, alert[key]])),
    ...Object.fromEntries(["create_time", "last_fire_time", "expiration"].map((key) => [key, isoTime(alert[key])])),
  }));
}

function* listAlerts() {
  const alerts = yield* allAlerts();
  return { alert_count: alerts.length, alerts };
}

function* createAlert({ condition, price, message }) {
  const symbol = yield* retry(() => settled() && series().call("proSymbol").text());
  const before = (yield* allAlerts()).map((alert) => alert.alert_id);
  const compared = [{ type: "barset" }, { type: "value", value: price }];
  const created = yield* askAlertService("create_alert", {
    symbol: `=${JSON.stringify({ symbol })}`,
    resolution: "1",
    conditions: [{ type: ALERT_TYPES[condition], frequency: "on_first_fire", series: compared, resolution: "1" }],
    message: message ?? `${symbol} ${condition.replace("_", " ")} ${price}`,
    expiration: new Date(Date.now() + ALERT_LIFETIME_MS).toISOString(),
    active: true,
    auto_deactivate: true,
    popup: true,
    web_hook: null,
  });
  const isNew = ({ alert_id }) => !before.includes(alert_id) && alert_id === (created.value?.alert_id ?? alert_id);
  const alert = (yield* allAlerts()).find(isNew);
  if (!alert) throw new PageError("desktop_no_effect", "TradingView accepted the alert, but does not list it");
  return { alert_id: alert.alert_id, symbol, price, condition, expiration: alert.expiration };
}

function* deleteAlerts({ alert_id, delete_all }) {
  if ((alert_id !== null) === delete_all) throw invalid("give one of `alert_id` and `delete_all`");
  const chosen = (yield* allAlerts()).filter((alert) => delete_all || String(alert.alert_id) === alert_id);
  if (chosen.length === 0 && !delete_all) throw invalid(`there is no alert ${alert_id}`, "alert_list lists them");
  const ids = chosen.map((alert) => alert.alert_id);
  if (ids.length > 0) yield* askAlertService("delete_alerts", { alert_ids: ids });
  const kept = (yield* allAlerts()).map((alert) => alert.alert_id).filter((id) => ids.includes(id));
  if (kept.length > 0) throw new PageError("desktop_no_effect", `these alerts are still there: ${kept.join(", ")}`);
  return { deleted_count: ids.length, alert_ids: ids };
}
