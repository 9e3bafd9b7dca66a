// Reads and sets the stretch of time that the chart shows. Times are in milliseconds.

const barTimes = () => rows(-Infinity).map(([time]) => time);

function shownTimes() {
  const range = widget().call("getVisibleRange");
  return ["from", "to"].map((end) => Math.round(range.get(end).number() * 1000));
}

/** The bars in view are looked up, since `getVisibleBarsRange` dates a stock's daily bar at midnight. */
function visibleRange() {
  const [from, to] = settled() && shownTimes();
  const times = barTimes().filter((time) => time >= from && time <= to);
  return { axis: { from, to }, bars: times.length > 0 ? { from: times[0], to: times.at(-1) } : null };
}

/** Shows the bars from `from` to `to`, and `margin` more on each side. `setVisibleRange` always throws. */
function* showBars(from, to, margin, maxBars) {
  yield* loadOlderBars(() => barCount() >= maxBars || rows(margin + 1).at(-1)[0] <= from);
  const times = barTimes();
  const last = times.findLastIndex((time) => time <= to);
  const first = margin > 0 ? last : times.findIndex((time) => time >= from);
  if (first < 0 || last < first) {
    const extent = [times[0], times.at(-1)].map((time) => isoTime(time / 1000)).join(" to ");
    throw invalid(`the chart has no bar there: those that it can load run from ${extent}`);
  }
  const ends = [Math.max(first - margin, 0), Math.min(last + margin, times.length - 1)];
  const [before, offset] = [shownTimes(), series().call("bars").call("firstIndex").number()];
  model()
    .call("timeScale")
    .call("zoomToBarsRange", ...ends.map((index) => index + offset));
  yield* confirmed(() => {
    const now = shownTimes();
    const isNear = (time, side) =>
      time >= (times[ends[side] - 2] ?? -Infinity) && time <= (times[ends[side] + 2] ?? Infinity);
    // The app limits its zoom, so any move onto those bars counts.
    const hasMoved = String(now) !== String(before) && now[0] <= times[ends[1]] && now[1] >= times[ends[0]];
    return hasMoved || now.every(isNear);
  }, "the chart did not move");
}
