// The bar with Arm and Stop, the alerts, and how the last trial ended.

const isLab = () => Boolean(board.menu);
const isStale = () => !board.over && (board.lost || (!document.hidden && performance.now() - freshMs > (isMoving() ? STALE_MS : RESTING_STALE_MS)));
const gravestAlert = () => board.status.alerts.find((alert) => alert.tone === "bad") ?? board.status.alerts[0];
const trialName = (number) => `Trial ${number}${board.planned ? ` of ${board.planned}` : ""}`;

function statusOfTheEnd() {
  const { planned, results, cut_short } = board;
  if (!planned) return ["neutral", `${isLab() ? "The lab is closed" : "It is over"}. The motors are off, and you can close this page.`];
  if (!cut_short) return ["good", `The experiment is over: all ${planned} trials are done. The motors are off.`];
  return ["doubtful", `The experiment is over, after ${results.length} of ${planned} trials. The motors are off.`];
}

function statusBetweenTrials() {
  if (board.question) return ["doubtful", "The motors are off. Put the road plate at its home mark, and confirm that below."];
  if (board.refusal) return ["bad", "The motors are off. This trial cannot run; the reason is below."];
  if (isLab()) return ["neutral", "The motors are off. Rehearsing the next trial…"];
  if (board.status.stop_next) return ["neutral", "Stopped. The motors are off, and the next trial will not start."];
  if (board.planned && board.results.length < board.planned) return ["neutral", "The motors are off. The next trial will start by itself; Stop prevents that."];
  return ["neutral", "The motors are off. If another trial follows, it shows here and may start by itself."];
}

function statusOfTheTrial() {
  const { phase, armed, ticking, stopping } = board.status;
  if (!armed && !board.trial.arms_itself) {
    return ["neutral", board.trial.hardware ? "Disarmed. Hands clear and the emergency stop in reach, then Arm." : "Disarmed. Arm starts the trial."];
  }
  const [tone, text] =
    phase === "homing" || stopping ? ["doubtful", `${stopping ? "Stopping" : "Ending"}: the road plate is going home`]
    : ticking ? ["good", "Running"]
    : phase === "running" ? ["doubtful", "Starting: the motors are on"]
    : ["doubtful", "Checking that the plates are at rest"];
  const gravest = gravestAlert();
  return gravest ? [gravest.tone, `${text}. ${gravest.label}: ${gravest.text.replace("At", "at")}`] : [tone, text];
}

function showStatus() {
  const stale = isStale();
  const mayMove = isMoving() || board.trial?.arms_itself || board.planned || !board.lost;
  const [tone, text] =
    board.over ? statusOfTheEnd()
    : stale ? ["bad", `Stale: no news from Jounce. ${mayMove ? "The rig may still be moving" : "The motors were off when it last spoke"}; see the terminal.`]
    : !("ending" in board) ? ["neutral", "Connecting"]
    : board.trial ? statusOfTheTrial()
    : statusBetweenTrials();
  document.body.classList.toggle("stale", stale);
  document.body.classList.toggle("moving", isMoving());
  byId("status").className = `banner ${tone}`;
  say("status", text);
  byId("arm").disabled = stale || isChoosing() || Boolean(board.over) || !board.status.allowed.includes("arm");
}

on("trial scoped over planned", () => {
  const trial = board.trial ?? board.scoped;
  if (!trial) return say("title", "Getting ready");
  say("title", trial.title);
  const source = trial.hardware ? `measured, with driver ${trial.driver}` : `simulated${trial.rig ? ` ${trial.rig} rig` : ""}`;
  say("where", `${trialName(trial.number)} · ${source}`);
  document.title = `${trial.title} · Jounce`;
});

on("status trial over lost question refusal results ending", showStatus);

// The bar has room for one. After the trial, its ending lists them all.
on("status", () => {
  const others = board.status.alerts.filter((alert) => board.trial && alert !== gravestAlert());
  byId("alerts").replaceChildren();
  byId("alerts").hidden = !others.length;
  for (const { tone, text } of others) append(append(byId("alerts"), "p"), "strong", { className: tone, textContent: text });
});

on("question over", () => (byId("question").hidden = !board.question || Boolean(board.over)));

on("ending results over keepsake", () => {
  const { ending, results, over, planned } = board;
  const card = byId("ending");
  card.hidden = !ending;
  if (!ending) return;
  const result = results[ending.number - 1];
  card.className = `card notice ${ending.tone}`;
  card.replaceChildren();
  const heading = append(card, "h2", { textContent: ending.number ? `${trialName(ending.number)}: ${ending.headline.toLowerCase()}` : ending.headline });
  append(heading, "small", { textContent: ending.title });
  paragraphs(card, [[...ending.lines, ending.motors].join(" "), over && board.cut_short && `The experiment ended early, at ${board.cut_short}.`]);
  if (ending.detail) {
    const details = append(card, "details");
    append(details, "summary", { textContent: "What the run records" });
    paragraphs(details, [ending.detail]);
  }
  const answers = append(card, "p", { className: "answers" });
  for (const { question, tone, headline, details, cost } of result?.answers ?? []) {
    const answer = append(answers, "span", { textContent: `${question} `, title: details.join(" ") });
    append(answer, "strong", { className: tone, textContent: headline });
    append(answer, "small", { textContent: ` ${cost}` });
  }
  const [safety] = result?.answers ?? [];
  if (safety?.tone === "doubtful") append(card, "p", { className: "soft", textContent: safety.details.join(" ") });
  const link = { target: "_blank", rel: "noopener", textContent: over && planned ? "Open the experiment's report" : "Open the report" };
  if (over && board.keepsake && (result || planned)) {
    append(answers, "a", { ...link, href: URL.createObjectURL(new Blob([board.keepsake], { type: "text/html" })) });
    append(card, "p", { className: "soft", textContent: `It is saved as ${board.report}` });
  } else if (result && !over) {
    append(answers, "a", { ...link, href: withToken(`/report/${ending.number}`) });
  } else if (ending.number && !result) {
    answers.textContent = over ? "It could not be finished; `jounce report` recovers it from its folder." : "Saving…";
  }
});

// Stop is never disabled. Once Jounce has ended, there is nothing left for it to do.
const stop = () => board.over || post("Stop", "/stop");
byId("stop").onclick = stop;
addEventListener("keydown", ({ key }) => key === "Escape" && stop());
byId("arm").onclick = () => {
  byId("stop").focus();
  post("Arm", `/arm?trial=${board.trial.id}`);
};
byId("confirm").onclick = () => post("Confirming", "/confirm");
document.onvisibilitychange = () => (freshMs = performance.now()); // a hidden tab's polls are rare
setInterval(showStatus, STALE_MS / 4);
