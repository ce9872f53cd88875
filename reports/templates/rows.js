// Lists of rows, one row in full, and the drawer that shows them.

const badge = (outcome) => h(`span.badge.${outcome}`, `${data.states[outcome].sign} ${outcome}`);

function rowList(rows, pageSize = 100) {
  return paged(rows, pageSize, (row) => {
    const notes = [severalBackends && get("backend", row), get("reason", row), get("engine", row)];
    if (ratios[row] >= 0) notes.push(ratios[row] ? `${ratioText(ratios[row])} × bound` : "exact");
    const title = [h("span.id", get("id", row)), h("span.notes", notes.filter(Boolean).join(" · "))];
    return expandable("row", [badge(get("outcome", row)), h("span.title", title)], () => rowDetail(row));
  });
}

// The body is built when it is first opened.
function expandable(kind, summary, body) {
  const details = h(`details.${kind}`, h("summary", summary));
  details.addEventListener("toggle", async () => details.append(h("div.body", await body())), { once: true });
  return details;
}

const SHOWN_APART = new Set(
  "case variant mode settings tensor index got expected wrong elements repro native_repro yaml file line".split(" "),
);

async function rowDetail(row) {
  const whole = await wholeRow(row);
  const asText = (value) => (typeof value === "string" || value === null ? value : JSON.stringify(value));
  const settings = Object.entries(JSON.parse(whole.settings)).map(([key, value]) => `${key}: ${asText(value)}`);
  if (typeof whole.seconds === "number") whole.seconds = whole.seconds.toPrecision(2);
  return [
    get("known", row) && h("p.known", h("b", "Known: "), get("known", row)),
    get("message", row) && h("pre.message", get("message", row)),
    worstElement(whole, ratios[row]),
    copyable("Run it again", whole.repro),
    copyable("Without opmatrix", whole.native_repro),
    copyable(whole.yaml ? "The case as YAML" : "Settings", whole.yaml || settings.join("\n")),
    facts([
      ["file", whole.file && `${whole.file}:${whole.line}`],
      ["expect", get("expect", row)],
      ["engine", get("engine", row)],
      ...Object.entries(whole)
        .filter(([name]) => !SHOWN_APART.has(name))
        .map(([name, v]) => [name, asText(v)]),
    ]),
  ];
}

function worstElement(whole, ratio) {
  if (!whole.tensor) return null;
  const text = (value) => (typeof value === "number" ? String(Number(value.toPrecision(9))) : value);
  const list = facts([
    whole.index ? ["worst element", `${whole.tensor}[${whole.index.join(", ")}]`] : ["tensor", whole.tensor],
    ["got", text(whole.got)],
    ["expected", text(whole.expected)],
    ["error ÷ bound", ratio >= 0 && ratioText(ratio)],
    ["elements wrong", whole.wrong && whole.elements && `${number(whole.wrong)} of ${number(whole.elements)}`],
  ]);
  list.classList.add("worst");
  return list;
}

function openRows(title, rows) {
  const drawer = byId("drawer");
  const counts = groupBy(rows, ["outcome"]).map((group) => `${number(group.rows.length)} ${group.values[0]}`);
  const close = button(".close", () => drawer.close(), "Close");
  fill(
    drawer,
    h("header", h("div", h("h2", { id: "drawer-title" }, title), h("p.muted", counts.join(", "))), close),
    h("div.scroller", rowList(worstFirst(rows))),
  );
  drawer.onclick = (event) => {
    if (event.target === drawer) drawer.close();
  };
  drawer.showModal();
  if (rows.length === 1) drawer.querySelector("details").open = true;
}

const rowsView = (rows) => h("section.card", rowList(worstFirst(rows)));
