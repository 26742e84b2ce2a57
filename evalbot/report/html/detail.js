const TONES = { passed: "good", failed: "bad", error: "doubtful", skipped: "neutral" };
const SIGNS = { passed: "✓", failed: "✗", error: "!", skipped: "–" };

function detailView(detail, titles) {
  const replayed = detail.sides.some(Boolean);
  return el(
    "div",
    "detail",
    el("p", "facts", el("span", "", detail.facts), detail.command && el("code", "command", detail.command)),
    detail.reason && el("p", "reason", detail.reason),
    detail.input && el("pre", "given", detail.input),
    detail.request && el("pre", "request", el("b", "", "First request that differs\n"), detail.request.map(requestView)),
    detail.checks.length > 0 && checksView(detail, titles),
    replayed && replaysView(detail.sides, titles),
  );
}

function requestView(line) {
  const tags = { same: "span", removed: "del", added: "ins" };
  return el("div", "", line.map(([kind, text]) => el(tags[kind], "", text)));
}

function checksView({ checks, sides }, titles) {
  const places = [...sides.keys()].filter((place) => sides[place]);
  const names = ["Check", "Expected", ...places.map((n) => (titles.length > 1 ? titles[n] : "Actual"))];
  const logView = (n, log) => {
    const cell = el("td", "log", titles.length > 1 && el("small", "muted", titles[n]), el("pre", "", log));
    cell.colSpan = names.length;
    return el("tr", "", cell);
  };
  const rows = checks.flatMap(({ name, expected, cells }) => [
    el("tr", "", el("td", "", name), el("td", "expected", el("pre", "", expected)), places.map((n) => cellView(cells[n]))),
    ...places.filter((n) => cells[n]?.log).map((n) => logView(n, cells[n].log)),
  ]);
  const heading = el("tr", "", names.map((name) => el("th", "", name)));
  return el("table", "checks", el("thead", "", heading), el("tbody", "", rows));
}

function cellView(cell) {
  if (!cell) return el("td", "muted", "not checked");
  const line = (text) => el("span", { "+": "added", "-": "removed" }[text[0]], text);
  return el(
    "td",
    "actual",
    el("span", `outcome ${TONES[cell.outcome]}`, `${SIGNS[cell.outcome]} ${cell.outcome}`),
    cell.count && el("small", "", ` ${cell.count} passed`),
    cell.diff ? el("pre", "diff", cell.diff.map(line)) : cell.actual && el("pre", "", cell.actual),
    cell.message && el("p", "muted", cell.message),
  );
}

function replaysView(allSides, titles) {
  const places = [...allSides.keys()].filter((place) => allSides[place]);
  const sides = places.map((place) => allSides[place]);
  const view = el("div", "replays");
  view.style.setProperty("--sides", sides.length);
  const chosen = sides.map((side) => side.first);
  let [asChat, drawings] = [false, 0];

  async function draw(focus) {
    const drawing = ++drawings;
    const samples = sides.map((side, n) => side.samples[chosen[n]]);
    const traces = await Promise.all(samples.map((s, n) => (s.trace ? fromParcel(s.trace) : sides[n].untraced)));
    if (drawing !== drawings) return;
    const heads = sides.map((side, n) => {
      const pick = (index) => ((chosen[n] = index), draw(`.replay:nth-of-type(${n + 1}) [aria-pressed=true]`));
      return sampleView(titles.length > 1 ? titles[places[n]] : "Transcript", side, chosen[n], pick);
    });
    const toggle = button("wide", () => ((asChat = !asChat), draw("button.wide")), asChat ? "Show the step's whole trace" : "Show the chat alone");
    const hasChat = traces.some((trace) => trace?.chat.length);
    const events = traces.map((trace) => (asChat && trace?.chat.length ? trace.chat : (trace?.events ?? [])));
    const logs = sides.map(({ logs }) => eventView(logs && { kind: "logs", text: logs }));
    view.replaceChildren(...heads, ...(hasChat ? [toggle] : []), ...eventViews(events));
    if (sides.some((side) => side.logs)) view.append(...logs);
    if (focus) view.querySelector(focus)?.focus();
  }
  draw();
  return view;
}

function sampleView(title, side, index, pick) {
  const sample = side.samples[index];
  const choices = side.samples.map(({ outcome, number }, n) => {
    const choice = button(`sample ${TONES[outcome]}`, () => pick(n), `${SIGNS[outcome]} ${number}`);
    return Object.assign(choice, { ariaPressed: String(n === index), title: `Sample ${number}: ${outcome}` });
  });
  const score = ([text, comment]) => el("p", "score", el("b", "", text), comment && ` – ${comment}`);
  return el(
    "section",
    "replay",
    el("h3", "", el("span", "", title), choices.length > 1 && choices),
    el("p", "muted", el("span", `outcome ${TONES[sample.outcome]}`, sample.outcome), ` · ${sample.facts}`),
    sample.reason && el("p", "reason", sample.reason),
    sample.scores.map(score),
    !sample.trace && el("p", "muted", "This sample's trace is not here: traces stay where a run was made."),
  );
}

function eventViews(sides) {
  // Only two can be aligned.
  if (sides.length !== 2) return sides.map((events) => el("div", "events", events.map((event) => eventView(event))));
  const [olds, news] = sides;
  return alignedEvents(olds, news).flatMap((pair) => {
    const differ = pair[0] && pair[1] && pair[0].text !== pair[1].text;
    const texts = differ ? markedTexts(pair[0].text, pair[1].text) : [];
    return pair.map((event, side) => eventView(event, texts[side]));
  });
}

function eventView(event, marked) {
  if (!event) return el("div", "gap");
  const about = el("div", "about", el("b", "", event.kind === "call" ? "tool call" : event.kind), event.facts);
  return el("div", `event ${event.kind}`, about, el("pre", "", marked ?? event.text));
}
