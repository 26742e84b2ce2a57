const PAGE_SIZE = 50;

function resultsTable(rows) {
  const table = byId("table");
  const titles = [...table.querySelectorAll("th.side")].map((cell) => cell.textContent);
  const state = { statuses: new Set(), sort: "", page: 0 };
  const open = new Map();
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  const dearest = (field) => (a, b) => (b[field][0] ?? -1) - (a[field][0] ?? -1);
  const orders = { "": () => 0, key: (a, b) => byName(a.key, b.key), cost: dearest("cost"), time: dearest("time") };
  for (const row of rows) {
    const texts = [row, ...(row.cells ?? [])].map((part) => `${part?.note ?? ""} ${part?.output ?? ""}`);
    row.words = [row.key, row.step, row.input, ...texts].join(" ").toLowerCase();
  }
  const columnFilter = byId("column");
  const rate = (row, column) => row.tallies[column] && row.tallies[column][0] / row.tallies[column][1];
  function isOfColumn(row) {
    if (!columnFilter?.value) return true;
    const [how, column] = columnFilter.value.split(" ");
    const [first, own] = [rate(row, 0), rate(row, column)];
    if (own === null || (first === null && how !== "fails")) return false;
    return { fails: own < 1, worse: own < first, better: own > first }[how];
  }
  if (columnFilter) columnFilter.onchange = () => turnTo(0);

  const chips = new Map();
  for (const { status, tone } of rows) {
    if (chips.has(status)) continue;
    const toggle = () => (state.statuses.delete(status) || state.statuses.add(status), turnTo(0));
    chips.set(status, button(`chip ${tone}`, toggle, status, el("b")));
  }
  byId("statuses").append(...chips.values());
  const evals = [...new Set(rows.map((row) => row.eval))].sort(byName);
  for (const id of evals) byId("eval").append(new Option(id, id));
  byId("eval").hidden = evals.length < 2;

  function turnTo(page) {
    state.page = page;
    const [id, words] = [byId("eval").value, byId("search").value.toLowerCase().split(/\s+/)];
    const found = rows.filter((row) => (!id || row.eval === id) && isOfColumn(row) && words.every((word) => row.words.includes(word)));
    for (const [status, chip] of chips) {
      chip.ariaPressed = String(state.statuses.has(status));
      chip.lastChild.textContent = counted(found.filter((row) => row.status === status).length);
    }
    const kept = found.filter((row) => !state.statuses.size || state.statuses.has(row.status));
    const [from, to] = [page * PAGE_SIZE, Math.min((page + 1) * PAGE_SIZE, kept.length)];
    table.tBodies[0].replaceChildren(...kept.sort(orders[state.sort]).slice(from, to).flatMap(rowViews));
    byId("shown").textContent = kept.length ? `${counted(from + 1)}–${counted(to)} of ${counted(kept.length)}` : "Nothing matches";
    byId("previous").disabled = page === 0;
    byId("next").disabled = to === kept.length;
    byId("previous").hidden = byId("next").hidden = kept.length <= PAGE_SIZE;
    for (const sorter of table.tHead.querySelectorAll("button")) {
      sorter.ariaPressed = String(sorter.dataset.sort === state.sort);
    }
  }

  function rowViews(row) {
    const opener = button("opener", null, row.key);
    opener.ariaExpanded = String(open.has(row));
    const view = el("tr", "result", (row.cells ? gridCells : resultCells)(row, opener));
    view.onclick = () => {
      if (open.has(row)) open.get(row).remove(), open.delete(row);
      else view.after(opened(row));
      opener.ariaExpanded = String(open.has(row));
    };
    return open.has(row) ? [view, open.get(row)] : [view];
  }

  function opened(row) {
    const cell = Object.assign(el("td"), { colSpan: table.tHead.rows[0].cells.length });
    fromParcel(row.detail).then((detail) => cell.append(detailView(detail, titles)));
    return open.set(row, el("tr", "opened", cell)).get(row);
  }

  for (const sorter of table.tHead.querySelectorAll("button")) {
    sorter.onclick = () => ((state.sort = sorter.dataset.sort), turnTo(0));
  }
  byId("search").oninput = byId("eval").onchange = () => turnTo(0);
  for (const [id, step] of [["previous", -1], ["next", 1]]) {
    byId(id).onclick = () => (turnTo(state.page + step), byId("results").scrollIntoView());
  }
  if (rows.length === 1 || (!columnFilter && rows[0].tone === "bad" && rows[1].tone !== "bad")) opened(rows[0]);
  turnTo(0);
}

function resultCells(row, opener) {
  return [
    el("td", "", el("span", `badge ${row.tone}`, row.status)),
    el("td", "key", opener),
    ...row.tallies.map(tallyView),
    cut("td", "input", row.input),
    el("td", `note ${row.tone}`, cut("div", "output", row.output), row.note && cut("div", "why", row.note)),
    el("td", "number", row.cost[1]),
    el("td", "number", row.time[1]),
  ];
}

function gridCells(row, opener) {
  const cells = row.cells.map((cell, column) => {
    if (!cell) return el("td", "cell muted", "not replayed");
    const [passed, taken] = row.tallies[column];
    const outcome = cell.erred ? "error" : passed === taken ? "passed" : "failed";
    const mark = el("span", "outcome", `${SIGNS[outcome]} ${taken > 1 ? `${passed}/${taken}` : outcome}`);
    const head = el("div", "head", mark, el("small", "", cell.facts));
    return el("td", `cell ${TONES[outcome]}`, head, cut("div", "output", cell.output), cell.note && cut("div", "why", cell.note));
  });
  return [el("td", "key", cut("div", "given", row.input), opener), ...cells];
}

// The style cuts a long text to one line, and pointing at it shows the rest.
const cut = (tag, classes, text) => Object.assign(el(tag, classes, text), { title: text });

function tallyView(tally) {
  if (!tally) return Object.assign(el("td", "side muted", "–"), { title: "Not replayed" });
  const [passed, taken] = tally;
  const tone = passed === taken ? "good" : passed ? "doubtful" : "bad";
  return el("td", `side outcome ${tone}`, `${counted(passed)}/${counted(taken)}`);
}

if (byId("table")) unpacked(byId("rows")).then(resultsTable);
