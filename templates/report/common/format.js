// Formats numbers and times for people to read.

const NONE = "–";
const numberFormats = new Map();

function formatted(number, minDecimals, maxDecimals) {
  if (!Number.isFinite(number)) return NONE;
  const key = `${minDecimals} ${maxDecimals}`;
  if (!numberFormats.has(key)) {
    const options = { minimumFractionDigits: minDecimals, maximumFractionDigits: maxDecimals, signDisplay: "negative" };
    numberFormats.set(key, new Intl.NumberFormat("en-US", options));
  }
  return numberFormats.get(key).format(number).replace("-", "−");
}

const clamp = (number, low, high) => Math.min(Math.max(number, low), high);
const fixed = (number, decimals = 2) => formatted(number, decimals, decimals);
const whole = (number) => fixed(number, 0);
const allDecimals = (number) => formatted(number, 0, 10);
const percent = (number, decimals = 2) => (Number.isFinite(number) ? `${fixed(number, decimals)}%` : NONE);
const fractionAsPercent = (number) => percent((number ?? NaN) * 100, 0);
/** Rounds down, so that a value just under a threshold is never shown as reaching it. */
const flooredPercent = (number) => fractionAsPercent(Math.floor(number * 100) / 100);
const signed = (number, format = fixed) => (number > 0 ? "+" : "") + format(number);
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const capitalised = (name) => name[0].toUpperCase() + name.slice(1).replaceAll("_", " ");
const signClass = (number) => (number > 0 ? "gain" : number < 0 ? "loss" : "");

/** Formats a number of any size, with up to two decimals, or enough for four significant digits if it is small. */
const autoDecimals = (number) => formatted(number, 0, clamp(3 - Math.floor(Math.log10(Math.abs(number))), 2, 12) || 2);

/** Returns a formatter for money. A capital under 100, as in an account kept in bitcoin, gets six decimals. */
const moneyFormat = (capital) => (sum) => fixed(sum, capital > 0 && capital < 100 ? 6 : 2);

const MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"];

/** The market's zone: its offset from UTC at first, and after each of the `changes`. */
const clock = { name: "UTC", changes: [], offsets: [0] };
const offsetAt = (ms) => clock.offsets[clock.changes.findLastIndex((change) => change <= ms) + 1];
/** Converts a timestamp to the one whose UTC fields show the market's local time. `fromWallTime` is the inverse. */
const wallTime = (ms) => ms + offsetAt(ms);
const fromWallTime = (wall) => wall - offsetAt(wall - offsetAt(wall));

const dateTime = (ms) => new Date(wallTime(ms)).toISOString().slice(0, ms % 60000 ? 19 : 16).replace("T", " ");
const date = (ms) => dateTime(ms).slice(0, 10);
