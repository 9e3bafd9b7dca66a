// Access to the app's private objects. Each step is checked, so that a change in the app gives an error that names
// the object, and never a wrong value.

/** A value in the page, with the expression that led to it, for error messages. */
class PageValue {
  constructor(name, value) {
    this.name = name;
    // Many getters return an observable, which is unwrapped here.
    this.value = typeof value?.value === "function" ? value.value() : value;
  }

  get isAbsent() {
    return this.value === undefined || this.value === null;
  }

  fail(problem) {
    throw new PageError("desktop_page_changed", `${this.name} ${this.isAbsent ? "is missing" : problem}`);
  }

  expect(holds, kind) {
    return holds ? this.value : this.fail(`is not ${kind}`);
  }

  get(key) {
    const name = typeof key === "number" ? `${this.name}[${key}]` : `${this.name}.${key}`;
    return new PageValue(name, this.expect(Object(this.value) === this.value, "an object")[key]);
  }

  has(method) {
    return typeof this.value?.[method] === "function";
  }

  method(name) {
    const member = this.get(name);
    member.expect(typeof member.value === "function", "a function");
    return member;
  }

  call(method, ...values) {
    const member = this.method(method);
    try {
      return new PageValue(`${member.name}()`, this.value[method](...values));
    } catch (error) {
      return member.fail(`threw ${error}`);
    }
  }

  /** Calls a method that only some versions of the app have. Returns its value, or null. */
  callIfPresent(method, ...values) {
    return this.has(method) ? (this.call(method, ...values).value ?? null) : null;
  }

  number() {
    return this.expect(Number.isFinite(this.value), "a number");
  }

  /** Returns the number, or null for na. A missing field is still an error. */
  numberOrNull() {
    return this.value === null || Number.isNaN(this.value) ? null : this.number();
  }

  text() {
    return this.expect(typeof this.value === "string", "text");
  }

  textOrEmpty() {
    return this.value === null ? "" : this.text();
  }

  items() {
    return this.expect(Array.isArray(this.value), "a list").map((_, index) => this.get(index));
  }
}

const page = () => new PageValue("window", window);
const api = () => page().get("TradingViewApi");
const widget = () => api().get("_activeChartWidgetWV");
const model = () => widget().get("_chartWidget").call("model");
const series = () => model().call("mainSeries");
const paneGrid = () => api().get("_chartWidgetCollection");
const replay = () => api().get("_replayApi");
const bottomBar = () => page().get("TradingView").get("bottomWidgetBar");

/** Converts a time of the app, which is in Unix seconds or milliseconds, to ISO text. Anything else is kept. */
function isoTime(time) {
  if (!Number.isFinite(time)) return time ?? null;
  return new Date(Math.abs(time) < 1e11 ? time * 1000 : time).toISOString().replace(".000", "");
}

const sameText = (one, other) => one.toLowerCase() === other.toLowerCase();
const containsText = (text, part) => text.toLowerCase().includes(part.toLowerCase());

/** Whether the symbol `full` goes by this name, with or without its exchange. */
const goesBy = (full, name) => sameText(full, name) || sameText(full.slice(full.indexOf(":") + 1), name);

/** Returns the one item that has this name, or else the one with a name that contains it. */
function pickByName(items, namesOf, name, kind) {
  const matching = (test) => items.filter((item) => namesOf(item).some((own) => own && test(String(own), name)));
  const tests = [(own) => own === name, sameText, containsText];
  const matches = tests.map(matching).find((found) => found.length > 0) ?? [];
  if (matches.length === 1) return matches[0];
  const names = (matches.length > 0 ? matches : items).slice(0, 30).map((item) => namesOf(item)[0]);
  throw invalid(`\`${name}\` names ${matches.length} ${kind}, not one`, `give one of: ${names.join(", ") || "none"}`);
}
