// Reads the scripts on the chart: their inputs, values, drawings and logs.

/** The app keeps a script's compiled text and other internal values among its inputs. */
const INTERNAL_INPUTS = /^(text|pine[A-Z].*|__.*)$/;
/** The kinds of plot that hold no value of their own. */
const HELPER_PLOTS = /^(alertcondition|data|.*colorer)$/;
/** The app's own spelling of na. */
const NA_MARK = 1e100;
const LOG_LEVELS = { 1: "error", 2: "warning", 4: "info" };

/** Returns the scripts' data sources. The series and the user's own drawings have no `metaInfo`. */
function sources(ofModel = model()) {
  return ofModel
    .call("model")
    .call("dataSources")
    .items()
    .filter((source) => !source.get("metaInfo").isAbsent);
}

const listedStudies = () => widget().call("getAllStudies").items();
const titleOf = (source) => source.call("metaInfo").get("description").text();
const hasId = (source) => !source.get("id").isAbsent;
const idOf = (source) => (hasId(source) ? source.call("id").text() : titleOf(source));

function listedStudy(id) {
  const study = listedStudies().find((study) => study.get("id").text() === id);
  if (!study) throw new PageError("study_unknown", `the chart has no study ${id}`, "chart_get_state lists them");
  return study;
}

const studyApi = (id) => listedStudy(id) && widget().call("getStudyById", id);
const isHidden = (id) => studyApi(id).call("isVisible").value === false;

/** Finds a study's data source. One that has no id is matched by its title, which must then be unique. */
function sourceOf(id) {
  const name = listedStudy(id).get("name").text();
  const matches = sources().filter((source) => idOf(source) === (hasId(source) ? id : name));
  if (matches.length === 1) return matches[0];
  return model().call("model").call("dataSources").fail(`has ${matches.length} items for the study ${name}`);
}

/** Returns all of a study's inputs as pairs of an id and a value. */
function inputsOf(id) {
  const inputs = studyApi(id).call("getInputValues").items();
  return inputs.map((input) => [input.get("id").text(), input.get("value").value ?? null]);
}

function studies() {
  return listedStudies().map((study) => {
    const id = study.get("id").text();
    const meta = sourceOf(id).call("metaInfo");
    return {
      entity_id: id,
      name: study.get("name").text(),
      is_strategy: Boolean(meta.get("isTVScriptStrategy").value || meta.get("is_strategy").value),
      hidden: isHidden(id),
      inputs: Object.fromEntries(inputsOf(id).filter(([key]) => !INTERNAL_INPUTS.test(key))),
    };
  });
}

function state() {
  return { ...settled(), studies: studies() };
}

/**
 * Returns each plot's title and value on the last bar, or null if the study has no row for that bar. The Data Window
 * is no use here: it is rounded, and empty unless the pointer is over the chart.
 */
function lastPlots(source, ofSeries = series()) {
  const meta = source.call("metaInfo");
  const plots = meta
    .get("plots")
    .items()
    .map((plot, index) => [plot, index + 1]);
  const listed = plots.filter(([plot]) => !HELPER_PLOTS.test(plot.get("type").text()));
  if (listed.length === 0) return [];
  const store = ofSeries.call("bars");
  const index = store.call("lastIndex").number();
  const row = source.call("data").call("valueAt", index);
  if (row.isAbsent || row.get(0).value !== store.call("valueAt", index).get(0).value) return null;
  return listed.map(([plot, column]) => {
    const [id, cell] = [plot.get("id").text(), row.get(column)];
    const value = cell.isAbsent || !(Math.abs(cell.value) < NA_MARK) ? null : cell.number();
    return [meta.get("styles").value?.[id]?.title ?? id, value];
  });
}

function* values(id) {
  yield* retry(settled);
  if (isHidden(id)) return { plots: [], warnings: ["it is hidden, so the app does not calculate it"] };
  yield* within(RECALCULATION_WINDOW_MS, () => lastPlots(sourceOf(id)));
  return yield* retry(() => {
    const source = settled() && sourceOf(id);
    throwIfCalculating(source);
    const plots = requireRecalculated(`values of ${idOf(source)}`, lastPlots(source));
    const warnings = plots ? [] : ["it has no values on the last bar; look at the app for an error"];
    return { time: rows(-1)[0][0], plots: plots ?? [], warnings };
  });
}

