// The panels around the chart.

const [bottomArea, rightArea] = [one(".layout__area--bottom"), one(".layout__area--right")];
const ROWS_ON_SCREEN = 3;

function showBottomPanel(html) {
  bottomArea.replaceChildren();
  bottomArea.style.height = "100px";
  return add(bottomArea, html);
}

const bottomWidgetBar = {
  // A name that it does not know is ignored. The editor's has changed between versions.
  showWidget: (name) =>
    later(() => {
      if (name === scene.editorWidget) openEditor();
      if (name === "backtesting")
        testerIsOpen = showBottomPanel('<div data-name="backtesting" style="height: 100px"></div>');
    }),
  close: () => later(() => (bottomArea.replaceChildren(), (bottomArea.style.height = 0))),
};

/** The panel reads the list only when it opens or adds to it. */
function showWatchlist() {
  rightArea.replaceChildren();
  addText(rightArea, '<button data-name="add-symbol-button"></button>', "+", () => later(openSymbolSearch));
  const current = { id: 42, name: "Coins", symbols: account.watchlist };
  for (const symbol of current.symbols.filter((symbol) => !symbol.startsWith("###")).slice(0, ROWS_ON_SCREEN)) {
    const row = add(rightArea, "<div></div>");
    row.dataset.symbolFull = symbol;
    row["__reactFiber$k3x"] = { memoizedProps: {}, return: { memoizedProps: { current } } };
    for (const text of [symbol, "2,001.5", "\u22121.5", "\u22120.07%", "1K"])
      addText(row, '<span class="cell-k4"></span>', text);
  }
}

function openSymbolSearch() {
  const field = popup('<div role="dialog"><input></div>').firstElementChild;
  field.focus();
  field.onkeydown = ({ key }) => {
    if (key !== "Enter" || !resolve(field.value)) return;
    account.watchlist = [...account.watchlist, resolve(field.value)];
    later(showWatchlist);
  };
}

const sideButtons = ["base", "alerts", "trading-button"].map((name) => one(`[data-name="${name}"]`));
for (const button of sideButtons) {
  button.onclick = () =>
    later(() => {
      const isOpen = button.ariaPressed !== "true";
      sideButtons.forEach((other) => (other.ariaPressed = String(isOpen && other === button)));
      rightArea.classList.toggle("open", isOpen);
      rightArea.replaceChildren();
      if (isOpen && button === sideButtons[0]) later(showWatchlist);
    });
}

/** Each row is its class, its price and its size. */
function showOrderBook(rows) {
  const cells = ([side, price, size]) =>
    `<div class="row-d ${side}"><i class="price-d">${price}</i><i class="size-d">${size}</i></div>`;
  add(document.body, `<div data-name="dom">${rows.map(cells).join("")}</div>`);
}

one('[data-name="header-toolbar-fullscreen"]').onclick = () => document.documentElement.requestFullscreen();
one(".buy-k2").onmouseenter = () => report(["hover"]);
