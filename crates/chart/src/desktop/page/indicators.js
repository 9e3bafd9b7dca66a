// Adds, changes and removes the chart's studies.

const INDICATORS_DIALOG = '[data-name="indicators-dialog"]';
/** The results of a search count as complete once they stay the same for this long. */
const SEARCH_SETTLE_MS = 800;

const studyIds = () => listedStudies().map((study) => study.get("id").text());
/** Removing a study that pineforge added loses none of the user's work. */
const addedStudies = () => remembered("addedStudies", () => new Set());
const isAddedStudy = (id) => listedStudy(id) && addedStudies().has(id);

function* newStudy(before, problem) {
  const id = yield* confirmed(() => studyIds().find((id) => !before.includes(id)), problem);
  addedStudies().add(id);
  return id;
}

function* addStudy(name, inputs) {
  const before = yield* retry(() => settled() && studyIds());
  Promise.resolve(widget().call("createStudy", name, false, false, []).value).catch(() => {});
  const problem = `no study was added: \`${name}\` must be a built-in's full name, and your plan must allow one more`;
  const id = yield* newStudy(before, problem);
  try {
    if (Object.keys(inputs).length > 0) yield* setInputs(id, inputs);
  } catch (error) {
    widget().call("removeEntity", id);
    throw error;
  }
  return id;
}

function* removeStudy(id) {
  // `removeEntity` takes drawings too, so the id is checked first.
  widget().call("removeEntity", listedStudy(id) && id);
  yield* confirmed(() => !studyIds().includes(id), `the study ${id} is still on the chart`);
}

function* setStudyVisible(id, isVisible) {
  studyApi(id).call("setVisible", isVisible);
  yield* confirmed(() => isHidden(id) !== isVisible, `the study ${id} is still ${isVisible ? "hidden" : "shown"}`);
}

/** Returns `value` in the type of an input's `current` value, since a command gives everything as text. */
function asInputType(value, current, key) {
  if (typeof value === typeof current || !["number", "boolean", "string"].includes(typeof current)) return value;
  const text = String(value).trim();
  if (typeof current === "string") return text;
  if (typeof current === "number" && text !== "" && Number.isFinite(Number(text))) return Number(text);
  if (typeof current === "boolean" && /^(true|false)$/i.test(text)) return sameText(text, "true");
  throw invalid(`the input \`${key}\` takes a ${typeof current}, not ${JSON.stringify(value)}`);
}

/** Sets inputs by id or by title, and returns their earlier values. */
function* setInputs(id, given) {
  const [old, outputs] = [new Map(inputsOf(id)), outputsOf(sourceOf(id))];
  const titles = new Map(
    sourceOf(id)
      .call("metaInfo")
      .value.inputs?.map((input) => [input.id, input.name]),
  );
  const keys = [...old.keys()].filter((key) => !INTERNAL_INPUTS.test(key));
  const changes = new Map();
  for (const [name, value] of Object.entries(given)) {
    const isNamed = (key) => sameText(key, name) || sameText(titles.get(key) ?? "", name);
    const matches = keys.includes(name) ? [name] : keys.filter(isNamed);
    if (matches.length !== 1 || changes.has(matches[0])) {
      const listed = keys.map((key) => (titles.has(key) ? `${key} (${titles.get(key)})` : key));
      throw invalid(`\`${name}\` does not name one more input of ${id}`, `it has ${listed.join(", ") || "none"}`);
    }
    changes.set(matches[0], asInputType(value, old.get(matches[0]), name));
  }
  const write = (inputs) =>
    studyApi(id).call(
      "setInputValues",
      [...inputs].map(([id, value]) => ({ id, value })),
    );
  const holds = (inputs) => {
    const now = new Map(inputsOf(id));
    return keys.every((key) => JSON.stringify(now.get(key)) === JSON.stringify(inputs.get(key)));
  };
  const wanted = new Map([...old, ...changes]);
  let note;
  if (!holds(wanted)) {
    write(wanted);
    // A protected script may ignore the call, or lose all its inputs.
    if (!(yield* within(APPEARANCE_MS, () => holds(wanted)))) {
      if (!holds(old)) write(old);
      const isRestored = yield* within(APPEARANCE_MS, () => holds(old));
      const earlier = JSON.stringify(Object.fromEntries(keys.map((key) => [key, old.get(key)])));
      const outcome = isRestored ? "they are as they were" : `they could not be put back to ${earlier}`;
      throw new PageError(
        "desktop_no_effect",
        `${id} did not take the inputs, and ${outcome}`,
        "change them in the app",
      );
    }
    note = yield* recalculation(id, outputs);
  }
  return { previous: Object.fromEntries([...changes.keys()].map((key) => [key, old.get(key)])), note };
}

