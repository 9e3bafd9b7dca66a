// The way to the app's private objects. Each step is checked, so that a change in them is an error
// that names the place, and never a wrong value.

/** The page is not ready. The request is made again until its deadline. */
class Waiting extends Error {}

class Failure extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/** A value of the page, with the expression that led to it. */
class Found {
  constructor(name, value) {
    this.name = name;
    // Many getters give an observable.
    this.value = typeof value?.value === "function" ? value.value() : value;
  }

  get isAbsent() {
    return this.value === undefined || this.value === null;
  }

  fail(problem) {
    throw new Failure("desktop_page_changed", `${this.name} ${this.isAbsent ? "is missing" : problem}`);
  }

  expect(holds, kind) {
    return holds ? this.value : this.fail(`is not ${kind}`);
  }

  get(key) {
    const name = typeof key === "number" ? `${this.name}[${key}]` : `${this.name}.${key}`;
    return new Found(name, this.expect(Object(this.value) === this.value, "an object")[key]);
  }

  method(name) {
    const member = this.get(name);
    member.expect(typeof member.value === "function", "a function");
    return member;
  }

  call(method, ...values) {
    const member = this.method(method);
    try {
      return new Found(`${member.name}()`, this.value[method](...values));
    } catch (error) {
      return member.fail(`threw ${error}`);
    }
  }

  number() {
    return this.expect(Number.isFinite(this.value), "a number");
  }

  /** Null for na. The field must still be there. */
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

const page = () => new Found("window", window);
const widget = () => page().get("TradingViewApi").get("_activeChartWidgetWV");
const model = () => widget().get("_chartWidget").call("model");
const series = () => model().call("mainSeries");
const bottomBar = () => page().get("TradingView").get("bottomWidgetBar");

/** Runs a request and gives its outcome as JSON. */
function answer(request, values, deadline) {
  const outcome = () => {
    // A page that was hung must not carry out a request that has already been reported as failed.
    if (Date.now() > deadline) return { waiting: "the page is busy" };
    try {
      return { done: request(...values) ?? null };
    } catch (error) {
      if (error instanceof Waiting) return { waiting: error.message };
      if (!(error instanceof Failure)) throw error;
      if (document.readyState !== "complete") return { waiting: "the page is still loading" };
      return { failed: { code: error.code, message: error.message } };
    }
  };
  return JSON.stringify(outcome(), (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}
