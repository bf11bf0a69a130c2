// The list of finished trials: tick some to compare them, or to download their data and figures.

const boxes = () => [...byId("results").querySelectorAll("input")];
const ticked = () => boxes().filter((box) => box.checked).map((box) => box.value).reverse();

function addResult(result, number) {
  const row = byId("results").insertRow(0);
  const label = append(append(row, "th", { scope: "row" }), "label");
  append(label, "input", { type: "checkbox", value: number, onchange: showActions });
  const name = append(label, "span");
  append(name, "b", { textContent: `${number}. ${result.title}` });
  const length = `${result.duration_s.toFixed(1)} s${result.ended === "stopped" ? ", stopped early" : ""}`;
  const facts = [result.road, result.seed && `seed ${result.seed}`, length, result.lqr];
  append(name, "small", { textContent: facts.filter(Boolean).join(" · ") });
  for (const { tone, headline, details } of result.answers.slice(0, 2)) append(row, "td", { className: tone, textContent: headline, title: details.join(" ") });
  for (const figure of [...result.metrics, result.overridden_ticks]) append(row, "td", { textContent: figure });
  // Where the page is narrow, each cell carries its heading.
  const headings = byId("results").parentNode.tHead.rows[0].cells;
  for (const cell of row.querySelectorAll("td")) cell.dataset.title = [...headings[cell.cellIndex].childNodes].map((part) => part.textContent).join(" ");
  const link = { href: withToken(`/report/${number}`), target: "_blank", rel: "noopener", ariaLabel: `Report of trial ${number}` };
  append(append(row, "td"), "a", { ...link, textContent: "Report" });
}

function showActions() {
  const numbers = ticked();
  byId("download").disabled = !numbers.length;
  if (numbers.length > 1) byId("compare").href = withToken(`/report/${numbers}`);
  else byId("compare").removeAttribute("href");
  byId("tick-all").checked = numbers.length === board.results.length;
  say("ticked", numbers.length ? `${numbers.length} ticked` : "Tick trials to compare or download them");
}

on("results folder over", () => {
  const { results, folder, over } = board;
  for (let shown = byId("results").rows.length; shown < results.length; shown++) addResult(results[shown], shown + 1);
  byId("no-trials").hidden = results.length > 0;
  byId("with-trials").hidden = !results.length;
  say("folder", folder ? `in ${folder}` : "");
  showActions();
  // Nothing serves them any more.
  if (over) for (const each of [byId("actions"), ...byId("with-trials").querySelectorAll("table a, input")]) each.hidden = true;
});

byId("tick-all").onchange = ({ target }) => {
  for (const box of boxes()) box.checked = target.checked;
  showActions();
};

// By fetch, so that the token is in no address that a browser would save beside the file.
byId("download").onclick = async () => {
  const [numbers, format] = [ticked(), byId("format").value];
  say("ticked", "Preparing the download…");
  const response = await ask("The download", `/download/${format}/${numbers}`);
  if (response) {
    const href = URL.createObjectURL(await response.blob());
    Object.assign(document.createElement("a"), { href, download: `trials-${numbers.slice(0, 8).join("-")}-${format}.zip` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }
  showActions();
};