/** Returns a script's drawings of one kind, which the app calls primitives. */
function primitives(source, group, key) {
  const collection = source.get("_graphics").get("_primitivesCollection").get(group);
  const entry = collection.call("get", key);
  if (entry.isAbsent) return collection.get("size").value > 0 ? collection.fail(`has no "${key}"`) : [];
  // All but tables have one store for each value of `force_overlay`.
  const isStore = !entry.get("_primitivesDataById").isAbsent;
  const stores = isStore ? [entry] : [false, true].map((forceOverlay) => entry.call("get", forceOverlay));
  const drawn = stores
    .filter((store) => !store.isAbsent)
    .flatMap((store) => {
      const byId = store.get("_primitivesDataById");
      const map = byId.expect(byId.value instanceof Map, "a Map");
      return [...map].map(([id, primitive]) => [id, new PageValue(`${byId.name}.get(${id})`, primitive)]);
    });
  // Ids rise, so this puts the stores' drawings back in the order in which they were made.
  return drawn.sort(([one], [other]) => one - other).map(([, primitive]) => primitive);
}

function scriptDrawings(source) {
  const [store, indexes] = [series().call("bars"), source.get("_graphics").get("_indexes").value];
  const [first, last] = [store.call("firstIndex").number(), store.call("lastIndex").number()];
  const point = (shape, x, y) => {
    const index = indexes?.[shape.get(x).value];
    const time =
      index >= first && index <= last ? Math.round(store.call("valueAt", index).get(0).number() * 1000) : null;
    return { price: shape.get(y).numberOrNull(), time };
  };
  const corners = (shape) => [point(shape, "x1", "y1"), point(shape, "x2", "y2")];
  const label = (shape) => [shape.get("t").textOrEmpty(), point(shape, "x", "y")];
  const cell = (shape) => {
    const [table, row, column] = ["tid", "row", "col"].map((key) => shape.get(key).number());
    shape.expect(Math.min(row, column) >= 0 && (row + 1) * (column + 1) <= 1e5, "a cell of a table");
    return [table, row, column, shape.get("t").textOrEmpty()];
  };
  return {
    lines: primitives(source, "dwglines", "lines").map(corners),
    labels: primitives(source, "dwglabels", "labels").map(label),
    boxes: primitives(source, "dwgboxes", "boxes").map(corners),
    cells: primitives(source, "dwgtablecells", "tableCells").map(cell),
  };
}

function drawings(id) {
  const source = settled() && sourceOf(id);
  throwIfCalculating(source);
  return requireRecalculated(`drawings of ${idOf(source)}`, scriptDrawings(source));
}

/** Returns the lines of `log.*`. The app keeps them on each study, and not in the editor's console. */
function logLines() {
  const logging = settled() && sources().filter((source) => source.has("logs"));
  if (logging.length === 0) sources()[0]?.method("logs");
  return logging.flatMap((source) => {
    const [study, logs, mask] = [titleOf(source), source.call("logs"), source.callIfPresent("logLevelMask")];
    if (logs.isAbsent) return [];
    const lines = [...logs.expect(Symbol.iterator in Object(logs.value), "a list")].map((item, index) => {
      const line = new PageValue(`${logs.name}[${index}]`, item);
      const [time, level] = [line.get("barTime").value ?? line.get("time").value, line.get("level").value];
      const ms = Number.isFinite(time) ? Math.round(Math.abs(time) < 1e11 ? time * 1000 : time) : null;
      return { study, time: ms, level: LOG_LEVELS[level] ?? String(level), message: line.get("message").text() };
    });
    const isOff = lines.length === 0 && mask && !Object.values(mask).some(Boolean);
    const notice = "the app keeps none of this script's logs until you choose it in the Pine Logs panel";
    return isOff ? [{ study, time: null, level: "warning", message: notice }] : lines;
  });
}
