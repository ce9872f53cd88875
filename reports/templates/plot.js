// Error over bound for each op and engine, on a logarithmic axis. Exact results have a place of their own at the left.

const [LOWEST, HIGHEST, BINS_PER_DECADE] = [-4, 3, 8];
const AXIS = [
  [null, "exact"],
  [-4, "≤10⁻⁴"],
  [-3, ""],
  [-2, "0.01"],
  [-1, ""],
  [0, "bound"],
  [1, ""],
  [2, ""],
  [3, "≥1000"],
];

function left(exponent) {
  if (exponent === null) return "left: 4%";
  return `left: ${20 + (76 * (exponent - LOWEST)) / (HIGHEST - LOWEST)}%`;
}

function binOf(ratio) {
  if (ratio === 0) return null;
  const exponent = Math.min(Math.max(Math.log10(ratio), LOWEST), HIGHEST);
  // Bins end at the bound, so that no mark lies on the wrong side of it.
  return (Math.ceil(exponent * BINS_PER_DECADE) - 0.5) / BINS_PER_DECADE;
}

const gridLines = () => AXIS.slice(1).map(([at]) => h(`i.tick${at === 0 ? ".bound" : ""}`, { style: left(at) }));

function strip(op, engine, rows) {
  const bins = new Map();
  let worst = 0;
  for (const row of rows) {
    const bin = binOf(ratios[row]);
    bins.set(bin, (bins.get(bin) ?? 0) + 1);
    worst = Math.max(worst, ratios[row]);
  }
  const marks = [...bins].map(([bin, count]) => {
    const size = Math.min(5 + 3 * Math.log10(count), 14);
    return h(`i${bin > 0 ? ".over" : ".within"}`, { style: `${left(bin)}; --size: ${size}px` }, bin > 0 && "✗");
  });
  const line = button(
    ".strip",
    () =>
      openRows(
        `${op} · ${engine}`,
        rows.toSorted((a, b) => ratios[b] - ratios[a]),
      ),
    h("span.name", engine),
    h("span.track", gridLines(), marks),
    h(`span.value${worst > 1 ? ".bad" : ""}`, ratioText(worst)),
  );
  line.title = line.ariaLabel = `${op}, ${engine}: ${plural(rows.length, "row")}, worst ${ratioText(worst)} × bound`;
  return line;
}

function accuracyView(rows) {
  const measured = rows.filter((row) => ratios[row] >= 0);
  if (!measured.length) return h("p.empty", "None of these rows has values that were compared.");
  const axis = AXIS.map(([at, text]) => h("span", { style: left(at) }, text));
  const ops = groupBy(measured, ["op"]).map(({ values: [op], rows: some }) => {
    const strips = groupBy(some, ["backend", "family"]).map(({ values: [backend, family], rows: own }) =>
      strip(op, severalBackends ? `${backend} ${family}` : family || backend, own),
    );
    return h("div.op", h("h3", breakable(op)), h("div", strips));
  });
  return h(
    "section.card.padded.plot",
    h(
      "p.muted",
      "Each row's worst error, divided by its bound. ● is within the bound and ✗ is over it; larger marks hold more rows. ",
      "The bound includes the rounding of the output, so correct results in narrow types come close to it.",
    ),
    h(
      "div.op.axis",
      h("span"),
      h("div.strip", h("span.name", "engine"), h("span.track", axis), h("span.value", "worst")),
    ),
    ops,
  );
}
