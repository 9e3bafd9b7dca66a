// Finds the page's elements, and sends them real keys and clicks. No selector is ever made from a caller's text.

const DIALOG = '[role="dialog"], [role="alertdialog"], [data-name$="-dialog"], [data-dialog-name]';
const BUTTON = 'button, [role="button"]';
/** How long a menu, a dialog or a panel that may not come is waited for. */
const APPEARANCE_MS = 2000;

const MODIFIERS = { alt: 1, ctrl: 2, meta: 4, shift: 8 };
const KEY_CODES = {
  Backspace: 8,
  Tab: 9,
  Enter: 13,
  Escape: 27,
  Space: 32,
  PageUp: 33,
  PageDown: 34,
  End: 35,
  Home: 36,
  ArrowLeft: 37,
  ArrowUp: 38,
  ArrowRight: 39,
  ArrowDown: 40,
  Insert: 45,
  Delete: 46,
  ...Object.fromEntries(Array.from({ length: 12 }, (_, index) => [`F${index + 1}`, 112 + index])),
};

const isShown = (element) => Boolean(element?.checkVisibility({ checkVisibilityCSS: true }));
const allShown = (selector, root = document) => [...root.querySelectorAll(selector)].filter(isShown);
const shown = (selector, root) => allShown(selector, root)[0];
const textOf = (element) => element.textContent.replace(/\s+/g, " ").trim();
/** Many buttons are icons, which have a name but no text. */
const labelOf = (element) => element.getAttribute("aria-label") || element.title || textOf(element);
const required = (selector) => shown(selector) ?? new PageValue(`the element ${selector}`).fail();

/** Returns the innermost visible elements whose text passes `test`. */
function withText(test, root = document.body) {
  const passes = (element) => test(textOf(element));
  return [...root.querySelectorAll("*")].filter((it) => passes(it) && ![...it.children].some(passes) && isShown(it));
}

/** Returns the first value that `read` finds in the React props of an element or of those above it. */
function reactProp(element, read) {
  for (; element; element = element.parentElement) {
    const key = Object.keys(element).find((key) => key.startsWith("__reactFiber$"));
    for (let fiber = key && element[key]; fiber; fiber = fiber.return) {
      const value = fiber.memoizedProps && read(fiber.memoizedProps);
      if (value) return value;
    }
  }
  return null;
}

/** Returns a function that gives the dialog that has opened since this call, if one has. */
function watchDialogs() {
  const open = allShown(DIALOG);
  return () => allShown(DIALOG).find((dialog) => !open.includes(dialog));
}

function* cancelDialog(dialog) {
  const button = shown('[data-qa-id="cancel-btn"], [data-name="cancel"], [data-name="close"]', dialog);
  if (button) button.click();
  else yield* pressKey("Escape");
}

/** Answers a dialog that offers to save changes with "Don't save". The caller has made sure that it may. */
function* declineToSave(dialog) {
  const named = shown('[data-qa-id="dontSave-btn"], [data-name="dontSave"]', dialog);
  const button = named ?? allShown(BUTTON, dialog).find((button) => /^(don.t save|discard)/i.test(labelOf(button)));
  if (button) return button.click();
  const question = textOf(dialog).slice(0, 200);
  yield* cancelDialog(dialog);
  throw new PageError("desktop_no_effect", `the app asked "${question}", which was cancelled`);
}

/** Sets a text field in the way that React notices. */
function fillField(field, text) {
  field.focus();
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, text);
  field.dispatchEvent(new Event("input", { bubbles: true }));
}

function centreOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}

function* sendMouse(...events) {
  yield { input: events.map((event) => ["dispatchMouseEvent", event]) };
}

function* clickAt(point, button = "left", clicks = 1) {
  const press = (_, index) =>
    ["mousePressed", "mouseReleased"].map((type) => ({ type, ...point, button, clickCount: index + 1 }));
  yield* sendMouse({ type: "mouseMoved", ...point }, ...Array.from({ length: clicks }, press).flat());
}

/** Clicks with the real pointer, which menus need. It refuses if something else would get the click. */
function* clickOn(element) {
  element.scrollIntoView({ block: "nearest" });
  const point = centreOf(element);
  if (!element.contains(document.elementFromPoint(point.x, point.y))) {
    throw new PageError("desktop_no_effect", `something covers "${labelOf(element)}"`, "close any open dialog");
  }
  yield* clickAt(point);
}

function* pressKey(name, modifierNames = []) {
  const modifiers = modifierNames.reduce((bits, modifier) => bits | MODIFIERS[modifier], 0);
  const named = Object.keys(KEY_CODES).find((key) => sameText(key, name));
  if (!named && [...name].length !== 1) {
    throw invalid(`there is no key called \`${name}\``, `give one character, or ${Object.keys(KEY_CODES).join(", ")}`);
  }
  const [key, upper] = [named === "Space" ? " " : (named ?? name), name.toUpperCase()];
  const code = named ?? (/^[A-Z]$/.test(upper) ? `Key${upper}` : /^\d$/.test(name) ? `Digit${name}` : "");
  const event = { key, code, modifiers, windowsVirtualKeyCode: KEY_CODES[named] ?? (code ? upper.charCodeAt(0) : 0) };
  const isShortcut = (modifiers & ~MODIFIERS.shift) !== 0;
  const text = isShortcut ? undefined : key === "Enter" ? "\r" : [...key].length === 1 ? key : undefined;
  const events = [
    { type: "keyDown", ...event, text },
    { type: "keyUp", ...event },
  ];
  yield { input: events.map((event) => ["dispatchKeyEvent", event]) };
}

function* insertText(text) {
  yield { input: [["insertText", { text }]] };
}
