// Draws a chart, as hil/reports/charts.py describes one, on a canvas.

const PAD = { left: 50, right: 12, top: 8, bottom: 22 };
const INK = { text: "#667085", grid: "#edf0f4", limit: "#d1242f", picked: "#1d5fd122" };

function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function short(value, digits = 6) {
  const rounded = Number(value.toPrecision(digits));
  return (rounded && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : `${rounded}`).replaceAll("-", "−");
}

// From values to pixels and back, with round values for about `count` ticks.
function axis([low, high], [from, to], count, logarithmic) {
  const [warp, unwarp] = logarithmic ? [Math.log10, (power) => 10 ** power] : [Number, Number];
  const [start, span] = [warp(low), warp(high) - warp(low)];
  const size = 10 ** Math.floor(Math.log10(span / count));
  let step = size * [1, 2, 5, 10].find((each) => each * size >= span / count);
  if (logarithmic) step = Math.max(step, 1);
  const within = logarithmic && 3 * span <= count ? [1, 2, 5] : [1];
  const ticks = [];
  for (let index = Math.floor(start / step); index * step <= start + span; index++) {
    ticks.push(...within.map((factor) => factor * unwarp(index * step)));
  }
  return {
    ticks: ticks.filter((tick) => low <= tick && tick <= high),
    pixel: (value) => from + ((warp(value) - start) / span) * (to - from),
    value: (pixel) => unwarp(start + ((pixel - from) / (to - from)) * span),
  };
}

class Plot {
  static all = [];
  static hidden = new Set(); // labels, in every chart of the page
  picked = null; // a stretch being dragged out, in pixels
  leastPeak = 0;

  constructor(figure, chart, range) {
    Plot.all.push(Object.assign(this, { chart, range }));
    const caption = append(figure, "figcaption");
    const limits = chart.limits.map((limit) => short(limit)).join(" and ");
    append(caption, "b", { textContent: chart.title });
    append(caption, "span", { textContent: chart.unit + (limits && ` · limit ${limits}`) });
    for (const item of [...chart.lines, ...chart.marks]) {
      const key = append(caption, "button", { textContent: item.label, className: item.spans ? "key band" : "key" });
      key.style.setProperty("--colour", item.colour);
      key.onclick = () => {
        Plot.hidden.delete(item.label) || Plot.hidden.add(item.label);
        for (const each of document.querySelectorAll("button.key")) each.ariaPressed = !Plot.hidden.has(each.textContent);
        for (const plot of Plot.all) plot.draw();
      };
    }
    this.canvas = append(figure, "canvas", { role: "img", ariaLabel: chart.title });
    new ResizeObserver(() => this.draw()).observe(this.canvas);
  }

  shown(items) {
    return items.filter((item) => !Plot.hidden.has(item.label));
  }

  heights() {
    const { spectral, limits, lines } = this.chart;
    let [low, high] = spectral ? [Infinity, 0] : [0, 0];
    for (const { x, y } of this.shown(lines)) {
      y.forEach((value, index) => {
        if (x[index] < this.range[0] || x[index] > this.range[1] || (spectral && !(value > 0))) return;
        if (value < low) low = value;
        if (value > high) high = value;
      });
    }
    if (spectral) return high ? [Math.max(low, high * 1e-7) / 1.5, high * 1.5] : [0.1, 10];
    const reach = LIMIT_REACH * Math.max(-low, high, this.leastPeak);
    const near = limits.filter((limit) => Math.abs(limit) <= reach);
    [low, high] = [Math.min(low, ...near), Math.max(high, ...near)];
    const room = 0.08 * (high - low) || 1;
    return [low - room, high + room];
  }

  draw() {
    const { canvas, chart } = this;
    const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
    const [left, right, top, bottom] = [PAD.left, width - PAD.right, PAD.top, height - PAD.bottom];
    if (right <= left) return;
    const x = (this.x = axis(this.range, [left, right], width / 70, chart.spectral));
    const y = axis(this.heights(), [bottom, top], height / 20, chart.spectral);
    Object.assign(canvas, { width: width * scale, height: height * scale });
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", lineJoin: "bevel" });
    const fill = (colour, ...box) => Object.assign(pen, { fillStyle: colour }).fillRect(...box);
    const write = (text, textAlign, ...at) => Object.assign(pen, { fillStyle: INK.text, textAlign }).fillText(text, ...at);

    for (const tick of x.ticks) {
      const pixel = Math.round(x.pixel(tick));
      fill(INK.grid, pixel, top, 1, bottom - top);
      write(`${short(tick, 8)} ${chart.spectral ? "Hz" : "s"}`, pixel > right - 12 ? "right" : "center", pixel, bottom + 12);
    }
    for (const tick of y.ticks) {
      fill(INK.grid, left, Math.round(y.pixel(tick)), right - left, 1);
      write(short(tick), "right", left - 6, y.pixel(tick));
    }

    pen.rect(left, top, right - left, bottom - top);
    pen.clip();
    for (const { colour, spans } of this.shown(chart.marks)) {
      for (const [fillStyle, depth] of [[`${colour}33`, height], [colour, 5]]) {
        const bands = new Path2D();
        for (const [from, to] of spans) bands.rect(x.pixel(from) - 1.5, top, x.pixel(to) - x.pixel(from) + 3, depth);
        Object.assign(pen, { fillStyle }).fill(bands);
      }
    }
    for (const line of this.shown(chart.lines).reverse()) {
      pen.beginPath();
      let inked = false;
      line.y.forEach((value, index) => {
        const pixel = y.pixel(value);
        pen[inked ? "lineTo" : "moveTo"](x.pixel(line.x[index]), pixel);
        inked = Number.isFinite(pixel);
      });
      Object.assign(pen, { strokeStyle: line.colour, lineWidth: line === chart.lines[0] ? 1.6 : 1.1 }).stroke();
      if (chart.dotted) line.y.forEach((value, index) => fill(line.colour, x.pixel(line.x[index]) - 1.25, y.pixel(value) - 1.25, 2.5, 2.5));
    }
    for (const limit of chart.limits) {
      for (let dash = left; dash < right; dash += 9) fill(INK.limit, dash, Math.round(y.pixel(limit)), 5, 1);
    }
    if (this.picked) fill(INK.picked, this.picked[0], top, this.picked[1] - this.picked[0], bottom - top);
  }
}
