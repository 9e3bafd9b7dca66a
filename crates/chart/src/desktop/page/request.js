// Runs one request of the host.
//
// A request is a function, which is called again while it throws `NotReady`, or a generator. A generator yields to
// wait or to ask for real keys and clicks, and the host resumes it. So no timer is needed, which a hidden tab would
// slow down, and a request that was cancelled or has failed never goes on behind the user's back.

/** Thrown while the page is not ready. */
class NotReady extends Error {}

class PageError extends Error {
  constructor(code, message, hint) {
    super(message);
    Object.assign(this, { code, hint });
  }
}

const invalid = (message, hint) => new PageError("run_request_invalid", message, hint);
const unsaved = (message, hint) => new PageError("desktop_unsaved_changes", message, hint);

/** The longest wait for one condition, in milliseconds. */
let patience = 0;

/** Returns the value that is kept in the page under `name`, where a later command finds it too. */
function remembered(name, create) {
  return (window[Symbol.for(`pineforge.${name}`)] ??= create());
}

/** Calls `read` until it stops throwing `NotReady`, and returns its value. */
function* retry(read, code = "desktop_timeout", limitMs = patience) {
  for (const end = Date.now() + limitMs; ; yield) {
    try {
      return read();
    } catch (error) {
      const isLoading = error instanceof PageError && document.readyState !== "complete";
      if (!isLoading && !(error instanceof NotReady)) throw error;
      if (Date.now() > end) throw new PageError(code, isLoading ? "the page is still loading" : error.message);
    }
  }
}

/** Waits for `read` to return something true. Otherwise fails with `problem`, a text or a function that gives one. */
function until(read, problem, code) {
  return retry(() => {
    const value = read();
    if (!value) throw new NotReady(typeof problem === "function" ? problem() : problem);
    return value;
  }, code);
}

/** Reads the state back after a change, since many of the app's calls can do nothing and not say so. */
const confirmed = (read, problem) => until(read, problem, "desktop_no_effect");

/** Waits briefly for `read` to return something true. Returns its last value. */
function* within(limitMs, read) {
  for (const end = Date.now() + Math.min(limitMs, patience); ; yield) {
    const value = read();
    if (value || Date.now() > end) return value;
  }
}

const pause = (ms) => within(ms, () => false);

function* awaited(promise, what) {
  let outcome;
  Promise.resolve(promise).then(
    (value) => (outcome = { value }),
    (error) => (outcome = { error }),
  );
  yield* until(() => outcome, `${what} has not answered`);
  if ("error" in outcome) throw new PageError("desktop_refused", `${what} failed: ${outcome.error}`);
  return outcome.value;
}

/** Sends a request from the page, and so with the user's login. Returns the reply's JSON. */
function* fetched(url, options = {}) {
  const name = url.split("?")[0];
  const response = yield* awaited(fetch(url, { credentials: "include", ...options }), name);
  const body = yield* awaited(response.text(), name);
  if (!response.ok) {
    const hint = [401, 403].includes(response.status) ? "sign in to the app" : undefined;
    throw new PageError("desktop_refused", `${name} answered ${response.status}: ${body.slice(0, 200)}`, hint);
  }
  try {
    return new PageValue(name, JSON.parse(body || "null"));
  } catch {
    return new PageValue(name, body).fail("is not JSON");
  }
}

/** Calls `read`, and returns why it failed, or null if it did not. */
function tryRead(read) {
  try {
    read();
    return null;
  } catch (error) {
    if (error instanceof NotReady || error instanceof PageError) return error.message;
    throw error;
  }
}

const isGenerator = (request) => request.constructor.name === "GeneratorFunction";

function* perform(request, values) {
  if (!isGenerator(request)) return yield* retry(() => request(...values));
  yield* until(() => document.readyState === "complete", "the page is still loading");
  return yield* request(...values);
}

/** Takes one step of a request, and returns a Rust `PageReply`. */
function advance(steps, canRepeat) {
  try {
    const { done, value } = steps.next();
    if (!done) return value ?? { waiting: { can_repeat: canRepeat } };
    tryRead(generation);
    return { done: value ?? null };
  } catch (error) {
    if (error instanceof NotReady) return { failed: { code: "desktop_timeout", message: error.message } };
    if (!(error instanceof PageError)) throw error;
    return { failed: { code: error.code, message: error.message, hint: error.hint } };
  }
}

/** Starts a request. Until it ends, the page keeps a function under its `id` with which the host resumes it. */
function runRequest(request, { id, values, patienceMs }, firstDeadline) {
  patience = patienceMs;
  const [pending, steps] = [remembered("requests", () => new Map()), perform(request, values)];
  pending.forEach(({ expires }, key) => expires < Date.now() && pending.delete(key));
  const resume = (deadline) => {
    pending.delete(id);
    // A page that was hung must not carry out a request that has already been reported as failed.
    if (Date.now() > deadline)
      return JSON.stringify({ failed: { code: "desktop_timeout", message: "the page is busy" } });
    const reply = advance(steps, !isGenerator(request));
    if (reply.waiting || reply.input) pending.set(id, { resume, expires: deadline + 4 * patienceMs });
    return JSON.stringify(reply, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  };
  return resume(firstDeadline);
}
