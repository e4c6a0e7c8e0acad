const RESULT_COUNT = 15;

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const vectors = new WordVectors(data);
const map = new WordMap(getElement("map"), data, vectors.labels, (row) => selectWord(row, { moveView: false }));
const searchInput = new Autocomplete(getElement("word"), vectors, () => queryNeighbors());
const analogyInputs = ["a", "b", "c"].map((id) => new Autocomplete(getElement(id), vectors, () => queryAnalogy()));

let currentHash = "";
let isRestoringQuery = false;

const createBoldText = (text) => createElement("b", {}, createElement("bdi", {}, text));
const createBoldLabel = (row) => createBoldText(vectors.labels[row]);

/** Return a line break followed by a button for each row. */
function createWordButtons(rows, onClick) {
  const createButton = (row) =>
    createElement("button", { type: "button", onclick: () => onClick(row) }, vectors.labels[row]);
  return [createElement("br"), ...rows.map(createButton)];
}

function createResultItem({ row, score }) {
  const button = createElement(
    "button",
    {
      type: "button",
      onclick: () => selectWord(row),
      onmouseenter: () => map.setHoveredRow(row),
      onmouseleave: () => map.setHoveredRow(-1),
    },
    createElement("bdi", {}, vectors.labels[row]),
    createElement("data", { value: score }, score.toFixed(3)),
  );
  button.style.setProperty("--score", `${100 * Math.max(score, 0)}%`);
  return createElement("li", {}, button);
}

function showResults(messageNodes, results = [], highlights = {}) {
  getElement("message").replaceChildren(...messageNodes);
  getElement("results").replaceChildren(...results.map(createResultItem));
  map.setHoveredRow(-1);
  map.setHighlights({ ...highlights, resultRows: results.map(({ row }) => row) });
}

function showUnknownWord(field) {
  const text = field.input.value;
  const rows = [...new Set([...vectors.findCorrections(text, 4), ...vectors.findCompletions(text, 2)])];
  const suggestions = rows.length ? [" Did you mean:", ...createWordButtons(rows, (row) => field.selectRow(row))] : [];
  showResults([createBoldText(text), " is not in the vocabulary of this page.", ...suggestions]);
}

function showExamples() {
  // Skip the most frequent words, which are mostly function words.
  const quantiles = [0.03, 0.05, 0.08, 0.12, 0.17, 0.23];
  const rows = new Set(quantiles.map((quantile) => Math.floor(quantile * vectors.words.length)));
  showResults(["Type a word, or try one of these:", ...createWordButtons([...rows], selectWord)]);
}

function queryNeighbors({ moveView = true } = {}) {
  if (searchInput.isEmpty) return showExamples();
  const { row } = searchInput;
  if (row < 0) return showUnknownWord(searchInput);
  const results = vectors.findNeighbors([row], [], RESULT_COUNT);
  const lines = results.map((result) => ({ from: row, to: result.row }));
  showResults(["Nearest to ", createBoldLabel(row), ", by cosine similarity"], results, { queryRows: [row], lines });
  if (moveView) map.zoomToRows([row]);
  saveQueryToUrl([row]);
}

function queryAnalogy() {
  const unknownField = analogyInputs.find((field) => !field.isEmpty && field.row < 0);
  if (unknownField) return showUnknownWord(unknownField);
  const emptyField = analogyInputs.find((field) => field.isEmpty);
  if (emptyField) {
    emptyField.input.focus();
    return showResults(["Enter three words, as in “man is to king as woman is to what?”"]);
  }
  const [a, b, c] = analogyInputs.map((field) => field.row);
  const results = vectors.findNeighbors([b, c], [a], RESULT_COUNT);
  if (!results) return showResults(["The vectors of these words sum to zero."]);
  if (results.length === 0) return showResults(["This page has no other words to rank."]);
  const best = results[0].row;
  const lines = [{ from: a, to: b, isArrow: true }, { from: c, to: best, isArrow: true }];
  const expression = [createBoldLabel(b), " − ", createBoldLabel(a), " + ", createBoldLabel(c)];
  showResults(["Nearest to ", ...expression, ", by cosine similarity"], results, { queryRows: [a, b, c, best], lines });
  map.zoomToRows([a, b, c, best]);
  saveQueryToUrl([a, b, c]);
}

function openTab(name) {
  for (const tab of ["neighbors", "analogy"]) {
    getElement(`${tab}-tab`).ariaPressed = String(tab === name);
    getElement(`${tab}-form`).hidden = tab !== name;
  }
}

function selectWord(row, options) {
  openTab("neighbors");
  searchInput.row = row;
  queryNeighbors(options);
}

/** Store the query in the URL fragment, for links and the Back button. */
function saveQueryToUrl(rows) {
  const hash = `#${new URLSearchParams(rows.map((row) => ["word", vectors.words[row]]))}`;
  // A restored query replaces its history entry. Adding an entry would make Back return to the same query.
  if (isRestoringQuery) location.replace(hash);
  else location.hash = hash;
  currentHash = hash;
}

function restoreQueryFromUrl() {
  const words = new URLSearchParams(location.hash.slice(1)).getAll("word");
  const isAnalogy = words.length === 3;
  (isAnalogy ? analogyInputs : [searchInput]).forEach((field, index) => {
    field.row = index < words.length ? vectors.findRow(words[index]) : -1;
    if (field.selectedRow < 0) field.input.value = words[index] ?? "";
  });
  currentHash = location.hash;
  isRestoringQuery = true;
  openTab(isAnalogy ? "analogy" : "neighbors");
  if (isAnalogy) queryAnalogy();
  else queryNeighbors();
  isRestoringQuery = false;
}

for (const [name, runQuery] of [["neighbors", queryNeighbors], ["analogy", queryAnalogy]]) {
  getElement(`${name}-tab`).addEventListener("click", () => {
    openTab(name);
    runQuery();
  });
  getElement(`${name}-form`).addEventListener("submit", (event) => {
    event.preventDefault();
    runQuery();
  });
}
getElement("zoom-in").addEventListener("click", () => map.zoomBy(1.8));
getElement("zoom-out").addEventListener("click", () => map.zoomBy(1 / 1.8));
getElement("zoom-reset").addEventListener("click", () => map.resetView());
addEventListener("hashchange", () => location.hash !== currentHash && restoreQueryFromUrl());
restoreQueryFromUrl();
