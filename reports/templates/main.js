// The header, the filters, and the switch between views.

const VIEWS = {
  matrix: ["Matrix", matrixView],
  failures: ["Failures", failuresView],
  skips: ["Skips", skipsView],
  accuracy: ["Accuracy", accuracyView],
  ...(severalBackends && { backends: ["Backends", backendsView] }),
  rows: ["Rows", rowsView],
};
const FILTERS = {
  backend: "backend",
  outcome: "outcome",
  op: "op",
  dtype: "type",
  layout: "layout",
  reason: "reason",
  family: "engine",
};
const VERDICT_SIGNS = { passed: "✓", failed: "✗", unfinished: "!" };
const form = byId("filters");

function backendCard(backend) {
  const totals = Object.entries(backend.totals);
  const rows = totals.reduce((sum, [, count]) => sum + count, 0);
  const total = ([outcome, count]) => {
    const open = () =>
      openRows(
        `${backend.name} · ${outcome}`,
        select(
          [
            ["backend", backend.name],
            ["outcome", outcome],
          ],
          "",
        ),
      );
    const label = h("span", `${data.states[outcome].sign} ${outcome === "xfail" ? "known" : outcome}`);
    return h(`button.total.${outcome}`, { onclick: open, disabled: !count }, h("b", number(count)), label);
  };
  return h(
    "section.card.backend",
    h(
      "div.who",
      h("h1", `${backend.library} ${backend.version}`),
      h("p", backend.device, h(`span.chip${backend.kind === "model" ? ".warning" : ""}`, backend.nature)),
      backend.note && h("p", h("span.chip.warning", backend.note)),
      h("p.muted", [`--backend ${backend.name}`, plural(backend.cases, "case"), plural(rows, "row")].join(" · ")),
    ),
    h(
      "div.score",
      h("div.totals", totals.map(total)),
      h(
        "div.bar",
        totals.map(([outcome, count]) => count > 0 && h(`i.${outcome}`, { style: `flex-grow: ${count}` })),
      ),
    ),
  );
}

function drawHeader() {
  const { run } = data;
  const started = run.started?.slice(0, 16).replace("T", " ");
  const took =
    run.seconds > 0 && (run.seconds < 90 ? `${run.seconds.toFixed(1)} s` : `${Math.round(run.seconds / 60)} min`);
  const notice = (kind, title, entries) =>
    entries.length > 0 &&
    h(
      `div.notice.${kind}`,
      h("b", title),
      h(
        "ul",
        entries.map((entry) => h("li", entry)),
      ),
    );
  fill(
    byId("top"),
    h(
      "div.masthead",
      h("b.brand", "opmatrix"),
      h(`span.verdict.${data.verdict}`, `${VERDICT_SIGNS[data.verdict]} ${data.verdict}`),
      h("span.muted", [data.scope, started, took].filter(Boolean).join(" · ")),
    ),
    notice("problems", "Problems with this run", data.problems),
    h("div.backends", data.backends.map(backendCard)),
    notice("stale", "Known entries that no longer excuse any failure", run.stale_known),
  );
  const reasons = data.backends.map((backend) => [`why ${backend.name}`, backend.why]);
  fill(byId("about"), facts([["opmatrix", run.opmatrix], ["command", run.command], ...reasons]));
}

function drawFilters() {
  const menus = Object.entries(FILTERS).map(([name, label]) => {
    // An option's value is its column's code, since any text at all may be a column's value.
    const options = columns[name].values.map((value, code) => value && h("option", { value: code }, value));
    return options.length > 1 && h("select", { name, ariaLabel: label }, h("option", { value: "" }, label), options);
  });
  const search = h("input", {
    type: "search",
    name: "search",
    placeholder: "Search ids and messages",
    ariaLabel: "Search",
  });
  const clear = button(".action", () => (form.reset(), draw()), "Clear");
  clear.id = "clear";
  fill(form, search, menus, clear);
  form.oninput = draw;
  form.onsubmit = (event) => event.preventDefault();
}

function draw() {
  const chosen = [...form.querySelectorAll("select")].filter((menu) => menu.value);
  const search = form.elements.search.value;
  const rows = select(
    chosen.map((menu) => [menu.name, columns[menu.name].values[menu.value]]),
    search,
  );
  for (const menu of form.querySelectorAll("select")) menu.classList.toggle("chosen", chosen.includes(menu));
  byId("clear").hidden = !chosen.length && !search;

  const current = Object.keys(VIEWS).find((name) => location.hash === `#${name}`) ?? "matrix";
  const counts = {
    failures: plural(causesAmong(rows).length, "cause"),
    skips: number(rows.filter((row) => get("outcome", row) === "skip").length),
    rows: number(rows.length),
  };
  fill(
    byId("tabs"),
    Object.entries(VIEWS).map(([name, [title]]) =>
      h(
        "a",
        { href: `#${name}`, ariaCurrent: name === current ? "page" : null },
        title,
        counts[name] && h("span", counts[name]),
      ),
    ),
  );
  const nothing = allRows.length ? "No row matches these filters." : "This run has no rows.";
  fill(byId("view"), rows.length ? VIEWS[current][1](rows) : h("p.empty", nothing));
}

drawHeader();
drawFilters();
draw();
addEventListener("hashchange", draw);
byId("plain").remove();
byId("app").hidden = false;
