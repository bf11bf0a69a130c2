// Choosing the lab's next trial, and what its rehearsal found. Jounce keeps the choice; this form edits it.

const SETTLE_MS = 250; // a choice is rehearsed once the hand has left it

const sentence = (text) => `${text.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`; // a file's name stays as it is

let draft = null; // a choice that Jounce does not have yet
let drafting;
let superseded = null; // the trial that waited for Arm when the choice last changed
const tunings = new Map(); // each controller's, so that going back to one finds it as it was left

const choice = () => draft ?? board.choice;
const isChoosing = () => Boolean(draft) || Boolean(board.trial && board.trial.id === superseded);
const numberIn = (input) => (Number.isFinite(input.valueAsNumber) ? input.valueAsNumber : null);

function choose(changes) {
  const chosen = (draft = { ...choice(), ...changes });
  clearTimeout(drafting);
  drafting = setTimeout(async () => {
    const waiting = board.trial?.id;
    const taken = await post("Choosing", "/choose", chosen);
    if (taken) [board.choice, superseded] = [chosen, waiting];
    if (draft === chosen) draft = null;
    hear({ choice: board.choice });
  }, SETTLE_MS);
  hear({ draft });
}

function fillMenu(select, items) {
  select.replaceChildren();
  for (const [label, group] of Map.groupBy(items, (item) => item.group)) {
    const options = append(select, "optgroup", { label });
    for (const item of group) append(options, "option", { value: items.indexOf(item), textContent: item.title });
  }
}

function fillRoadFields(road) {
  const fields = byId("road-fields");
  if (fields.road === road) return;
  Object.assign(fields, { road }).replaceChildren();
  for (const { key, title, unit, factor, usual } of road.fields) {
    const label = append(fields, "label");
    append(append(label, "span", { textContent: `${title} ` }), "small", { textContent: unit });
    const input = append(label, "input", { type: "number", step: "any", name: key, placeholder: usual === null ? "usual" : "" });
    input.oninput = () => {
      const { [key]: _, ...others } = choice().arguments;
      const value = numberIn(input) === null ? usual : Number((numberIn(input) / factor).toPrecision(12));
      choose({ arguments: value === usual ? others : { ...others, [key]: value } });
    };
  }
}

// A field that is being typed in is left alone.
function fill(input, value) {
  if (input !== document.activeElement || input.type !== "number") input.value = value === null ? "" : Number(value.toPrecision(12));
}

on("menu", () => {
  byId("setup").hidden = false;
  fillMenu(byId("controller"), board.menu.controllers);
  fillMenu(byId("road-choice"), board.menu.roads);
  byId("gated").parentNode.hidden = !board.menu.simulated;
});

on("choice draft", () => {
  const chosen = choice();
  const road = board.menu.roads[chosen.road];
  fillRoadFields(road);
  for (const { key, factor, usual } of road.fields) {
    const value = chosen.arguments[key] ?? usual;
    fill(byId("setup").elements[key], value === null ? null : value * factor);
  }
  const values = { controller: chosen.controller, "road-choice": chosen.road, duration: chosen.duration_s, seed: chosen.seed, "budget-choice": chosen.budget_n };
  for (const [id, value] of Object.entries(values)) fill(byId(id), value);
  byId("duration").placeholder = road.duration_s ?? "the road's";
  byId("seed").parentNode.hidden = !road.seeded;
  byId("gated").checked = chosen.gated;
  showStatus();
});

function rehearsalOf({ coverage, gated, passive, briefing, notes }) {
  const doubted = notes.some((note) => /^(Warning|Uncertified)/.test(note));
  const [tone, verdict] =
    !gated ? ["doubtful", "Rehearsed, but no gate guards this trial"]
    : !coverage.inside ? ["bad", "Rehearsed: the gate cannot guarantee this road"]
    : doubted ? ["doubtful", "Rehearsed, but read this first"]
    : ["good", "Rehearsed: the gate can keep this road safe"];
  return [tone, verdict, [gated && sentence(coverage.reason), passive && "The suspension's motor stays off, so there is no force to check.", notes.join(" "), briefing]];
}

on("trial status choice draft refusal question over", () => {
  const { trial, refusal, question, over } = board;
  const [tone, verdict, lines] =
    refusal && !draft ? ["bad", "This trial cannot run", [sentence(refusal)]]
    : trial && !isChoosing() ? rehearsalOf(trial)
    : ["neutral", "Rehearsing…", []];
  Object.assign(byId("rehearsal"), { hidden: Boolean(over || question) || isMoving() || !(isLab() || trial), className: `card notice ${tone}` });
  say("rehearsal-verdict", verdict);
  byId("rehearsal-lines").replaceChildren();
  paragraphs(byId("rehearsal-lines"), lines);
  // One's own file may have been edited since, and a rig plugged in.
  byId("again").hidden = !isLab() || !(refusal || board.menu.controllers[choice().controller].group === "Yours");
  byId("choices").disabled = isMoving() || Boolean(over);
});

byId("setup").onsubmit = (event) => event.preventDefault();
byId("setup").addEventListener("focusout", () => setTimeout(hear, 0, { choice: board.choice })); // undoes what was refused
byId("controller").onchange = ({ target }) => {
  const { controller, values, weights } = choice();
  tunings.set(controller, { values, weights });
  choose({ controller: Number(target.value), values: {}, weights: null, ...tunings.get(Number(target.value)) });
};
byId("road-choice").onchange = ({ target }) => choose({ road: Number(target.value), arguments: {} });
byId("duration").oninput = ({ target }) => choose({ duration_s: numberIn(target) > 0 ? numberIn(target) : null });
byId("seed").oninput = ({ target }) => choose({ seed: numberIn(target) ?? 0 });
byId("budget-choice").oninput = ({ target }) => choose({ budget_n: numberIn(target) > 0 ? numberIn(target) : null });
byId("gated").onchange = ({ target }) => choose({ gated: target.checked });
byId("again").onclick = () => choose({});
