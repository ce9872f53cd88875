// Failures by cause, skips by reason, and the cases on which backends differ.

const TOP_CAUSES = 3;
const meaning = (reason) => (Object.hasOwn(data.reasons, reason) ? data.reasons[reason] : "");

function causesAmong(rows) {
  if (rows === allRows) return data.causes.map((cause) => ({ ...cause, rows: cause.positions }));
  const kept = new Uint8Array(allRows.length);
  for (const row of rows) kept[row] = 1;
  return data.causes
    .map((cause) => ({ ...cause, rows: cause.positions.filter((row) => kept[row]) }))
    .filter((cause) => cause.rows.length);
}

function causeEntry(cause) {
  const example = cause.rows.includes(cause.example) ? cause.example : cause.rows[0];
  const cases = caseCount(cause.rows);
  const where = severalBackends ? ` on ${cause.backend}` : "";
  const title = h(
    "span.title",
    h(
      "span",
      h("b", breakable(cause.op)),
      h("span", { title: meaning(cause.reason) }, ` ${cause.reason}${where} `),
      cause.shared.map((text) => h("span.chip", text)),
    ),
    h("span.notes.line", get("known", example) || get("message", example) || meaning(cause.reason)),
  );
  return expandable("cause", [badge(cause.outcome), title, h("span.size", plural(cases, "case"))], async () => [
    h(
      "p.example",
      h("span", h("span.muted", cases > 1 ? "For example " : ""), h("span.id", get("id", example))),
      cause.rows.length > 1 &&
        button(
          ".action",
          () => openRows(`${cause.op} ${cause.reason}`, cause.rows),
          `All ${number(cause.rows.length)} rows`,
        ),
    ),
    await rowDetail(example),
  ]);
}

function topCauses(rows) {
  const causes = causesAmong(rows);
  if (!causes.length) return null;
  const rest = causes.length > TOP_CAUSES && h("a.more", { href: "#failures" }, `All ${number(causes.length)} causes`);
  return h("section.card", h("div.list", causes.slice(0, TOP_CAUSES).map(causeEntry)), rest);
}

function failuresView(rows) {
  const causes = causesAmong(rows);
  if (!causes.length) return h("p.empty", "None of these rows failed.");
  const titles = { fail: "Failures", error: "Errors of the harness", xfail: "Known failures" };
  const sections = Object.entries(titles).map(([outcome, title]) => {
    const some = causes.filter((cause) => cause.outcome === outcome);
    return some.length > 0 && [h("h2", title), h("section.card", paged(some, 50, causeEntry))];
  });
  const view = h("div", sections);
  view.querySelector("details").open = true;
  return view;
}

function skipsView(rows) {
  const skips = rows.filter((row) => get("outcome", row) === "skip");
  if (!skips.length) return h("p.empty", "None of these rows was skipped.");
  return largestFirst(groupBy(skips, ["backend", "reason"])).map(({ values: [backend, reason], rows: some }) => [
    h(
      "h2",
      reason,
      severalBackends && ` on ${backend}`,
      h("span.muted", meaning(reason), ` · ${plural(some.length, "row")}`),
    ),
    h(
      "section.card",
      paged(largestFirst(groupBy(some, ["gist"])), 10, (group) => skipEntry(reason, group.rows)),
    ),
  ]);
}

function skipEntry(reason, rows) {
  const ops = largestFirst(groupBy(rows, ["label"])).map((group) => group.values[0]);
  const names = ops.slice(0, 6).join(", ") + (ops.length > 6 ? ` and ${ops.length - 6} more` : "");
  const title = [h("span.id.clamped", get("message", rows[0]) || "(no message)"), h("span.notes", names)];
  return button(
    ".entry",
    () => openRows(reason, rows),
    h("span.title", title),
    h("span.size", plural(rows.length, "row")),
  );
}

function backendsView(rows) {
  const names = columns.backend.values;
  const ranks = columns.outcome.values.map((outcome) => WORST_FIRST.indexOf(outcome));
  const worst = new Uint8Array(columns.id.values.length * names.length).fill(WORST_FIRST.length);
  const place = (row) => columns.id.codes[row] * names.length;
  for (const row of rows) {
    const slot = place(row) + columns.backend.codes[row];
    worst[slot] = Math.min(worst[slot], ranks[columns.outcome.codes[row]]);
  }
  const patterns = new Map();
  for (const row of rows) {
    const key = names.reduce((text, _, i) => text + worst[place(row) + i], "");
    if (!patterns.has(key)) patterns.set(key, { outcomes: [...key].map((rank) => WORST_FIRST[rank]), rows: [] });
    patterns.get(key).rows.push(row);
  }
  const lines = [...patterns.keys()].sort().map((key) => {
    const { outcomes, rows: some } = patterns.get(key);
    const title = outcomes.map((outcome, i) => `${names[i]} ${outcome ?? "not run"}`).join(" · ");
    const open = button(".action", () => openRows(title, some), plural(caseCount(some), "case"));
    return h(
      "tr",
      outcomes.map((outcome) => h("td", outcome ? badge(outcome) : "not run")),
      h("td", open),
    );
  });
  const head = h(
    "thead",
    h(
      "tr",
      names.map((name) => h("th", name)),
      h("td"),
    ),
  );
  return h(
    "section.card.padded",
    h("p.muted", "Where the backends agree and differ. Each case counts once, by its worst engine."),
    sideways(h("table.patterns", head, h("tbody", lines))),
  );
}
