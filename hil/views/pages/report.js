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
for (const chart of data) new Plot(document.getElementById(`chart-${chart.name}`), chart, wholeRange(chart), { zoomable: !chart.spectral });
