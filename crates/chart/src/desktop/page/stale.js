// After a change of symbol or timeframe the page shows the new name over the old bars, report, values
// and drawings. So each is noted before the change, and is not believed while it is still the same.
// The notes are kept in the page, where a later command finds them too.

const NOTES = Symbol.for("pineforge.shown");
/** Two symbols can have the same bars, as a continuous future and its front month do. */
const DOUBT_MS = 60_000;
/** Values and drawings are often the same on two charts. */
const BRIEF_DOUBT_MS = 3_000;

const notes = () => (window[NOTES] ??= { changedAt: 0, shown: new Map() });
const place = () => `${symbolInfo().get("full_name").text()} on ${setting().resolution}`;
const isBlank = (data) => Object.values(data).every((part) => part.length === 0);

function noteWhatIsShown() {
  const note = (name, read) => {
    const data = read();
    const print = JSON.stringify(data);
    if (isBlank(data) || notes().shown.get(name)?.print === print) return;
    notes().shown.set(name, { print, place: place() });
  };
  // What cannot be read now cannot be mistaken for new later.
  attempt(() => {
    settled();
    note("bars", firstBars);
    for (const source of sources()) {
      attempt(() => note(`trades of ${idOf(source)}`, () => firstTrades(source)));
      attempt(() => note(`values of ${idOf(source)}`, () => plots(source)));
      attempt(() => note(`drawings of ${idOf(source)}`, () => shapes(source)));
    }
  });
  notes().changedAt = Date.now();
}

/** The note on `name`, if it is recent and from another symbol or timeframe. */
function noteFromBefore(name, doubt) {
  const note = notes().shown.get(name);
  return note && Date.now() - notes().changedAt < doubt && note.place !== place() ? note : null;
}

function unlessLeftOver(name, data) {
  const note = noteFromBefore(name, DOUBT_MS);
  if (note?.print === JSON.stringify(data)) throw new Waiting(`the ${name} are still those of ${note.place}`);
}

function unlessRecalculating(name, data) {
  const note = noteFromBefore(name, BRIEF_DOUBT_MS);
  if (note && (isBlank(data) || note.print === JSON.stringify(data))) {
    throw new Waiting(`the ${name} have not been recalculated`);
  }
  return data;
}

/** Null, or why `read` failed. */
function attempt(read) {
  try {
    read();
    return null;
  } catch (error) {
    if (error instanceof Waiting || error instanceof Failure) return error.message;
    throw error;
  }
}
