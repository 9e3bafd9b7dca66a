// The scripts on the chart, and the dialog that adds more.

const BUILT_IN = ["Relative Strength Index", "Moving Average Exponential"];
const PUBLIC_SCRIPTS = ["Squeeze Momentum", "Squeeze Momentum Strategy", "Relative Volume"];

const store = (items, firstId = 0) => ({ _primitivesDataById: new Map(items.map((item, id) => [firstId + id, item])) });
/** The inner key is `force_overlay`. */
const group = (key, items, overlaid = []) =>
  new Map([
    [
      key,
      new Map([
        [false, store(items)],
        [true, store(overlaid, 10)],
      ]),
    ],
  ]);

let studiesAdded = 0;
function makeStudy(description, inputs, parts = {}) {
  const id = `st${++studiesAdded}`;
  const plots = [
    { id: "plot_0", type: "line" },
    { id: "plot_1", type: "colorer" },
    { id: "plot_2", type: "line" },
  ];
  const styles = { plot_0: { title: "Basis" }, plot_2: { title: "Signal" } };
  const study = {
    id: () => id,
    isVisible: true,
    inputs: [{ id: "text", value: "compiled" }, ...inputs.map((value, index) => ({ id: `in_${index}`, value }))],
    metaInfo: () => ({ description, is_price_study: true, plots, styles, inputs: [{ id: "in_0", name: "Length" }] }),
    // The basis is the last close of the symbol that was last calculated, and a thousandth of the first input.
    data: () => ({
      valueAt: (index) => [
        bars.valueAt(index)[0],
        scene.symbols[chart.studied].basis + study.inputs[1].value / 1000,
        3,
        1e100,
      ],
    }),
    dataWindowView: () => ({ items: () => [{ _title: "Basis", _value: "∅" }] }),
    logs: () => null,
    _graphics: {
      _primitivesCollection: {
        dwglines: new Map(),
        dwglabels: new Map(),
        dwgboxes: new Map(),
        dwgtablecells: new Map(),
      },
    },
  };
  return Object.defineProperties(study, Object.getOwnPropertyDescriptors(parts));
}

const levels = makeStudy("Levels", [14], {
  logs: () => new Set([{ barTime: 1704067200000, level: 2, message: "careful" }]),
  _graphics: {
    // A drawing's `x` is an index into this, which holds one loaded bar, one that is not, and one in the future.
    _indexes: [299, -2000000, 310],
    _primitivesCollection: {
      dwglines: group(
        "lines",
        [{ x1: 1, y1: 1.08125, x2: 2, y2: 1.08125, st: "sol", w: 1, ci: 3 }],
        [{ x1: 0, y1: 2, x2: 2, y2: 2 }],
      ),
      dwglabels: group(
        "labels",
        [{ t: 'Pivot "P" \ud83d', x: 1, y: 1.0825, yl: "pr" }],
        [{ t: "On the prices", x: 0, y: 2 }],
      ),
      dwgboxes: group("boxes", [{ x1: 1, y1: 1.09, x2: 0, y2: 1.085, c: 1, bc: 2 }]),
      dwgtablecells: new Map([
        [
          "tableCells",
          store([
            { tid: 1, row: 1, col: 1, t: "Up" },
            { tid: 1, row: 0, col: 0, t: "Name" },
            { tid: 1, row: 0, col: 1, t: "State" },
            { tid: 1, row: 1, col: 0, t: "Trend" },
          ]),
        ],
      ]),
    },
  },
});

// The strategy has a report only while it is visible, and once the Strategy Tester has been opened.
let testerIsOpen = false;
const strategy = makeStudy(scene.strategy, scene.inputs, {
  metaInfo: () => ({ description: scene.strategy, isTVScriptStrategy: true, is_price_study: true, plots: [] }),
  get _reportData() {
    return testerIsOpen && strategy.isVisible ? scene.symbols[chart.studied].report : null;
  },
  reportData: () => observable(() => strategy._reportData),
});

const studies = [levels, strategy];

Object.assign(widget, {
  getAllStudies: () =>
    (active === panes[0] ? studies : []).map((study) => ({ id: study.id(), name: study.metaInfo().description })),
  getStudyById(id) {
    const study = studies.find((study) => study.id() === id);
    return {
      getInputValues: () => study.inputs,
      setInputValues: (inputs) => (study.setInputs ?? ((inputs) => (study.inputs = inputs)))(inputs),
      isVisible: () => study.isVisible,
      setVisible: (isVisible) => study.isFrozen || later(() => (study.isVisible = isVisible)),
    };
  },
  async createStudy(name) {
    if (!BUILT_IN.includes(name)) throw new Error(`unexpected study id: ${name}`);
    later(() => studies.push(makeStudy(name, [9])));
  },
});

one('[data-name="open-indicators-dialog"]').onclick = () => {
  const dialog = popup('<div role="dialog" data-name="indicators-dialog"><div class="title-h">Indicators</div></div>');
  addText(dialog, '<button data-name="close"></button>', "×", () => dialog.remove());
  const [field, list] = [add(dialog, "<input>"), add(dialog, '<div class="scroll-a container-a"></div>')];
  const showResults = () => {
    list.replaceChildren();
    for (const [section, titles] of [
      ["Technicals", BUILT_IN],
      ["Community", PUBLIC_SCRIPTS],
    ]) {
      add(list, `<div class="container-b"><h3 class="title-b">${section}</h3></div>`);
      for (const title of titles.filter((title) => title.toLowerCase().includes(field.value.toLowerCase()))) {
        const row = add(
          list,
          `<div class="container-b"><span class="title-c"><b>${title[0]}</b>${title.slice(1)}</span></div>`,
        );
        row.onclick = () => later(() => studies.push(makeStudy(title, [20])));
      }
    }
  };
  showResults();
  field.oninput = () => setTimeout(showResults, scene.searchDelay ?? 200);
};
