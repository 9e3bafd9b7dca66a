// Detects stale data. After a change of symbol or timeframe, the page shows the new name over the old bars, report,
// values and drawings. So a snapshot of each is taken before the change, and data that still equals its snapshot is
// not trusted.

/**
 * How long unchanged bars or trades count as stale. There is a limit because two symbols can have the same bars, as
 * a continuous future and its front month do.
 */
const STALE_WINDOW_MS = 60_000;
/** The limit for values and drawings is shorter, since they are often the same on two charts. */
const RECALCULATION_WINDOW_MS = 3_000;

const snapshots = () => remembered("shown", () => ({ changedAt: 0, shown: new Map() }));
const symbolAndResolution = () => `${symbolInfo().get("full_name").text()} on ${setting().resolution}`;
const isBlank = (data) => Object.values(data ?? {}).every((part) => part.length === 0);

function snapshotBeforeChange() {
  const takeSnapshot = (name, read) => {
    const data = read();
    const json = JSON.stringify(data);
    if (isBlank(data) || snapshots().shown.get(name)?.json === json) return;
    snapshots().shown.set(name, { json, place: symbolAndResolution() });
  };
  // Errors are ignored: data that cannot be read now cannot be mistaken for new data later.
  tryRead(() => {
    settled();
    takeSnapshot("bars", firstBars);
    for (const source of sources()) {
      tryRead(() => takeSnapshot(`trades of ${idOf(source)}`, () => firstTrades(source)));
      tryRead(() => takeSnapshot(`values of ${idOf(source)}`, () => lastPlots(source)));
      tryRead(() => takeSnapshot(`drawings of ${idOf(source)}`, () => scriptDrawings(source)));
    }
  });
  snapshots().changedAt = Date.now();
}

/** Returns the snapshot called `name`, if it is recent and from another symbol or timeframe. */
function earlierSnapshot(name, windowMs) {
  const snapshot = snapshots().shown.get(name);
  const isRecent = Date.now() - snapshots().changedAt < windowMs;
  return snapshot && isRecent && snapshot.place !== symbolAndResolution() ? snapshot : null;
}

function throwIfStale(name, data) {
  const snapshot = earlierSnapshot(name, STALE_WINDOW_MS);
  if (snapshot?.json === JSON.stringify(data)) throw new NotReady(`the ${name} are still those of ${snapshot.place}`);
}

/** Returns `data`, or throws `NotReady` if it is blank or unchanged just after a change of chart. */
function requireRecalculated(name, data) {
  const snapshot = earlierSnapshot(name, RECALCULATION_WINDOW_MS);
  if (snapshot && (isBlank(data) || snapshot.json === JSON.stringify(data))) {
    throw new NotReady(`the ${name} have not been recalculated`);
  }
  return data;
}

function throwIfCalculating(source) {
  if (source.callIfPresent("isLoading")) throw new NotReady(`${titleOf(source)} is still being calculated`);
}

/** Returns, as text, those of a study's outputs that a tick does not change: a closed bar's values, and its results. */
function outputsOf(source) {
  const closedBar = () => source.call("data").call("valueAt", series().call("bars").call("lastIndex").number() - 1);
  const parts = [];
  for (const read of [closedBar, () => source.call("reportData").get("performance").get("all")]) {
    tryRead(() => parts.push(read().value));
  }
  return JSON.stringify(parts);
}

/** Waits for a study that was changed to be calculated again. Returns a note for the reply if that was not seen. */
function* recalculation(id, before) {
  const hasChanged = () => outputsOf(sourceOf(id)) !== before;
  yield* within(RECALCULATION_WINDOW_MS, hasChanged);
  yield* retry(() => throwIfCalculating(sourceOf(id)));
  if (!hasChanged()) return "its outputs are as they were: the change does not affect them, or the app is not done yet";
}
