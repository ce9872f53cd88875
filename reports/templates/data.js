// The run's rows. A row is its number; a column is its distinct values and each row's code among them.

async function unpack(id) {
  const text = atob(byId(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const data = await unpack("overview");
const { columns, ratios } = data;
const allRows = Array.from(ratios.keys());
const severalBackends = data.backends.length > 1;
const WORST_FIRST = ["fail", "error", "xfail", "pass", "skip"];
const SEARCHED = ["id", "backend", "label", "dtype", "layout", "engine", "outcome", "reason", "message", "known"];

const get = (name, row) => columns[name].values[columns[name].codes[row]];

const blocks = [];
async function wholeRow(row) {
  const place = Math.floor(row / data.blockRows);
  const block = await (blocks[place] ??= unpack(`rows-${place}`));
  return Object.fromEntries(Object.entries(block).map(([name, values]) => [name, values[row % data.blockRows]]));
}

// The rows that have each chosen value, and each word of the search in one of their columns.
function select(choices, search) {
  let rows = allRows;
  for (const [name, value] of choices) {
    const { values, codes } = columns[name];
    const code = values.indexOf(value);
    rows = rows.filter((row) => codes[row] === code);
  }
  for (const word of search.toLowerCase().split(/\s+/).filter(Boolean)) {
    const found = new Uint8Array(allRows.length);
    for (const column of SEARCHED.map((name) => columns[name])) {
      column.lowered ??= column.values.map((value) => value.toLowerCase());
      const hits = column.lowered.map((value) => value.includes(word));
      if (hits.includes(true)) for (const row of rows) found[row] |= hits[column.codes[row]];
    }
    rows = rows.filter((row) => found[row]);
  }
  return rows;
}

// [{key, values, rows}] for each combination of the named columns, in the columns' own order.
function groupBy(rows, names) {
  const chosen = names.map((name) => columns[name]);
  const groups = new Map();
  for (const row of rows) {
    let key = 0;
    for (const column of chosen) key = key * column.values.length + column.codes[row];
    let group = groups.get(key);
    if (!group) groups.set(key, (group = { key, values: names.map((name) => get(name, row)), rows: [] }));
    group.rows.push(row);
  }
  return [...groups.values()].sort((a, b) => a.key - b.key);
}

const largestFirst = (groups) => groups.sort((a, b) => b.rows.length - a.rows.length);
const caseCount = (rows) => new Set(rows.map((row) => columns.id.codes[row])).size;

function worstFirst(rows) {
  const groups = groupBy(rows, ["outcome"]);
  return WORST_FIRST.flatMap((outcome) => groups.find((group) => group.values[0] === outcome)?.rows ?? []);
}

function ratioText(ratio) {
  if (ratio === Number.MAX_VALUE) return "∞";
  if (ratio >= 1e4 || (ratio > 0 && ratio < 1e-3)) return ratio.toExponential(0);
  // A ratio near the bound is rounded away from it, so that its side shows.
  if (Math.abs(ratio - 1) < 0.05) return ((ratio > 1 ? Math.ceil : Math.floor)(ratio * 100) / 100).toFixed(2);
  return String(Number(ratio.toPrecision(2)));
}
