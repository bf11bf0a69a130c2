// The scopes: any signal of the trial, with the changes and the gate's interventions marked.

const MOST_SCOPES = 16;
const LINE_COLOURS = ["#1d5fd1", "#d9730d"];
const GROUPS = { own: "The controller's own", ride: "The ride", other: "Everything else" };
const MARKS = { corrected: "Gate changed the force", backup: "Gate took over", recover: "Gate had no safe plan" };

const scopes = new Map(); // by signal
const wanted = new Set(["body_accel_mps2", "travel_m", "tyre_m", "force_n", "road_m"]);
const closed = new Set(); // of a controller's own signals, which otherwise show by themselves
let times = [];
let marks = {};

function addScope(name) {
  const { title, unit, limits, label, has_lqr } = board.scoped.signals[name];
  const labels = has_lqr ? [label, "LQR alone (simulated)"] : [label];
  const lines = labels.map((each, index) => ({ label: each, colour: LINE_COLOURS[index], x: [], y: [], low: [] }));
  const frame = append(byId("figures"), "div");
  const plot = new Plot(append(frame, "figure", { id: `chart-${name}` }), { title, unit, limits, lines }, [0, board.scoped.window_s], {
    zoomable: true,
    leastPeak: name === "travel_m" ? limits.at(-1) : 0, // the limit that most often binds is always in view
    describe: (time_s) => Object.keys(marks).filter((kind) => marks[kind].some(([from, to]) => from <= time_s && time_s < to)).map((kind) => ["", MARKS[kind]]),
  });
  append(frame, "button", { className: "plain", textContent: "×", ariaLabel: `Close the scope of ${title}` }).onclick = () => {
    wanted.delete(name);
    closed.add(name);
    removeScope(name);
    listSignals();
    byId("add-scope").focus();
  };
  scopes.set(name, plot);
}

function removeScope(name) {
  const plot = scopes.get(name);
  plot.figure.parentNode.remove();
  plot.remove();
  scopes.delete(name);
}

function listSignals() {
  const select = byId("add-scope");
  select.replaceChildren(new Option("Add a scope", ""));
  select.disabled = scopes.size >= MOST_SCOPES || Boolean(board.over);
  const others = Map.groupBy(Object.entries(board.scoped.signals).filter(([name]) => !scopes.has(name)), ([, { group }]) => group);
  for (const [group, label] of Object.entries(GROUPS).filter(([each]) => others.has(each))) {
    append(select, "optgroup", { label }).append(...others.get(group).map(([name, { title }]) => new Option(title, name)));
  }
}

on("scoped", () => {
  if (!board.scoped) return;
  const { signals, number, title } = board.scoped;
  const own = Object.keys(signals).filter((name) => signals[name].group === "own" && !closed.has(name)).slice(0, 2);
  [...scopes.keys()].forEach(removeScope);
  [...new Set([...wanted, ...own])].filter((name) => name in signals).slice(0, MOST_SCOPES).forEach(addScope);
  say("scopes-title", `${trialName(number)}: ${title}`);
  listSignals();
  seeAgain();
});

onNews.push((news, afresh) => {
  const { window_s, duration_s } = board.scoped;
  // Once a trial is on its way home, the scopes keep its road in view.
  const from = Math.max(Math.min(news.time_s, duration_s) - window_s, 0);
  const range = [from, Math.max(from + window_s, news.time_s)];
  const first = afresh ? times.length : Math.max(lastUpTo(times, from), 0);
  const joined = (old, values) => old.slice(first).concat(values.map((value) => value ?? NaN));
  times = joined(times, news.x);
  for (const [kind, spans] of Object.entries(news.marks)) marks[kind] = [...(afresh ? [] : marks[kind]), ...spans].filter(([, to]) => to >= from);
  const bands = Object.entries(marks).filter(([, spans]) => spans.length).map(([kind, spans]) => ({ label: MARKS[kind], colour: VERDICT_COLOURS[kind], spans }));
  [...scopes].forEach(([name, plot], place) => {
    const lines = plot.chart.lines.map((line, index) => {
      const { y, low } = news.traces[name][index];
      return { ...line, x: times, y: joined(afresh ? [] : line.y, y), low: joined(afresh ? [] : line.low, low) };
    });
    if (!afresh) plot.zoom = null; // a moving trace would leave it behind
    // Each is named once: on the scope of its own signal, or else on the first.
    const moments = news.moments.map((moment) => ((scopes.has(moment.cause) ? moment.cause === name : !place) ? moment : { ...moment, label: "" }));
    plot.show({ lines, marks: bands, moments }, range);
  });
});

on("over", () => board.scoped && listSignals());

byId("add-scope").onchange = ({ target: { value } }) => {
  wanted.add(value);
  addScope(value);
  listSignals();
  seeAgain();
};
