const POLL_MS = 40;
const RETRY_MS = 500;
const STALE_MS = 1000;
const RIG = { body: 70, wheel: 165, road: 245, pixelsPerM: 1800, pixelsPerN: 2.5, mostPush: 28 };
const PHASES = {
  disarmed: ["neutral", data.source === "measured" ? "Disarmed. Hands clear and the emergency stop in reach, then Arm." : "Disarmed. Arm starts the run."],
  zeroing: ["doubtful", "Checking that the plates are at rest"],
  running: ["good", "Running"],
  homing: ["doubtful", "Going home"],
  done: ["neutral", data.lasting ? "This trial is done. The next, if there is one, shows here and may arm itself." : "Done. The motors are off. The terminal has the result, and the path of the report."],
  fault: ["bad", "Fault"],
};

const byId = (id) => document.getElementById(id);
const say = (id, text) => byId(id).textContent === `${text}` || (byId(id).textContent = text);
const headers = { "X-Token": new URLSearchParams(location.search).get("token") };
const ended = () => ["done", "fault"].includes(state.phase);

let state = { phase: null, rows: 0, allowed: [] };
let freshMs = performance.now();
let lastSecond = [];

const plots = data.charts.map((chart) => {
  Object.assign(chart.lines[0], { x: [], y: [] });
  chart.marks = data.charts[0].marks;
  const plot = new Plot(byId(`chart-${chart.name}`), chart, [0, data.window_s]);
  plot.leastPeak = chart.limits.length && Math.min(...chart.limits.map(Math.abs));
  return plot;
});

function showTraces({ time_s, traces, marks }) {
  const from = Math.max(time_s - data.window_s, 0);
  data.charts[0].marks.forEach((mark, index) => {
    mark.spans = [...mark.spans, ...marks[index]].filter(([, to]) => to >= from);
  });
  for (const plot of plots) {
    const [line] = plot.chart.lines;
    const [x, y] = traces[plot.chart.name];
    const kept = (_, index) => line.x[index] >= from;
    Object.assign(line, { x: line.x.filter(kept).concat(x), y: line.y.filter(kept).concat(y) });
    plot.range = [from, from + data.window_s];
    plot.draw();
  }
}

function showRig({ road_m, body_m, travel_m, applied_force_n }) {
  const heights_m = { body: body_m, wheel: body_m - travel_m, road: road_m };
  const [body, wheel, road] = Object.entries(heights_m).map(([plate, height_m]) => {
    const y = RIG[plate] - height_m * RIG.pixelsPerM;
    byId(plate).setAttribute("transform", `translate(0 ${y})`);
    return y;
  });
  const coil = (x, top, bottom) =>
    [0, 0, 0, 1, -1, 1, -1, 1, -1, 1, -1, 0, 0, 0].map((side, turn) => [x + 13 * side, top + ((bottom - top) * turn) / 13]);
  byId("spring").setAttribute("points", coil(96, body, wheel));
  byId("tyre").setAttribute("points", coil(130, wheel, road));
  byId("rod").setAttribute("d", `M166 ${body}V${wheel}`);
  const push = RIG.mostPush * Math.tanh((applied_force_n * RIG.pixelsPerN) / RIG.mostPush);
  const middle = (body + wheel) / 2;
  byId("push").setAttribute("d", `M166 ${middle}v${-push}`);
  byId("force").setAttribute("y", middle + 4);
}

function showFigures(news) {
  lastSecond = [...lastSecond, news].filter(({ time_s }) => time_s > news.time_s - 1);
  const worst = (key) => `${Math.round(Math.max(...lastSecond.map((each) => each[key])))} µs`;
  const verdict = Object.keys(VERDICT_COLOURS).findLast((name) => lastSecond.some((each) => each.verdict === name));
  say("time", `${Math.min(news.time_s, data.duration_s).toFixed(1)} of ${short(data.duration_s, 5)} s`);
  byId("progress").style.width = `${(100 * news.time_s) / data.duration_s}%`;
  say("verdict", verdict);
  byId("verdict").style.setProperty("--colour", VERDICT_COLOURS[verdict]);
  const share = news.over_budget ? "held back by the budget" : `${Math.round(100 * news.authority)} %`;
  say("authority", data.has_policy ? (state.withdrawn ? `withdrawn: ${state.withdrawn}` : share) : "none");
  const offMm = data.tracking_mm * Math.max(...lastSecond.map((each) => each.tracking_error));
  say("tracking", `${offMm.toFixed(2)} of ${short(data.tracking_mm ?? 0, 3)} mm`);
  if (data.budget_n) {
    const percent = Math.max(100 * news.budget_left, 0);
    say("budget", `${percent.toFixed(0)} % left, at ${data.budget_n} N`);
    byId("budget-left").style.width = `${percent}%`;
  }
  say("compute", worst("compute_us"));
  say("late", worst("late_us"));
  say("missed", news.missed_ticks);
}

function showStatus() {
  const silentMs = performance.now() - freshMs;
  const stale = silentMs > STALE_MS && !ended();
  const [tone, text] = stale
    ? ["bad", `Stale: no news for ${Math.floor(silentMs / 1000)} s. The rig may still be moving; see the terminal.`]
    : (PHASES[state.phase] ?? ["neutral", "Connecting"]);
  document.body.classList.toggle("stale", stale);
  byId("status").className = `banner ${tone}`;
  say("status", state.fault ? `${text}: ${state.fault}` : text);
  byId("arm").disabled = stale || !state.allowed.includes("arm");
  byId("stop").disabled = ended();
  byId("policy").disabled = !state.allowed.includes("policy-on") || (stale && !state.policy_on);
  if (data.has_policy) say("policy", state.withdrawn ? "Policy withdrawn" : `Turn policy ${state.policy_on ? "off" : "on"}`);
}

async function poll() {
  let waitMs = RETRY_MS;
  const answer = await fetch(`/state/${state.rows}`, { headers, signal: AbortSignal.timeout(5 * STALE_MS) })
    .then((response) => response.json())
    .catch(() => null); // the silence shows as stale
  if (answer) {
    if (answer.run !== data.run) return location.reload(); // the session's next trial
    [state, waitMs] = [answer, POLL_MS];
    // A server that answers while the loop stands still brings no news either.
    if (state.news || !["running", "homing"].includes(state.phase)) freshMs = performance.now();
    if (state.news) for (const show of [showTraces, showRig, showFigures]) show(state.news);
    showStatus();
  }
  if (!ended() || data.lasting) setTimeout(poll, waitMs);
}

async function command(name) {
  const response = await fetch(`/${name}`, { method: "POST", headers }).catch(() => null);
  byId("refusal").hidden = Boolean(response?.ok);
  say("refusal", `The command "${name}" failed: ${response?.statusText ?? "no connection"}.`);
}

byId("arm").onclick = () => command("arm");
byId("stop").onclick = () => command("stop");
byId("policy").onclick = () => command(state.policy_on ? "policy-off" : "policy-on");
showRig({ road_m: 0, body_m: 0, travel_m: 0, applied_force_n: 0 });
setInterval(showStatus, STALE_MS / 4);
poll();
