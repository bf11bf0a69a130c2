// Sliders for LQR's weights and a controller's own parameters. Before Arm they edit the lab's choice.

const WEIGHTS = ["Q₁ travel", "Q₂ body velocity", "Q₃ tyre deflection", "Q₄ wheel velocity", "R force"];
const DECADES = 2; // that a weight's slider reaches, each way from the config's
const TUNE_MS = 80; // between changes while a slider is dragged

let knobs = [];
let layout = ""; // they are made anew only when it changes, so that one keeps the hand or the focus
let owner = null; // the controller that they belong to
let waiting = null; // the newest change that has not been sent
let sending = false;

const usualWeights = (trial) => (isLab() ? [...board.menu.lqr.state_weights, board.menu.lqr.force_weight] : trial.start.weights);

async function tune(change) {
  if (!isMoving()) return choose({ ...change, values: { ...choice().values, ...change.values } });
  waiting = { ...waiting, ...change, values: { ...waiting?.values, ...change.values } };
  if (sending) return;
  for (sending = true; waiting && isMoving(); ) {
    const sent = waiting;
    waiting = null;
    await post("The change", "/tune", sent);
    await new Promise((resolve) => setTimeout(resolve, TUNE_MS));
  }
  [sending, waiting] = [false, null];
  setTimeout(showTuning, 2 * TUNE_MS); // by then the board has what was taken
}

function addKnob(title, [low, high], logarithmic, read, changed) {
  const [warp, unwarp] = logarithmic ? [Math.log10, (power) => 10 ** power] : [Number, Number];
  const row = append(byId("knobs"), "div", { className: "knob" });
  const id = `knob-${knobs.length}`;
  append(row, "label", { textContent: title, htmlFor: id });
  const slider = append(row, "input", { id, type: "range", min: 0, max: 200 });
  const field = append(row, "input", { type: "number", step: "any", ariaLabel: `${title}, as a number` });
  const knob = {
    read,
    show(value, { slide = true } = {}) {
      knob.value = value;
      if (slide) slider.value = (slider.max * (warp(clamp(value, low, high)) - warp(low))) / (warp(high) - warp(low) || 1);
      slider.ariaValueText = `${value}`;
      fill(field, value);
    },
  };
  const move = (value, options) => {
    knob.show(value, options);
    tune(changed(value));
  };
  slider.oninput = () => {
    const value = unwarp(warp(low) + ((warp(high) - warp(low)) * slider.value) / slider.max);
    move(clamp(Number(value.toPrecision(3)), low, high), { slide: false });
  };
  // A running trial gets no half-typed number.
  field.oninput = field.onchange = ({ type }) => {
    if ((type === "change") === isMoving() && numberIn(field) !== null) move(numberIn(field));
  };
  knobs.push(knob);
}

function layOutKnobs(trial) {
  byId("knobs").replaceChildren();
  knobs = [];
  for (const [name, range] of Object.entries(trial.ranges)) {
    addKnob(name, range, false, ({ values }) => values[name], (value) => ({ values: { [name]: value } }));
  }
  const first = knobs.length;
  const weights = () => ({ weights: knobs.slice(first).map((knob) => knob.value) });
  for (const [index, usual] of trial.has_weights ? usualWeights(trial).entries() : []) {
    const range = [-DECADES, DECADES].map((power) => (usual || 1) * 10 ** power);
    addKnob(WEIGHTS[index], range, true, (tuning) => tuning.weights[index], weights);
  }
}

function showTuning() {
  const { trial, tuning, status } = board;
  if (trial && !isChoosing()) {
    owner = isLab() ? choice().controller : trial.id;
    const needed = JSON.stringify([owner, trial.ranges, trial.has_weights]);
    if (needed !== layout) layOutKnobs(trial);
    layout = needed;
    if (!sending) for (const knob of knobs) knob.show(knob.read(tuning));
    say("gain", trial.has_weights ? `LQR's force is −K x, with K = ${tuning.gain.map((each) => short(each, 4)).join(", ")}` : "");
    byId("policy").hidden = !trial.has_policy;
  }
  const tunable = isMoving() ? status.allowed.includes("tune") : isLab() && owner === choice().controller;
  byId("knobs").disabled = !tunable || Boolean(board.over);
  byId("knobs").hidden = !knobs.length || Boolean(board.planned) || (isLab() && !isMoving() && !tunable);
  byId("reset").hidden = byId("knobs").hidden && !board.refusal; // the way back from values that cannot run
  byId("reset").disabled = Boolean(board.over) || !(isMoving() || isLab());
  byId("tuning").hidden = byId("reset").hidden && byId("policy").hidden;
  byId("policy").disabled = !status.allowed.includes("policy-on");
  say("policy", status.withdrawn ? "Policy withdrawn" : `Turn policy ${status.policy_on === false ? "on" : "off"}`);
}

on("trial tuning status choice draft refusal over planned", showTuning);

byId("policy").onclick = () => post("Switching the policy", board.status.policy_on ? "/policy-off" : "/policy-on");
// To where this trial began; or before Arm, to where the controller does.
byId("reset").onclick = () => {
  if (!isMoving()) return choose({ values: {}, weights: null });
  const { values, weights } = board.trial.start;
  tune({ values, weights: board.trial.has_weights ? weights : null });
};
