// Draws a chart, as hil/views/charts.py describes one, on a canvas, with a cursor to read it by.
//
//   const plot = new Plot(figure, chart, [0, 8], { zoomable: true });
//   plot.show({ lines, marks, moments }, [1, 9]);  // as often as there is news
//   plot.remove();

const PAD = { left: 54, right: 12, top: 8, bottom: 22 };
const INK = { text: "#667085", grid: "#edf0f4", limit: "#d1242f" };
const NARROWEST_ZOOM_S = 0.005;
const WIDE_BIN_PX = 3; // a narrower bin of an envelope looks just as the line through its ticks would

function append(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function short(value, digits = 6) {
  const rounded = Number(value.toPrecision(digits));
  return (rounded && Math.abs(rounded) < 1e-3 ? rounded.toExponential() : `${rounded}`).replaceAll("-", "−");
}

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// The index of the last of the rising `values` that is at most `value`, or -1.
function lastUpTo(values, value) {
  let [low, high] = [-1, values.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    if (values[middle] <= value) low = middle;
    else high = middle;
  }
  return low;
}

const isBin = (line, index) => line.low?.[index] < line.y[index];

// The point of a line that stands for `at`: the bin that holds it, or else the nearest. -1 beyond its ends.
function pointAt(line, at) {
  const index = lastUpTo(line.x, at);
  if (index < 0 || at > line.x.at(-1)) return -1;
  return !isBin(line, index) && line.x[index + 1] - at < at - line.x[index] ? index + 1 : index;
}

function valueAt(line, at) {
  const index = pointAt(line, at);
  if (!Number.isFinite(line.y[index] ?? NaN)) return "–";
  return (isBin(line, index) ? `${short(line.low[index], 4)} to ` : "") + short(line.y[index], 4);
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
  static all = new Set();
  static hidden = new Set(); // labels, in every chart of the page
  group = null; // charts of one group share their cursor and zoom
  zoomable = false;
  leastPeak = 0; // keeps the axis steady while a signal is small
  describe = () => []; // more rows [label, text] for the read-out at a time
  zoom = null; // the part of `range` that is shown, if not all
  cursor = null;

  constructor(figure, chart, range, options = {}) {
    Plot.all.add(Object.assign(this, { figure, chart: {} }, options));
    this.caption = append(figure, "figcaption");
    const frame = append(figure, "div", { className: "plot" });
    this.canvas = append(frame, "canvas", { role: "application", tabIndex: 0, className: this.zoomable ? "zoomable" : "" });
    this.hairline = append(frame, "i", { className: "cursor", hidden: true });
    this.readout = append(frame, "div", { className: "readout", hidden: true });
    this.listen();
    this.resizing = new ResizeObserver(() => this.draw());
    this.resizing.observe(this.canvas);
    this.show(chart, range);
  }

  // Replaces any of the chart's fields.
  show(changes, range = this.range) {
    Object.assign(this, { range, chart: { limits: [], marks: [], moments: [], ...this.chart, ...changes } });
    this.writeCaption();
    this.draw();
  }

  remove() {
    Plot.all.delete(this);
    this.resizing.disconnect();
    this.figure.replaceChildren();
  }

  get peers() {
    return [...Plot.all].filter((plot) => plot.group === this.group && !plot.chart.spectral === !this.chart.spectral);
  }

  get view() {
    return this.zoom ?? this.range;
  }

  shown(items) {
    return items.filter((item) => !Plot.hidden.has(item.label));
  }

  // Only when it changes, so that a key keeps the keyboard's focus while data streams in.
  writeCaption() {
    const { title, unit, limits, lines, marks } = this.chart;
    const items = new Map([...lines, ...marks].map((item) => [item.label, item]));
    const text = JSON.stringify([title, unit, limits, [...items.values()].map(({ label, colour }) => [label, colour])]);
    if (text === this.captionText) return;
    this.captionText = text;
    this.caption.replaceChildren();
    this.canvas.ariaLabel = `${title}. Arrow keys move the cursor.`;
    append(this.caption, "b", { textContent: title });
    const limit = limits.length && `limit ${limits.map((each) => short(each)).join(" and ")}`;
    append(this.caption, "span", { textContent: [unit, limit].filter(Boolean).join(" · ") });
    for (const [label, { colour, spans }] of items) {
      const key = append(this.caption, "button", { textContent: label, className: spans ? "key band" : "key" });
      key.style.setProperty("--colour", colour);
      key.ariaPressed = !Plot.hidden.has(label);
      key.onclick = () => {
        Plot.hidden.delete(label) || Plot.hidden.add(label);
        for (const each of document.querySelectorAll("button.key")) each.ariaPressed = !Plot.hidden.has(each.textContent);
        for (const plot of Plot.all) plot.draw();
      };
    }
  }

  listen() {
    const { canvas } = this;
    let dragFrom = null;
    canvas.onpointerdown = canvas.onpointermove = (event) => {
      if (event.type === "pointerdown" && this.zoomable) {
        canvas.setPointerCapture(event.pointerId);
        dragFrom = event.offsetX;
      }
      this.point(this.snapped(this.x.value(event.offsetX)));
      if (dragFrom === null) return;
      Object.assign(this.hairline.style, { left: `${Math.min(dragFrom, event.offsetX)}px`, width: `${Math.abs(event.offsetX - dragFrom)}px` });
    };
    canvas.onpointerup = ({ offsetX }) => {
      if (dragFrom === null || Math.abs(offsetX - dragFrom) <= 5) return;
      const [from, to] = [dragFrom, offsetX].map((pixel) => clamp(this.x.value(pixel), ...this.view));
      this.zoomTo((from + to) / 2, Math.abs(to - from));
    };
    canvas.onlostpointercapture = () => (dragFrom = null);
    canvas.onpointerleave = (event) => event.pointerType === "mouse" && this.point(null);
    canvas.onblur = () => this.point(null);
    canvas.ondblclick = () => this.zoomTo(0, Infinity);
    canvas.onkeydown = (event) => {
      const action = !(event.ctrlKey || event.metaKey || event.altKey) && this.keys(event.shiftKey ? 20 : 1)[event.key];
      if (!action) return;
      event.preventDefault();
      action();
    };
  }

  keys(stride) {
    const [from, to] = this.view;
    const at = this.cursor ?? this.x.value((this.x.pixel(from) + this.x.pixel(to)) / 2);
    const go = (place) => {
      if (this.zoom && (place < from || place > to)) this.zoomTo(place, to - from);
      this.point(place);
    };
    // A step is a pixel or a point, whichever is further.
    const step = (sign) => {
      const [line] = this.shown(this.chart.lines);
      const byPixel = this.snapped(this.x.value(this.x.pixel(at) + sign * stride), this.range);
      const byPoint = line?.x[pointAt(line, at) + sign] ?? at;
      go(clamp(sign * (byPixel - at) > 0 ? byPixel : byPoint, ...this.range));
    };
    const zoomBy = (factor) => this.zoomable && this.zoomTo(at, factor * (to - from));
    return {
      ArrowLeft: () => step(-1),
      ArrowRight: () => step(1),
      Home: () => go(this.range[0]),
      End: () => go(this.range[1]),
      "+": () => zoomBy(0.5),
      "=": () => zoomBy(0.5),
      "-": () => zoomBy(2),
      0: () => zoomBy(Infinity),
    };
  }

  // The nearest point of the first line, unless that is a bin, which has no one time.
  snapped(at, within = this.view) {
    at = clamp(at, ...within);
    const [line] = this.shown(this.chart.lines);
    const index = line ? pointAt(line, at) : -1;
    return index < 0 || isBin(line, index) ? at : line.x[index];
  }

  zoomTo(middle, width) {
    const [first, last] = this.range;
    width = Math.max(width, NARROWEST_ZOOM_S);
    const from = clamp(middle - width / 2, first, last - width);
    for (const plot of this.peers) Object.assign(plot, { zoom: width < last - first ? [from, from + width] : null }).draw();
  }

  // Puts the group's cursor at a time, or takes it away with null. This chart gets the whole read-out.
  point(cursor) {
    for (const plot of this.peers) Object.assign(plot, { cursor, leading: plot === this }).read();
  }

  read() {
    const { cursor, readout, hairline, leading, chart } = this;
    const pixel = cursor === null ? NaN : this.x?.pixel(cursor);
    readout.hidden = hairline.hidden = !(pixel > PAD.left - 1 && pixel < this.canvas.clientWidth);
    if (readout.hidden) return;
    Object.assign(hairline.style, { left: `${pixel}px`, width: 0 });
    readout.classList.toggle("left", pixel > this.canvas.clientWidth / 2);
    readout.role = leading ? "status" : null;
    readout.replaceChildren();
    const row = (label, text, colour) => {
      append(readout, "span", { textContent: leading ? label : "", className: colour ? "key" : "" }).style.setProperty("--colour", colour);
      append(readout, "b", { textContent: text });
    };
    if (leading) row(...(chart.spectral ? ["Frequency", `${short(cursor, 3)} Hz`] : ["Time", `${cursor.toFixed(3)} s`]));
    for (const line of this.shown(chart.lines)) row(line.name || line.label, valueAt(line, cursor), line.colour);
    if (leading) for (const [label, text] of this.describe(cursor)) row(label, text);
  }

  // The first and last points of a line that reach into view.
  visible(line) {
    return [Math.max(lastUpTo(line.x, this.view[0]), 0), Math.min(lastUpTo(line.x, this.view[1]) + 1, line.x.length - 1)];
  }

  heights() {
    const { spectral, limits, lines } = this.chart;
    let [low, high] = [Infinity, -Infinity];
    for (const line of this.shown(lines)) {
      const [first, last] = this.visible(line);
      for (let index = first; index <= last && line.x[index] <= this.view[1]; index++) {
        if (line.x.at(-1) < this.view[0] || (spectral && !(line.y[index] > 0))) continue;
        if ((line.low ?? line.y)[index] < low) low = (line.low ?? line.y)[index];
        if (line.y[index] > high) high = line.y[index];
      }
    }
    if (spectral) return high > 0 ? [Math.max(low, high * 1e-7) / 1.5, high * 1.5] : [0.1, 10];
    if (low > high) [low, high] = [0, 0];
    // Zoomed in, the data fills the chart. Otherwise zero shows, and each limit that would not flatten the data.
    const reach = LIMIT_REACH * Math.max(-low, high, this.leastPeak);
    const near = this.zoom
      ? limits.filter((limit) => Math.max(low - limit, limit - high) <= (high - low) / 4)
      : [0, ...limits.filter((limit) => Math.abs(limit) <= reach)];
    [low, high] = [Math.min(low, ...near), Math.max(high, ...near)];
    const room = Math.max(0.08 * (high - low), 1e-4 * Math.abs(high)) || 1;
    return [low - room, high + room];
  }

  draw() {
    const { canvas, chart } = this;
    const [width, height, scale] = [canvas.clientWidth, canvas.clientHeight, devicePixelRatio];
    const [left, right, top, bottom] = [PAD.left, width - PAD.right, PAD.top, height - PAD.bottom];
    if (right <= left) return;
    const x = (this.x = axis(this.view, [left, right], width / 80, chart.spectral));
    const y = (this.y = axis(this.heights(), [bottom, top], height / 20, chart.spectral));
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
    for (const mark of this.shown(chart.marks)) this.drawMark(pen, mark, width, height);
    for (const line of this.shown(chart.lines).reverse()) this.drawLine(pen, line);
    for (const limit of chart.limits) {
      for (let dash = left; dash < right; dash += 9) fill(INK.limit, dash, Math.round(y.pixel(limit)), 5, 1);
    }
    this.drawMoments(pen, right, bottom);
    this.read();
  }

  // Each column of pixels is shaded by the share of its time that the spans cover, under a tick that says "any".
  drawMark(pen, { colour, spans }, width, height) {
    const covered = new Float32Array(width);
    for (const [start, end, share = 1] of spans) {
      const [from, to] = [Math.max(this.x.pixel(start), 0), Math.min(this.x.pixel(end), width)];
      for (let column = Math.floor(from); column < to; column++) {
        covered[column] += share * (Math.min(to, column + 1) - Math.max(from, column));
      }
    }
    pen.fillStyle = colour;
    covered.forEach((share, column) => {
      if (!share) return;
      Object.assign(pen, { globalAlpha: 0.25 * share }).fillRect(column, PAD.top, 1, height);
      Object.assign(pen, { globalAlpha: 1 }).fillRect(column, PAD.top, 1, 2 + 4 * share);
    });
  }

  drawLine(pen, line) {
    const { x, y } = this;
    const thickness = line === this.chart.lines[0] ? 1.6 : 1.1;
    const [first, last] = this.visible(line);
    Object.assign(pen, { strokeStyle: line.colour, fillStyle: line.colour, lineWidth: thickness }).beginPath();
    let previous = NaN; // the height at which the pen is down
    for (let index = first; index <= last; index++) {
      const [from, top] = [x.pixel(line.x[index]), y.pixel(line.y[index])];
      if (!isBin(line, index)) {
        pen[Number.isFinite(previous) ? "lineTo" : "moveTo"](from, top);
        if (this.chart.dotted) pen.fillRect(from - 1.25, top - 1.25, 2.5, 2.5);
        previous = top;
        continue;
      }
      const [wide, bottom] = [x.pixel(line.x[index + 1] ?? line.x[index]) - from, y.pixel(line.low[index])];
      if (Number.isFinite(previous)) pen.lineTo(from, clamp(previous, top, bottom));
      previous = NaN;
      if (wide < WIDE_BIN_PX) {
        pen.fillRect(from - thickness / 4, top - thickness / 2, wide + thickness / 2, bottom - top + thickness);
      } else {
        Object.assign(pen, { globalAlpha: 0.25 }).fillRect(from, top, wide, bottom - top);
        pen.globalAlpha = 1;
        for (const edge of [top, bottom]) pen.fillRect(from, edge - 0.5, wide, 1);
      }
    }
    pen.stroke();
  }

  // A label takes the lowest free row, and is left out where there is none. Without one, only the line shows.
  drawMoments(pen, right, bottom) {
    const rowEnds = [0, 0, 0];
    pen.textAlign = "left";
    for (const { label, colour, time_s } of this.chart.moments.toSorted((one, other) => one.time_s - other.time_s)) {
      if (time_s < this.view[0] || time_s > this.view[1]) continue;
      const [pixel, text] = [Math.round(this.x.pixel(time_s)), `${label} at ${time_s.toFixed(3)} s`];
      const wide = pen.measureText(text).width;
      const from = Math.max(pixel + 4 + wide > right ? pixel - 4 - wide : pixel + 4, PAD.left);
      pen.fillStyle = colour;
      for (let dash = PAD.top; dash < bottom; dash += 5) pen.fillRect(pixel, dash, 1, 3);
      const row = rowEnds.findIndex((end) => end <= from);
      if (row < 0 || !label) continue;
      rowEnds[row] = from + wide + 8;
      const middle = bottom - 7 - 13 * row;
      Object.assign(pen, { fillStyle: "#ffffffe0" }).fillRect(from - 2, middle - 7, wide + 4, 13);
      Object.assign(pen, { fillStyle: colour }).fillText(text, from, middle);
    }
  }
}

matchMedia("print").onchange = () => Plot.all.forEach((plot) => plot.draw());
