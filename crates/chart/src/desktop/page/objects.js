// Access to the app's private objects. Each step is checked, so that a change in the app gives an error that names
// the object, and never a wrong value.

/** Thrown while the page is not ready. The request is retried until its deadline. */
class NotReady extends Error {}

class PageError extends Error {
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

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
const widget = () => page().get("TradingViewApi").get("_activeChartWidgetWV");
const model = () => widget().get("_chartWidget").call("model");
const series = () => model().call("mainSeries");
const bottomBar = () => page().get("TradingView").get("bottomWidgetBar");

/** Runs a request, and returns its outcome as the JSON of a Rust `PageReply`. */
function runRequest(request, values, deadline) {
  const outcome = () => {
    // A page that was hung must not carry out a request that has already been reported as failed.
    if (Date.now() > deadline) return { waiting: "the page is busy" };
    try {
      return { done: request(...values) ?? null };
    } catch (error) {
      if (error instanceof NotReady) return { waiting: error.message };
      if (!(error instanceof PageError)) throw error;
      if (document.readyState !== "complete") return { waiting: "the page is still loading" };
      return { failed: { code: error.code, message: error.message } };
    }
  };
  return JSON.stringify(outcome(), (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}
