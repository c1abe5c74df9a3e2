// Draws each element that has data-chart, as SVG. Lines differ in dash and marker as well as in
// colour. Names reach the page only as text nodes.
"use strict";

const COLOURS = ["var(--accent)", ...[1, 2, 3, 4, 5, 6, 7].map((n) => `var(--series-${n})`)];
const DASHES = ["", "7 4", "2 3", "7 3 2 3", "13 4"];
// Each spans -1 to 1.
const MARKERS = {
  circle: "M-1 0A1 1 0 1 0 1 0A1 1 0 1 0-1 0",
  square: "M-.9-.9H.9V.9H-.9Z",
  diamond: "M0-1.2 1.2 0 0 1.2-1.2 0Z",
  triangle: "M0-1.2 1.1.9H-1.1Z",
  wedge: "M0 1.2 1.1-.9H-1.1Z",
};
// With more points than this, their markers would hide the line.
const CROWDED = 100;
const DAY = 86_400_000;
const REACH = 30;

const time = (point) => Date.parse(`${point.at.slice(0, 19)}Z`);
const date = (ms, parts) => new Date(ms).toLocaleString("en-GB", { timeZone: "UTC", ...parts });
const [DAYS, MINUTES] = [{ day: "numeric", month: "short" }, { hour: "2-digit", minute: "2-digit" }];
const figure = (value) => value.toLocaleString("en-US", { maximumSignificantDigits: 8 });

// A series has a name, a colour and points. It may have a line, a marker, and a fill down to each
// point's `floor`. A point that is `apart` lacks data, so it has an open marker and is off the line.
const CHARTS = {
  parity: (lines) => ({
    suffix: "%",
    series: lines.map(({ name, points }, index) => ({
      name, points, colour: COLOURS[index % COLOURS.length], line: true, steps: true,
      dash: DASHES[index % DASHES.length], marker: Object.keys(MARKERS)[index % DASHES.length],
    })),
  }),

  burnDown(lines) {
    const heights = new Map();
    const stacked = (name) => (p) => {
      const floor = heights.get(p.at) ?? 0;
      heights.set(p.at, floor + p.value);
      return { ...p, floor, value: floor + p.value, text: `${figure(p.value)} · ${name}\n${p.text}` };
    };
    const series = lines.map(({ name, points }, index) => ({
      name, colour: COLOURS[index % COLOURS.length], line: true, steps: true, fill: 0.45,
      marker: points.length > 1 ? null : "circle", points: points.map(stacked(name)),
    }));
    return { series, whole: true };
  },

  benchmark({ unit, branch, points, proposed }) {
    const band = points.filter((p) => p.low !== null).map((p) => ({ at: p.at, value: p.high, floor: p.low }));
    const others = [...new Set(points.map((p) => p.elsewhere).filter(Boolean))].map((hardware) => ({
      name: `other hardware: ${hardware}`, colour: "var(--muted)", marker: "circle", open: true, line: true, dash: DASHES[2],
      points: points.filter((p) => p.elsewhere === hardware),
    }));
    const series = [
      { name: "noise band", colour: COLOURS[0], fill: 0.18, points: band, follows: true },
      { name: branch, colour: COLOURS[0], line: true, marker: "circle", points: points.filter((p) => !p.elsewhere) },
      { name: "packages changed", colour: "var(--text)", marker: "square", open: true, size: 7, follows: true, points: points.filter((p) => p.packages) },
      ...others,
      { name: proposed?.name, colour: COLOURS[1], marker: "diamond", size: 6, points: proposed ? [proposed] : [] },
    ];
    return { series, unit };
  },
};

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.textContent = text;
  return parent.appendChild(node);
}

function addBox(parent, className, text = "") {
  return parent.appendChild(Object.assign(document.createElement("div"), { className, textContent: text }));
}

const extent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);

// Gives the values that the axis spans. A lone spike far outside the lines is left to its edge.
function valuesToShow(series) {
  const usual = series.filter((each) => !each.follows).flatMap(({ points }) => {
    const values = points.filter((p) => !p.apart).map((p) => p.value);
    const around = (n) => values.slice(Math.max(n - 1, 0)).slice(0, 3).sort((a, b) => a - b)[1];
    return values.map((value, n) => (n === values.length - 1 || values.length < 5 ? value : around(n)));
  });
  const all = series.flatMap((each) => each.points).flatMap((p) => [p.value, p.floor ?? p.value]);
  if (!usual.length) return all;
  const [low, high] = extent(usual);
  const margin = Math.max(high - low, Math.abs(high) / 20);
  return all.filter((value) => value >= low - margin && value <= high + margin);
}

function valueTicks(values, whole) {
  let [low, high] = extent(values);
  if (high - low <= Math.abs(high) * 1e-9) {
    const margin = Math.abs(high) / 100 || 1;
    [low, high] = [low && low - margin, high + margin];
  }
  const rough = Math.max((high - low) / 5, whole ? 1 : 0);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => (first + n) * step);
}

function timeTicks(start, end, most) {
  const rough = (end - start) / most;
  const step = [1, 5, 15, 60, 180, 360, 720].map((n) => n * 60_000).find((n) => n >= rough) ?? Math.ceil(rough / DAY) * DAY;
  const ticks = [];
  for (let at = Math.ceil(start / step) * step; at <= end; at += step) {
    ticks.push([at, date(at, step < DAY ? { ...DAYS, ...MINUTES } : DAYS)]);
  }
  return ticks;
}

function addMarker(svg, series, x, y, size, open) {
  return add(svg, "path", {
    d: MARKERS[series.marker], transform: `translate(${x} ${y}) scale(${size})`, "stroke-width": 1.3 / size,
    stroke: series.colour, fill: open ? "none" : series.colour,
  });
}

