// The app's panels and buttons, and raw input.

const CHART_CANVAS = '[data-name="pane-canvas"]';
const TESTER = '[data-name="backtesting"]';
const SIDE_PANELS = { watchlist: "base", alerts: "alerts", trading: "trading-button" };
/** A panel that is closed still has a bar of its own, which is no larger than this. */
const CLOSED_PANEL_PIXELS = 50;
const MAX_FOUND_ELEMENTS = 20;
const MAX_LISTED_BUTTONS = 100;

const sideButton = (panel) => required(`[data-name="${SIDE_PANELS[panel]}"]`);

function isPanelOpen(panel) {
  if (panel in SIDE_PANELS) return sideButton(panel).ariaPressed === "true";
  return Boolean(shown(panel === "pine-editor" ? EDITOR : TESTER));
}

function* setPanel(panel, isOpen) {
  if (isPanelOpen(panel) === isOpen) return;
  if (panel in SIDE_PANELS) sideButton(panel).click();
  else if (panel === "pine-editor" && isOpen) yield* openEditor();
  else if (isOpen) bottomBar().call("showWidget", "backtesting");
  else {
    bottomBar().call("close");
    // The editor can also be a dialog beside the chart.
    const isClosed = yield* within(APPEARANCE_MS, () => !isPanelOpen(panel));
    if (!isClosed && panel === "pine-editor") shown(EDITOR_BUTTON)?.click();
  }
  yield* confirmed(() => isPanelOpen(panel) === isOpen, `the ${panel} panel did not ${isOpen ? "open" : "close"}`);
}

function* openPanel({ panel, action }) {
  const wasOpen = isPanelOpen(panel);
  const isOpen = action === "toggle" ? !wasOpen : action === "open";
  yield* setPanel(panel, isOpen);
  return { panel, was_open: wasOpen, performed: isOpen === wasOpen ? "nothing" : isOpen ? "opened" : "closed" };
}

function describeElement(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return {
    tag: element.localName,
    text: textOf(element).slice(0, 80),
    aria_label: element.getAttribute("aria-label"),
    data_name: element.getAttribute("data-name"),
    ...Object.fromEntries(Object.entries({ x, y, width, height }).map(([key, size]) => [key, Math.round(size)])),
    visible: isShown(element),
  };
}

function interfaceState() {
  const panel = (side, dimension) => {
    const size = document.querySelector(`[class*="layout__area--${side}"]`)?.getBoundingClientRect()[dimension] ?? 0;
    return { open: size > CLOSED_PANEL_PIXELS, [dimension]: Math.round(size) };
  };
  const state = {
    bottom_panel: panel("bottom", "height"),
    right_panel: panel("right", "width"),
    pine_editor: { open: isPanelOpen("pine-editor"), script: editorTitle() },
    strategy_tester: { open: isPanelOpen("strategy-tester") },
    buttons: [...new Set(allShown(BUTTON).map((it) => labelOf(it).slice(0, 60)))]
      .filter(Boolean)
      .slice(0, MAX_LISTED_BUTTONS),
    chart: null,
    replay: null,
  };
  tryRead(() => (state.chart = { ...setting(), study_count: studyIds().length }));
  tryRead(() => (state.replay = replayStatus()));
  return state;
}

function withAttribute(name, test) {
  return [...document.querySelectorAll(`[${name}]`)].filter((element) => test(element.getAttribute(name)));
}

function withSelector(selector) {
  try {
    return [...document.querySelectorAll(selector)];
  } catch {
    throw invalid(`\`${selector}\` is not a CSS selector`);
  }
}

function findElements({ query, strategy }) {
  const contains = (text) => containsText(text, query);
  const found =
    strategy === "css"
      ? withSelector(query)
      : strategy === "aria-label"
        ? withAttribute(strategy, contains)
        : withText(contains);
  return { count: found.length, elements: found.slice(0, MAX_FOUND_ELEMENTS).map(describeElement) };
}

