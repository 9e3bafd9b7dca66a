// TradingView's services, as the page's `fetch` reaches them. Nothing leaves the page.

const account = {
  scripts: [
    { id: "USER;a1", name: "My cross", title: "SMA cross", source: scene.script, version: 3 },
    {
      id: "USER;b2",
      name: "Bands",
      title: "My bands",
      source: '//@version=6\r\nindicator("My bands")\r\nplot(high)',
      version: 1,
    },
  ],
  alerts: [{ alert_id: 7, symbol: '={"symbol":"TEST:SECOND"}', type: "price", message: "Mine", active: true }],
  watchlist: ["###CRYPTO", "TEST:FIRST", "TEST:A", "TEST:B", "OTHER:B"],
};

const savedVersions = new Map(account.scripts.map(({ id, version, source }) => [`${id}/${version}.0`, source]));

function saveScript(script, source) {
  report(["save", script.name]);
  Object.assign(script, { source, version: script.version + 1 });
  savedVersions.set(`${script.id}/${script.version}.0`, source);
}

const services = {
  "pine-facade.tradingview.com/pine-facade/list/": () =>
    account.scripts.map(({ id, name, title, version }) => ({
      scriptIdPart: id,
      scriptName: name,
      scriptTitle: title,
      version: `${version}.0`,
      modified: 1704067200,
    })),
  "pine-facade.tradingview.com/pine-facade/get/"(url) {
    return { source: savedVersions.get(url.pathname.split("/").slice(-2).map(decodeURIComponent).join("/")) };
  },
  "pine-facade.tradingview.com/pine-facade/save/new"(url, { body }) {
    const name = url.searchParams.get("name");
    const script = account.scripts.find((script) => script.name === name);
    if (script && url.searchParams.get("allow_overwrite") !== "true") throw new Error("409");
    if (!script) account.scripts.push({ id: `USER;${account.scripts.length}`, name, title: name, version: 0 });
    return saveScript(script ?? account.scripts.at(-1), body.get("source"));
  },
  "pricealerts.tradingview.com/list_alerts": () => ({ s: "ok", r: account.alerts }),
  "pricealerts.tradingview.com/create_alert"(_, { body }) {
    const { payload } = JSON.parse(body);
    if (payload.conditions[0].series[1].value <= 0) return { s: "error", err: { code: "invalid_price" } };
    account.alerts.push({ ...payload, alert_id: 100 + account.alerts.length, condition: payload.conditions[0] });
    return { s: "ok", r: account.alerts.at(-1) };
  },
  "pricealerts.tradingview.com/delete_alerts"(_, { body }) {
    account.alerts = account.alerts.filter((alert) => !JSON.parse(body).payload.alert_ids.includes(alert.alert_id));
    return { s: "ok", r: null };
  },
  [`${location.host}/api/v1/symbols_list/custom/42/remove/`](_, { body }) {
    account.watchlist = account.watchlist.filter((symbol) => !JSON.parse(body).includes(symbol));
  },
};

window.fetch = async (address, options) => {
  const url = new URL(address, location);
  if (options.credentials !== "include" || account.isSignedOut) return new Response("login required", { status: 403 });
  if (url.host.startsWith("pricealerts") && new Headers(options.headers).get("Content-Type")?.includes("json")) {
    throw new TypeError("the preflight was refused");
  }
  const [, service] = Object.entries(services).find(([path]) => `${url.host}${url.pathname}`.startsWith(path));
  return Response.json(service(url, options) ?? {});
};