function addLegend(element, { series, unit }) {
  const legend = addBox(element, "legend");
  if (unit) addBox(legend, "unit", unit);
  for (const each of series) {
    const entry = addBox(legend, "entry");
    const sample = add(entry, "svg", { width: 28, height: 14 });
    if (each.fill) add(sample, "rect", { width: 28, height: 14, fill: each.colour, opacity: each.fill });
    else if (each.line) add(sample, "path", { d: "M0 7H28", stroke: each.colour, "stroke-width": 2, "stroke-dasharray": each.dash ?? "" });
    if (each.marker) addMarker(sample, each, 14, 7, each.size ? 5 : 3, each.open);
    addBox(entry, "legendtext", each.name);
  }
}

// Returns where each point that has something to say was drawn.
function plot(svg, { series, suffix = "", whole }) {
  svg.replaceChildren();
  const { width, height } = svg.getBoundingClientRect();
  const all = series.flatMap((each) => each.points);
  const ticks = valueTicks(whole ? [0, ...all.map((p) => p.value)] : valuesToShow(series), whole);
  const labels = ticks.map((tick) => figure(tick) + suffix);
  const left = 14 + 7 * Math.max(...labels.map((label) => label.length));
  const [first, last] = extent(all.map(time));
  const pad = (last - first) / 50 || 60_000;
  const x = (at) => left + ((at - first + pad) / (last - first + 2 * pad)) * (width - left - 8);
  const within = (value) => Math.min(Math.max(value, ticks[0]), ticks.at(-1));
  const y = (value) => 10 + ((ticks.at(-1) - within(value)) / (ticks.at(-1) - ticks[0])) * (height - 36);

  ticks.forEach((tick, index) => {
    add(svg, "path", { d: `M${left} ${y(tick)}H${width - 8}`, stroke: "var(--line)" });
    add(svg, "text", { x: left - 6, y: y(tick) + 4, "text-anchor": "end" }, labels[index]);
  });
  for (const [at, label] of timeTicks(first - pad, last + pad, Math.max(width / 120, 2))) {
    add(svg, "text", { x: Math.min(x(at), width - 3.5 * label.length), y: height - 6, "text-anchor": "middle" }, label);
  }
  for (const each of series) {
    const joined = each.points.filter((p) => !p.apart);
    const edge = (key) => joined.flatMap((p, index) => [
      ...(each.steps && index ? [`${x(time(p))},${y(joined[index - 1][key])}`] : []),
      `${x(time(p))},${y(p[key])}`,
    ]);
    if (each.fill) {
      const outline = [...edge("value"), ...edge("floor").reverse()].join(" ");
      add(svg, "polygon", { class: "area", points: outline, fill: each.colour, opacity: each.fill });
    }
    if (each.line) {
      add(svg, "polyline", { points: edge("value").join(" "), fill: "none", stroke: each.colour, "stroke-width": 1.75, "stroke-dasharray": each.dash ?? "" });
    }
    for (const p of each.marker ? each.points : []) {
      const [open, beyond] = [each.open || p.apart, Math.sign(p.value - within(p.value))];
      const size = each.size ?? (beyond ? 5 : open || each.points.length <= CROWDED ? 2.6 : 0.8);
      const marker = beyond ? (beyond > 0 ? "triangle" : "wedge") : each.marker;
      addMarker(svg, { ...each, marker }, x(time(p)), y(p.value), size, open).classList.add("point");
    }
  }
  return all.filter((p) => p.text).map((p) => ({ ...p, x: x(time(p)), y: y(p.value) }));
}

function draw(element) {
  const chart = CHARTS[element.dataset.chart](JSON.parse(element.dataset.points));
  for (const each of chart.series) each.points = each.points.filter((p) => Number.isFinite(p.value));
  chart.series = chart.series.filter((each) => each.points.length);
  if (!chart.series.length) return;
  addLegend(element, chart);
  const frame = addBox(element, "plot");
  const [svg, tip] = [add(frame, "svg"), Object.assign(addBox(frame, "tip"), { hidden: true })];
  let placed = [];
  new ResizeObserver(() => { placed = plot(svg, chart); }).observe(frame);

  function nearest(event) {
    const box = svg.getBoundingClientRect();
    const distance = (p) => Math.hypot(box.x + p.x - event.clientX, box.y + p.y - event.clientY);
    return placed.filter((p) => distance(p) < REACH).sort((a, b) => distance(a) - distance(b))[0];
  }
  let [shown, wasShown] = [];
  function show(point) {
    shown = point;
    tip.hidden = !point;
    svg.style.cursor = point?.url ? "pointer" : "";
    if (!point) return;
    tip.textContent = `${point.text}\n${date(time(point), { ...DAYS, ...MINUTES })}`;
    tip.style.left = `${Math.max(Math.min(point.x + 10, frame.clientWidth - tip.offsetWidth), 0)}px`;
    tip.style.top = `${point.y > tip.offsetHeight + 10 ? point.y - tip.offsetHeight - 10 : point.y + 10}px`;
  }
  // A finger cannot hover, so its first tap shows the tip, and a second follows the point.
  const isMouse = (event) => event.pointerType === "mouse";
  svg.addEventListener("pointermove", (event) => isMouse(event) && show(nearest(event)));
  svg.addEventListener("pointerleave", (event) => isMouse(event) && show());
  svg.addEventListener("pointerdown", (event) => {
    wasShown = isMouse(event) || nearest(event) === shown;
    show(nearest(event));
  });
  svg.addEventListener("click", () => wasShown && shown?.url && location.assign(shown.url));
}

document.querySelectorAll("[data-chart]").forEach(draw);
