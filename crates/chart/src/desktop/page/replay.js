// The app's bar replay.

/** Any other delay is reported to damage the settings that the account stores. */
const AUTOPLAY_DELAYS = [100, 143, 200, 300, 1000, 2000, 3000, 5000, 10000];

const isReplaying = () => Boolean(replay().call("isReplayStarted").value);
const isAutoplaying = () => Boolean(replay().call("isAutoplayStarted").value);
const replayTime = () => replay().call("currentDate").value ?? null;
const replayPosition = () => replay().call("position").value ?? 0;

const lastBarTime = () => (barCount() > 0 ? rows(-1)[0][0] : null);

/** A replay's clock moves before its bars do, and a later bar must never be read. */
function throwIfPastReplay() {
  let time = null;
  tryRead(() => (time = isReplaying() ? replayTime() : null));
  if (time && lastBarTime() > Date.parse(isoTime(time))) throw new NotReady("the bars still go past the replay's time");
}

/** Waits for the last bar to be another than it was `before`. Returns whether it is. */
const barsMove = (before) => within(RECALCULATION_WINDOW_MS, () => ![null, before].includes(lastBarTime()));
const lateBars = (haveMoved) => (haveMoved ? {} : { warnings: ["the chart's bars have not followed yet"] });

function requireReplay() {
  if (!isReplaying()) throw new PageError("replay_refused", "no replay is running", "begin one with replay_start");
}

function replayStatus() {
  if (!isReplaying()) return { active: false };
  return {
    active: true,
    symbol: setting().symbol,
    replay_time: isoTime(replayTime()),
    position: replayPosition(),
    realized_pnl: replay().call("realizedPL").value ?? 0,
    autoplay_active: replay().callIfPresent("isAutoplayStarted"),
  };
}

function* startReplay(timeMs) {
  yield* retry(settled);
  if (isReplaying()) throw new PageError("replay_refused", "a replay is running", "end it with replay_stop");
  if (!replay().call("isReplayAvailable").value) {
    throw new PageError("replay_refused", "the app offers no replay of this symbol and timeframe on your plan");
  }
  const before = lastBarTime();
  replay().call("showReplayToolbar");
  try {
    const chosen = timeMs === null ? replay().call("selectFirstAvailableDate") : replay().call("selectDate", timeMs);
    yield* awaited(chosen.value, "choosing the date");
    yield* confirmed(() => isReplaying() && replayTime(), "the replay did not start; the date may have no bars");
  } catch (error) {
    tryRead(() => replay().call("stopReplay"));
    throw error;
  }
  return { ...lateBars(yield* barsMove(before)), ...replayStatus() };
}

function* stepReplay(count) {
  requireReplay();
  let haveMoved = true;
  for (let stepped = 0; stepped < count; stepped++) {
    const [before, barBefore] = [replayTime(), lastBarTime()];
    replay().call("doStep");
    yield* confirmed(() => !isReplaying() || replayTime() !== before, `the replay stopped after ${stepped} bars`);
    if (!isReplaying()) return { stepped, ...replayStatus() };
    haveMoved &&= yield* barsMove(barBefore);
  }
  return { stepped: count, ...replayStatus(), ...lateBars(haveMoved) };
}

function* tradeInReplay({ action }) {
  requireReplay();
  if (action === "close" && replayPosition() === 0)
    throw new PageError("replay_refused", "there is no position to close");
  const before = JSON.stringify(replayPosition());
  replay().call(action === "close" ? "closePosition" : action);
  yield* confirmed(() => JSON.stringify(replayPosition()) !== before, `the position is still ${before}`);
  return { action, ...replayStatus() };
}

function* autoplayReplay({ speed, active }) {
  if (speed && !AUTOPLAY_DELAYS.includes(speed))
    throw invalid(`\`speed\` must be one of ${AUTOPLAY_DELAYS.join(", ")}`);
  requireReplay();
  const [delay, wanted] = [() => replay().callIfPresent("autoplayDelay"), active ?? !isAutoplaying()];
  if (speed) {
    replay().call("changeAutoplayDelay", speed);
    yield* confirmed(() => (delay() ?? speed) === speed, "the replay kept its speed");
  }
  if (isAutoplaying() !== wanted) replay().call("toggleAutoplay");
  yield* confirmed(() => isAutoplaying() === wanted, `the replay is still ${wanted ? "paused" : "playing"}`);
  return { autoplay_active: wanted, delay_ms: delay() ?? speed };
}

function* stopReplay() {
  requireReplay();
  const [last, before] = [replayStatus(), lastBarTime()];
  replay().call("stopReplay");
  yield* confirmed(() => !isReplaying(), "the replay is still running; the app may be asking a question");
  return { ...last, active: false, autoplay_active: undefined, ...lateBars(yield* barsMove(before)) };
}
