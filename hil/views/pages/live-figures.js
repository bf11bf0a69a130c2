// The figures beside the scopes: comfort against LQR, what the gate is doing, timing, and the drawing of the rig.

const RIG = { body: 70, wheel: 165, road: 245, pixelsPerM: 1800, pixelsPerN: 2.5, mostPush: 28 };
const BAR_COLOURS = [...LINE_COLOURS, "#aab2bd"];
const STILL_MPS2 = 1e-4; // under this there is no ride to compare
const VERDICT_WORDS = {
  pass: "The gate lets the force through",
  admitted: "The gate lets the force through: it has a safe way back",
  corrected: "The gate changes the force, to keep a limit",
  backup: "The gate follows its own safe plan",
  recover: "The gate has no safe plan, and does its best",
  off: "The gate is off: nothing is checked",
};

const percent = (share) => `${Math.round(100 * share)} %`;

function showComfort({ comfort }) {
  const ratio = ([ours, lqr]) => (lqr > STILL_MPS2 ? ours / lqr : null);
  const [so_far, lately] = comfort ? [ratio(comfort.so_far), ratio(comfort.lately)] : [null, null];
  say("comfort", so_far === null ? "–" : `${so_far.toFixed(2)} × LQR`);
  byId("comfort").className = so_far === null || Math.abs(so_far - 1) <= 0.02 ? "neutral" : so_far < 1 ? "good" : "bad";
  say("comfort-lately", lately === null ? "Lower is smoother" : `${lately.toFixed(2)} over the last 3 s`);
  [...byId("comfort-bars").rows].forEach((row, index) => {
    const value = comfort?.so_far[index];
    row.cells[2].textContent = value?.toFixed(3) ?? "–";
    Object.assign(row.querySelector("i").style, { width: value ? `${(100 * value) / Math.max(...comfort.so_far)}%` : 0, background: BAR_COLOURS[index] });
  });
}

function showNow(news) {
  const { budget_n, tracking_mm, duration_s } = board.scoped;
  byId("progress").style.width = `${Math.min((100 * news.time_s) / duration_s, 100)}%`;
  say("verdict", news.over ? "The trial is over" : VERDICT_WORDS[news.verdict]);
  byId("verdict").style.setProperty("--colour", VERDICT_COLOURS[news.over ? "off" : news.verdict]);
  say("time", `${Math.min(news.time_s, duration_s).toFixed(1)} of ${short(duration_s, 5)} s`);
  say("overridden", news.overridden_ticks ? `on ${news.overridden_ticks} ticks` : "never");
  say("authority", news.withdrawn ? "withdrawn" : news.over_budget ? "held back" : news.over ? "–" : percent(news.authority));
  say("budget", news.budget_left < 0 ? `overspent by ${Math.ceil(-100 * news.budget_left)} %` : `${percent(news.budget_left)} left of ${budget_n} N`);
  say("tracking", `${(tracking_mm * news.tracking_error).toFixed(2)} of ${short(tracking_mm ?? 0, 3)} mm`);
  say("compute", `${Math.round(news.compute_us)} µs`);
  say("late", `${Math.round(news.late_us)} µs`);
  say("missed", news.missed_ticks);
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

on("scoped", () => {
  if (!board.scoped) return;
  const { has_policy, budget_n, tracking_mm, tick_us, lqr } = board.scoped;
  for (const id of ["overridden", "authority", "budget", "tracking", "compute", "late", "missed"]) say(id, "–");
  say("time", "");
  say("verdict", "No force yet");
  byId("verdict").style.setProperty("--colour", VERDICT_COLOURS.off);
  byId("authority").parentNode.hidden = !has_policy;
  byId("budget").parentNode.hidden = !budget_n;
  byId("tracking").parentNode.hidden = !tracking_mm;
  byId("progress").style.width = 0;
  say("tick", `: ${short(tick_us)} µs`);
  say("which-lqr", `, LQR with ${lqr}`);
  showComfort({});
});

onNews.push(showComfort, showNow, showRig);
showRig({ road_m: 0, body_m: 0, travel_m: 0, applied_force_n: 0 });
