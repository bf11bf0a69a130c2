// The link to Jounce. It pushes the board, topic by topic; the page polls for traces, and posts commands.

const POLL_MS = 50;
const RESTING_POLL_MS = 250;
const RETRY_MS = 500;
const STALE_MS = 1000;
const RESTING_STALE_MS = 3000; // a slow computer takes a while over a finished trial's every tick

const token = new URLSearchParams(location.search).get("token");
const headers = { "X-Token": token };
const byId = (id) => document.getElementById(id);
const say = (id, text) => byId(id).textContent === `${text}` || (byId(id).textContent = text);
const paragraphs = (parent, texts) => texts.filter(Boolean).forEach((text) => append(parent, "p", { textContent: text }));
const withToken = (path) => `${path}?token=${encodeURIComponent(token)}`;

const board = { status: { phase: null, allowed: [], alerts: [] }, results: [] };
const listeners = [];
const onNews = []; // each gets the traces and figures that are new, and whether they replace the old
let seen = { trial: "", rows: 0, whole: false };
let freshMs = performance.now();

// Calls `show` whenever one of these topics changes.
const on = (topics, show) => listeners.push({ topics: topics.split(" "), show });
const isMoving = () => Boolean(board.trial && board.status.armed);
const seeAgain = () => (seen = { ...seen, rows: 0 });

function hear(changes) {
  Object.assign(board, changes);
  for (const { topics, show } of listeners) if (topics.some((topic) => topic in changes)) show();
}

function connect() {
  const socket = new WebSocket(`ws://${location.host}${withToken("/news")}`);
  socket.onmessage = ({ data }) => hear({ ...JSON.parse(data), lost: false });
  socket.onclose = () => {
    if (board.over) return;
    hear({ lost: true });
    setTimeout(connect, RETRY_MS);
  };
}

async function poll() {
  const asked = seen;
  const query = new URLSearchParams([["trial", asked.trial], ...[...scopes.keys()].map((name) => ["signal", name])]);
  const state = await fetch(`/state/${asked.rows}?${query}`, { headers, signal: AbortSignal.timeout(5 * STALE_MS) })
    .then((response) => response.json())
    .catch(() => null); // the silence shows as stale
  // A server that answers while the loop stands still brings no news either.
  if (state && (state.news || !state.ticking || !["running", "homing"].includes(state.phase))) freshMs = performance.now();
  if (state?.trial && state.trial === board.scoped?.id && asked === seen) {
    const afresh = state.trial !== asked.trial || !asked.rows;
    if (state.news) for (const show of onNews) show(state.news, afresh);
    seen = { trial: state.trial, rows: state.rows, whole: state.whole };
    if (state.whole && !asked.whole && !afresh) seeAgain(); // now with every tick
  }
  if (state || !board.over) setTimeout(poll, !state ? RETRY_MS : isMoving() || !seen.rows ? POLL_MS : RESTING_POLL_MS);
}

// The response, or null after showing why there is none.
async function ask(what, path, options = {}) {
  const response = await fetch(path, { headers, ...options }).catch(() => null);
  byId("failure").hidden = Boolean(response?.ok);
  if (response?.ok) return response;
  say("failure", `${what} failed. ${response ? await response.text() : "Jounce does not answer; see its terminal"}.`);
  return null;
}

const post = (what, path, body) => ask(what, path, { method: "POST", body: JSON.stringify(body) });