/** Returns the dialog's results. A row is the nearest container around a title, and a heading starts a section. */
function indicatorRows(dialog, query) {
  const found = new Map();
  let section = null;
  for (const element of allShown('h3, [class*="title"]', dialog)) {
    const row = element.closest('[class*="container"]');
    if (element.matches("h3")) section = textOf(element);
    else if (dialog.contains(row) && !row.querySelector("h3, input") && !found.has(row)) {
      found.set(row, { title: textOf(element), section, element: row });
    }
  }
  if (found.size > 0) return [...found.values()];
  // If the markup is another, the titles still show the query, and mark it with an element of its own.
  const hasOwnText = (element) => [...element.childNodes].some((node) => node instanceof Text && node.data.trim());
  const whole = (element) => (hasOwnText(element.parentElement) ? element.parentElement : element);
  const titles = withText((text) => containsText(text, query), dialog).map(whole);
  return titles.filter((it) => it !== dialog).map((element) => ({ title: textOf(element), section: null, element }));
}

/** Searches in the Indicators dialog, calls `use` with the results, and closes the dialog. */
function* withIndicatorSearch(query, use) {
  if (!shown(INDICATORS_DIALOG)) required('[data-name="open-indicators-dialog"]').click();
  const field = yield* confirmed(() => shown(`${INDICATORS_DIALOG} input`), "the Indicators dialog did not open");
  const dialog = field.closest(INDICATORS_DIALOG);
  try {
    const titles = () => JSON.stringify(indicatorRows(dialog, query).map((row) => row.title));
    const [before, isRepeated] = [titles(), field.value === query];
    fillField(field, query);
    // The list from before the search stays until the results come, and they are seldom the same.
    if (!isRepeated) yield* within(patience / 2, () => titles() !== before);
    const fits = (row) => containsText(row.title, query);
    if (!isRepeated && titles() === before && !indicatorRows(dialog, query).every(fits)) {
      throw new NotReady("the results of the search have not come");
    }
    let [seen, since] = [null, 0];
    yield* until(() => {
      if (titles() !== seen) [seen, since] = [titles(), Date.now()];
      return Date.now() - since > SEARCH_SETTLE_MS;
    }, "the results keep changing");
    return yield* use(indicatorRows(dialog, query));
  } finally {
    if (isShown(dialog)) yield* cancelDialog(dialog);
  }
}

function* searchIndicators({ query, limit }) {
  return yield* withIndicatorSearch(query, function* (found) {
    const results = found.slice(0, limit ?? 25).map(({ title, section }) => ({ title, section }));
    return { query, count: results.length, results };
  });
}

function* addFoundIndicator({ query, match, section }) {
  const before = yield* retry(() => settled() && studyIds());
  return yield* withIndicatorSearch(query, function* (found) {
    const inSection = found.filter((row) => section === null || sameText(row.section ?? "", section));
    // Many public scripts share a title, so the app's own order decides among exact matches.
    const exact = inSection.find((row) => sameText(row.title, match ?? query));
    const row = exact ?? pickByName(inSection, (row) => [row.title], match ?? query, "results");
    row.element.click();
    const id = yield* newStudy(before, `${row.title} was not added; your plan may allow no more indicators`);
    return { entity_id: id, name: row.title, section: row.section };
  });
}
