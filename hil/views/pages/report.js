const LANDMARK_ZOOM_S = 0.4;

function floats(base64) {
  const text = atob(base64);
  return new Float32Array(new Uint8Array(text.length).map((_, index) => text.charCodeAt(index)).buffer);
}

for (const line of [...data.charts.flatMap((chart) => chart.lines), ...data.gates.flatMap(Object.values)]) {
  for (const key of ["x", "y", "low"]) if (line?.[key]) line[key] = floats(line[key]);
}

// Charts against time share one range, and so do those against frequency.
function wholeRange({ spectral }) {
  const lines = data.charts.filter((chart) => chart.spectral === spectral).flatMap((chart) => chart.lines);
  const low = Math.min(...lines.map(({ x }) => x[0]));
  return [low, Math.max(...lines.map(({ x }) => x.at(-1)), low + 1e-3)];
}

// For each run: the gate's verdict, and the force that it was asked for and gave.
function describe(time_s) {
  const forces = data.charts.find((chart) => chart.name === "force").lines;
  return data.gates.flatMap(({ verdict, asked }, run) => {
    const index = pointAt(verdict, time_s);
    if (index < 0) return [];
    const words = [...new Set([verdict.low[index], verdict.y[index]])].map((code) => data.verdicts[code]).join(" to ");
    const [askedN, givenN] = [asked ?? forces[run], forces[run]].map((line) => `${valueAt(line, time_s)} N`);
    if (data.gates.length > 1) return [[`Gate, ${verdict.name}`, `${words}; asked for ${askedN}`]];
    return [["Gate", words], ["Force asked for", askedN], ["Force given", givenN]];
  });
}

for (const chart of data.charts) {
  chart.marks = chart.marks ? data.marks : [];
  const options = chart.spectral ? {} : { zoomable: true, describe };
  new Plot(document.getElementById(`chart-${chart.name}`), chart, wholeRange(chart), options);
}

for (const button of document.querySelectorAll("#landmarks button")) {
  const { chart, time } = button.dataset;
  const plot = [...Plot.all].find((each) => each.chart.name === chart);
  button.onclick = () => {
    plot.canvas.focus();
    plot.zoomTo(Number(time), LANDMARK_ZOOM_S);
    plot.point(plot.snapped(Number(time)));
  };
}
