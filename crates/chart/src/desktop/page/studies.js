// Reads the scripts on the chart: their inputs, values, drawings and reports.

/** The app keeps a script's compiled text and other internal values among its inputs. */
const INTERNAL_INPUTS = /^(text|pine[A-Z].*|__.*)$/;

/** Returns the scripts' data sources. The series and the user's own drawings have no `metaInfo`. */
function sources() {
  return model().call("model").call("dataSources").items().filter((source) => !source.get("metaInfo").isAbsent);
}

const listedStudies = () => widget().call("getAllStudies").items();
const titleOf = (source) => source.call("metaInfo").get("description").text();
const hasId = (source) => !source.get("id").isAbsent;
const idOf = (source) => (hasId(source) ? source.call("id").text() : titleOf(source));

/** Finds a study's data source. One that has no id is matched by its title, which must then be unique. */
function sourceOf(id) {
  const study = listedStudies().find((study) => study.get("id").text() === id);
  if (!study) throw new PageError("study_unknown", `the chart no longer has the study ${id}`);
  const name = study.get("name").text();
  const matches = sources().filter((source) => idOf(source) === (hasId(source) ? id : name));
  if (matches.length === 1) return matches[0];
  return model().call("model").call("dataSources").fail(`has ${matches.length} items for the study ${name}`);
}

function studies() {
  return listedStudies().map((study) => {
    const id = study.get("id").text();
    const meta = sourceOf(id).call("metaInfo");
    const inputs = widget().call("getStudyById", id).call("getInputValues").items();
    const pairs = inputs.map((input) => [input.get("id").text(), input.get("value").value ?? null]);
    return {
      id,
      name: study.get("name").text(),
      isStrategy: Boolean(meta.get("isTVScriptStrategy").value || meta.get("is_strategy").value),
      inputs: Object.fromEntries(pairs.filter(([key]) => !INTERNAL_INPUTS.test(key))),
    };
  });
}

function state() {
  return { ...settled(), studies: studies() };
}

function plots(source) {
  return source.call("dataWindowView").call("items").items().map((item) => {
    const shown = item.get("_value").textOrEmpty();
    return [item.get("_title").text(), shown === "∅" || shown === "" ? null : shown];
  });
}

function values(id) {
  settled();
  const source = sourceOf(id);
  return requireRecalculated(`values of ${idOf(source)}`, plots(source));
}

/** Returns a script's drawings of one kind, which the app calls primitives. */
function primitives(source, group, key) {
  const collection = source.get("_graphics").get("_primitivesCollection").get(group);
  let store = collection.call("get", key);
  if (store.isAbsent) return collection.get("size").value > 0 ? collection.fail(`has no "${key}"`) : [];
  // Tables may lack this level.
  if (store.get("_primitivesDataById").isAbsent) store = store.call("get", false);
  if (store.isAbsent) return [];
  const byId = store.get("_primitivesDataById");
  const map = byId.expect(byId.value instanceof Map, "a Map");
  return [...map].map(([id, primitive]) => new PageValue(`${byId.name}.get(${id})`, primitive));
}

function shapes(source) {
  const prices = (shape) => [shape.get("y1").numberOrNull(), shape.get("y2").numberOrNull()];
  const label = (shape) => [shape.get("t").textOrEmpty(), shape.get("y").numberOrNull()];
  const cell = (shape) => {
    const [table, row, column] = ["tid", "row", "col"].map((key) => shape.get(key).number());
    shape.expect(Math.min(row, column) >= 0 && (row + 1) * (column + 1) <= 1e5, "a cell of a table");
    return [table, row, column, shape.get("t").textOrEmpty()];
  };
  return {
    lines: primitives(source, "dwglines", "lines").map(prices),
    labels: primitives(source, "dwglabels", "labels").map(label),
    boxes: primitives(source, "dwgboxes", "boxes").map(prices),
    cells: primitives(source, "dwgtablecells", "tableCells").map(cell),
  };
}

function drawings(id) {
  settled();
  const source = sourceOf(id);
  return requireRecalculated(`drawings of ${idOf(source)}`, shapes(source));
}

function fill(pageFill) {
  const time = pageFill.get("tm");
  time.expect(Math.abs(time.number()) > 1e10, "a time in milliseconds");
  return { time: Math.round(time.value), price: pageFill.get("p").number(), signal: pageFill.get("c").textOrEmpty() };
}

/** Converts a trade of the report. Its keys are `e` (entry), `x` (exit), `q` (quantity) and `tp` (profit). */
function trade(pageTrade) {
  const kind = pageTrade.get("e").get("tp");
  return {
    isLong: kind.expect(["le", "se"].includes(kind.value), '"le" or "se"') === "le",
    qty: Math.abs(pageTrade.get("q").number()),
    entry: fill(pageTrade.get("e")),
    exit: pageTrade.get("x").isAbsent ? null : fill(pageTrade.get("x")),
    profit: pageTrade.get("tp").get("v").numberOrNull(),
  };
}

const tradeList = (source) => source.get("_reportData").get("trades").items();
const firstTrades = (source) => tradeList(source).slice(0, 5).map((pageTrade) => trade(pageTrade).entry);

/** Returns a strategy's currency, its trades, and the figures at `paths` under `performance`. */
function report(id, paths) {
  settled();
  const source = sourceOf(id);
  const data = source.call("reportData");
  if (data.isAbsent) {
    bottomBar().call("showWidget", "backtesting");
    throw new NotReady(`${titleOf(source)} has no report; select it in the Strategy Tester`);
  }
  throwIfStale(`trades of ${idOf(source)}`, firstTrades(source));
  const figures = paths.map((path) => path.split(".").reduce((at, key) => at.get(key), data.get("performance")));
  const trades = tradeList(source).map(trade);
  const [present, absent] = [{}, []];
  figures.forEach((figure, index) => {
    if (figure.value === undefined) absent.push(figure.name);
    else present[paths[index]] = figure.value === Infinity ? null : figure.numberOrNull();
  });
  if (absent.length === paths.length) figures[0].fail();
  return { currency: data.get("currency").text(), figures: present, absent, trades };
}

/** Lists the parts of the page that cannot be read. It opens no panel. */
function faults() {
  const checks = [() => bars(1), studies, () => bottomBar().method("showWidget")];
  return [...new Set(checks.map(tryRead))].filter((fault) => fault !== null);
}
