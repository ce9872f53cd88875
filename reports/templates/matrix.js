// The matrix: a line for each op, and a cell for each type and layout.

const COLUMN_CHOICES = {
  "type and layout group": ["dtype", "heading"],
  type: ["dtype"],
  "type and layout": ["dtype", "layout"],
  layout: ["layout"],
};
const MOST_COLUMNS = 26;
const withBackend = (names) => (severalBackends ? ["backend", ...names] : names);
const tooWide = groupBy(allRows, withBackend(["dtype", "heading"])).length > MOST_COLUMNS;
let columnChoice = tooWide ? "type" : "type and layout group";
let problemsOnly = false;

// The same rules as count_cells in views.py.
function cellState(rows) {
  const counts = { pass: 0, fail: 0, error: 0, xfail: 0, skip: 0 };
  let matched = false;
  let gaps = false;
  for (const row of rows) {
    const outcome = get("outcome", row);
    counts[outcome]++;
    matched ||= outcome === "pass" && get("reason", row) === "matched";
    gaps ||= outcome === "skip" && get("expect", row) === "happy";
  }
  const clean = matched ? (gaps ? "partial" : "pass") : counts.pass ? "unchecked" : "skip";
  return { state: ["fail", "error", "xfail"].find((outcome) => counts[outcome]) ?? clean, counts };
}

function matrixCell(label, column, rows) {
  const edge = column.startsGroup ? ".edge" : "";
  if (!rows) return h(`td.untried${edge}`, "·");
  const { state, counts } = cellState(rows);
  const { sign, counts: counted } = data.states[state];
  const count = counts[counted];
  const title = [label, ...column.values].join(" · ");
  const text = `${sign} ${count < 1000 ? count : `${Math.floor(count / 1000)}k`}`;
  const cell = button(`.cell.${state}`, () => openRows(title, rows), text);
  const totals = Object.entries(counts)
    .filter(([, n]) => n)
    .map(([outcome, n]) => `${number(n)} ${outcome}`);
  cell.title = cell.ariaLabel = `${title}: ${totals.join(", ")}`;
  return h(`td${edge}`, cell);
}

function matrixHead(heads, depth) {
  return Array.from({ length: depth }, (_, level) => {
    const cells = [];
    heads.forEach((column, place) => {
      const continues = column.values.slice(0, level + 1).every((value, i) => value === heads[place - 1]?.values[i]);
      if (level === 0) column.startsGroup = !continues && depth > 1;
      if (continues) cells.at(-1).colSpan++;
      else cells.push(h(`th${column.startsGroup ? ".edge" : ""}`, { scope: "col" }, breakable(column.values[level])));
    });
    return h(`tr${level && level === depth - 1 ? ".minor" : ""}`, h("td.corner"), cells);
  });
}

const breakable = (name) => name.split(/(?<=[_+:])/).flatMap((part) => [part, h("wbr")]);

function matrixTable(rows) {
  const names = withBackend(COLUMN_CHOICES[columnChoice]);
  const isProblem = (row) => !["pass", "skip"].includes(get("outcome", row));
  const lines = groupBy(rows, ["label"]).filter((line) => !problemsOnly || line.rows.some(isProblem));
  if (!lines.length) return h("p.empty", "No op has a failure.");
  const heads = groupBy(rows, names);
  const head = matrixHead(heads, names.length);

  const sections = new Map();
  for (const {
    values: [label],
    rows: lineRows,
  } of lines) {
    const section = label.includes("+") ? "Fused graphs" : label.startsWith("pointwise") ? "Pointwise" : "Ops";
    if (!sections.has(section)) {
      sections.set(section, h("tbody", h("tr.section", h("th", section), h("td", { colSpan: heads.length }))));
    }
    const cells = new Map(groupBy(lineRows, names).map((cell) => [cell.key, cell.rows]));
    const name = button(".link", () => openRows(label, lineRows), breakable(label.replace(/^pointwise:/, "")));
    sections.get(section).append(
      h(
        "tr",
        h("th", { scope: "row" }, name),
        heads.map((column) => matrixCell(label, column, cells.get(column.key))),
      ),
    );
  }
  return sideways(h("table.matrix", h("thead", head), [...sections.values()]));
}

function matrixView(rows) {
  const table = h("div");
  const note = h("p.muted");
  function draw() {
    fill(table, matrixTable(rows));
    const groups = COLUMN_CHOICES[columnChoice].includes("heading") && data.layoutLegend;
    fill(note, "A number counts the rows that its sign stands for. Open a cell to see them. ", groups);
  }
  draw();
  const choice = h(
    "select",
    { name: "columns", onchange: () => ((columnChoice = choice.value), draw()) },
    Object.keys(COLUMN_CHOICES).map((name) => h("option", { selected: name === columnChoice }, name)),
  );
  const only = h("input", {
    type: "checkbox",
    checked: problemsOnly,
    onchange: () => ((problemsOnly = only.checked), draw()),
  });
  const legend = Object.entries(data.states).map(([name, state]) =>
    h("span", h(`span.cell.${name}`, state.sign), state.meaning),
  );
  return [
    topCauses(rows),
    h(
      "section.card.padded",
      h("div.options", h("label", "Columns", choice), h("label", only, "Only ops with failures")),
      h("div.legend", legend, h("span", h("span.cell.untried", "·"), "never tried")),
      note,
      table,
    ),
  ];
}