/** Returns the first visible element that matches. */
function chosenElement({ by, value }) {
  const found =
    by === "text"
      ? withText((text) => sameText(text, value.trim()))
      : by === "class-contains"
        ? withAttribute("class", (names) => names.includes(value))
        : withAttribute(by, (own) => own === value);
  const element = found.find(isShown);
  if (!element) throw invalid(`no visible element has the ${by} \`${value}\``, "ui_find_element searches for one");
  return element;
}

function clickElement(choice) {
  const element = chosenElement(choice);
  const [clicked, button] = [describeElement(element), element.closest(BUTTON)];
  if (button?.disabled) throw new PageError("desktop_no_effect", `"${labelOf(button)}" is disabled`);
  (element instanceof HTMLElement ? element : (button ?? element.closest("div"))).click();
  return { clicked };
}

function* hoverElement(choice) {
  const element = chosenElement(choice);
  yield* sendMouse({ type: "mouseMoved", ...centreOf(element) });
  return { hovered: describeElement(element) };
}

function* scrollChart({ direction, amount }) {
  const pixels = amount ?? 300;
  const [deltaX, deltaY] = { up: [0, -pixels], down: [0, pixels], left: [-pixels, 0], right: [pixels, 0] }[direction];
  const before = String(shownTimes());
  yield* sendMouse({ type: "mouseWheel", ...centreOf(required(CHART_CANVAS)), deltaX, deltaY });
  return {
    direction,
    amount: pixels,
    chart_moved: yield* within(APPEARANCE_MS, () => String(shownTimes()) !== before),
  };
}

function* toggleFullscreen() {
  const selector = '[data-name="header-toolbar-fullscreen"]';
  // A full screen hides the toolbar, whose button still works.
  const button = document.querySelector(selector) ?? required(selector);
  const look = () => String([document.fullscreenElement, isShown(button), button.ariaPressed, innerWidth, innerHeight]);
  const before = look();
  button.click();
  const changed = yield* within(APPEARANCE_MS, () => look() !== before);
  return {
    changed,
    fullscreen: Boolean(document.fullscreenElement) || !isShown(button) || button.ariaPressed === "true",
  };
}

function* clickPoint({ x, y, button, double_click }) {
  if (x < 0 || y < 0 || x >= innerWidth || y >= innerHeight) {
    throw invalid(`${x}, ${y} is outside the page, which is ${innerWidth} by ${innerHeight}`);
  }
  const clicked = describeElement(document.elementFromPoint(x, y) ?? document.body);
  yield* clickAt({ x, y }, button, double_click ? 2 : 1);
  return { x, y, button, double_click, clicked };
}

function* sendKey({ key, modifiers }) {
  yield* pressKey(key, modifiers);
  return { key, modifiers };
}

function* typeText({ text }) {
  const field = document.activeElement;
  if (!field?.matches("input, textarea, iframe") && !field?.isContentEditable && !field?.editContext) {
    throw new PageError("desktop_no_effect", "nothing that takes text has the focus", "click in a field first");
  }
  yield* insertText(text);
  return { length: [...text].length, into: describeElement(field) };
}

/** Returns the rectangle of a part of the page, for a screenshot. */
function* regionClip(region) {
  if (region === "strategy_tester") yield* setPanel("strategy-tester", true);
  // A chart has one canvas for its prices, and one for each study under them.
  const boxes = region === "chart" ? allShown(CHART_CANVAS) : [];
  const rectangles = [required(region === "chart" ? CHART_CANVAS : TESTER), ...boxes].map((it) =>
    it.getBoundingClientRect(),
  );
  const [x, y] = ["left", "top"].map((side) => Math.min(...rectangles.map((rectangle) => rectangle[side])));
  const [right, bottom] = ["right", "bottom"].map((side) =>
    Math.max(...rectangles.map((rectangle) => rectangle[side])),
  );
  return { x: x + scrollX, y: y + scrollY, width: right - x, height: bottom - y, scale: 1 };
}
