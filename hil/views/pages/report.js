function floats(base64) {
  const text = atob(base64);
  return new Float32Array(new Uint8Array(text.length).map((_, index) => text.charCodeAt(index)).buffer);
}

// Charts against time share one range, and so do those against frequency.
function wholeRange({ spectral }) {
  const lines = data.filter((chart) => chart.spectral === spectral).flatMap((chart) => chart.lines);
  const low = Math.min(...lines.map(({ x }) => x[0]));
  return [low, Math.max(...lines.map(({ x }) => x.at(-1)), low + 1e-3)];
}

for (const line of data.flatMap((chart) => chart.lines)) Object.assign(line, { x: floats(line.x), y: floats(line.y) });
for (const chart of data) new Plot(document.getElementById(`chart-${chart.name}`), chart, wholeRange(chart));
const againstTime = Plot.all.filter((plot) => !plot.chart.spectral);

function zoom(range) {
  for (const plot of againstTime) Object.assign(plot, { range: range ?? wholeRange(plot.chart) }).draw();
}

for (const plot of againstTime) {
  const { canvas } = plot;
  canvas.classList.add("zoomable");
  canvas.ondblclick = () => zoom(null);
  canvas.onpointerdown = (event) => {
    canvas.setPointerCapture(event.pointerId);
    plot.picked = [event.offsetX, event.offsetX];
  };
  canvas.onpointermove = (event) => {
    if (plot.picked) Object.assign(plot, { picked: [plot.picked[0], event.offsetX] }).draw();
  };
  canvas.onlostpointercapture = () => {
    const [from, to] = plot.picked.sort((one, other) => one - other);
    const range = [plot.x.value(from), plot.x.value(to)];
    plot.picked = null;
    zoom(to - from > 5 && range[1] - range[0] > 1e-3 ? range : plot.range);
  };
}
