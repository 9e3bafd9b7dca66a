// The scripts on the chart: their inputs, values, drawings and reports.

/** Among a script's inputs, the app keeps its compiled text and other things that nobody sets. */
const INTERNAL_INPUTS = /^(text|pine[A-Z].*|__.*)$/;

/** The series and the user's own drawings are data sources too, but have no `metaInfo`. */
function sources() {
  return model().call("model").call("dataSources").items().filter((source) => !source.get("metaInfo").isAbsent);
}

const listed = () => widget().call("getAllStudies").items();
const titleOf = (source) => source.call("metaInfo").get("description").text();
const hasId = (source) => !source.get("id").isAbsent;
const idOf = (source) => (hasId(source) ? source.call("id").text() : titleOf(source));

/** A data source that states no id is known by its title, if no other has that title. */
function sourceOf(id) {
  const study = listed().find((study) => study.get("id").text() === id);
  if (!study) throw new Failure("study_unknown", `the chart no longer has the study ${id}`);
  const name = study.get("name").text();
  const found = sources().filter((source) => idOf(source) === (hasId(source) ? id : name));
  if (found.length === 1) return found[0];
  return model().call("model").call("dataSources").fail(`has ${found.length} items for the study ${name}`);
}

function studies() {
  return listed().map((study) => {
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
  return unlessRecalculating(`values of ${idOf(source)}`, plots(source));
}

function primitives(source, group, key) {
  const collection = source.get("_graphics").get("_primitivesCollection").get(group);
  let store = collection.call("get", key);
  if (store.isAbsent) return collection.get("size").value > 0 ? collection.fail(`has no "${key}"`) : [];
  // Tables may lack this level.
  if (store.get("_primitivesDataById").isAbsent) store = store.call("get", false);
  if (store.isAbsent) return [];
  const byId = store.get("_primitivesDataById");
  const map = byId.expect(byId.value instanceof Map, "a Map");
  return [...map].map(([id, primitive]) => new Found(`${byId.name}.get(${id})`, primitive));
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
  return unlessRecalculating(`drawings of ${idOf(source)}`, shapes(source));
}

function fill(found) {
  const time = found.get("tm");
  time.expect(Math.abs(time.number()) > 1e10, "a time in milliseconds");
  return { time: Math.round(time.value), price: found.get("p").number(), signal: found.get("c").textOrEmpty() };
}

function trade(found) {
  const kind = found.get("e").get("tp");
  return {
    isLong: kind.expect(["le", "se"].includes(kind.value), '"le" or "se"') === "le",
    qty: Math.abs(found.get("q").number()),
    entry: fill(found.get("e")),
    exit: found.get("x").isAbsent ? null : fill(found.get("x")),
    profit: found.get("tp").get("v").numberOrNull(),
  };
}

const tradeList = (source) => source.get("_reportData").get("trades").items();
const firstTrades = (source) => tradeList(source).slice(0, 5).map((found) => trade(found).entry);

/** `paths` lead to figures under `performance`. */
function report(id, paths) {
  settled();
  const source = sourceOf(id);
  const data = source.call("reportData");
  if (data.isAbsent) {
    bottomBar().call("showWidget", "backtesting");
    throw new Waiting(`${titleOf(source)} has no report; select it in the Strategy Tester`);
  }
  unlessLeftOver(`trades of ${idOf(source)}`, firstTrades(source));
  const figures = paths.map((path) => path.split(".").reduce((at, key) => at.get(key), data.get("performance")));
  const trades = tradeList(source).map(trade);
  const [known, absent] = [{}, []];
  figures.forEach((figure, index) => {
    if (figure.value === undefined) absent.push(figure.name);
    else known[paths[index]] = figure.value === Infinity ? null : figure.numberOrNull();
  });
  if (absent.length === paths.length) figures[0].fail();
  return { currency: data.get("currency").text(), figures: known, absent, trades };
}

/** What cannot be read, without opening any panel. */
function faults() {
  const checks = [() => bars(1), studies, () => bottomBar().method("showWidget")];
  return [...new Set(checks.map(attempt))].filter((fault) => fault !== null);
}
