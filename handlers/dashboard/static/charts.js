// Draws each element that has data-chart. Lines differ in dash and marker as well as in colour.
"use strict";

const DASHES = ["solid", "dash", "dot", "dashdot", "longdash"];
const MARKERS = ["circle", "square", "diamond", "triangle-up", "cross"];
// With more points than this, their markers would hide the line.
const CROWDED = 100;
// By the time between two ticks, in milliseconds.
const DATE_FORMATS = [
  { dtickrange: [null, 59_999], value: "%H:%M:%S" },
  { dtickrange: [60_000, 86_399_999], value: "%-d %b, %H:%M" },
  { dtickrange: [86_400_000, null], value: "%-d %b" },
];
const dark = matchMedia("(prefers-color-scheme: dark)");

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const palette = () => [colour("accent"), ...(dark.matches
  ? ["#f5a25d", "#4fd1c5", "#d6a4f5", "#c0c8d4", "#f58fb4", "#a6d96a", "#e9d149"]
  : ["#c75b00", "#00807a", "#8c3fc2", "#4a5568", "#c2266d", "#4f7d14", "#9a7b00"])];
// plotly reads a few HTML tags in any text, links among them.
const literal = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function trace(name, points, style) {
  return {
    name: literal(name),
    x: points.map((point) => point.at.slice(0, 19)),
    y: points.map((point) => point.value),
    text: points.map((point) => literal(point.text)),
    customdata: points.map((point) => point.url),
    hovertemplate: "%{text}<br>%{x|%-d %b, %H:%M}<extra></extra>",
    mode: "lines+markers",
    ...style,
  };
}

function parity(lines) {
  const colours = palette();
  const traces = lines.map(({ name, points }, index) => {
    const marker = MARKERS[index % MARKERS.length];
    return trace(name, points, {
      hovertemplate: "%{y:.2f}% · %{text}<br>%{x|%-d %b, %H:%M}<extra></extra>",
      line: { color: colours[index % colours.length], dash: DASHES[index % DASHES.length], width: 2, shape: "hv" },
      // An open marker is a figure that missing data may have flattered.
      marker: {
        symbol: points.map((point) => (point.partial ? `${marker}-open` : marker)),
        size: points.map((point) => (point.partial || points.length <= CROWDED ? 6 : 2)),
        line: { width: points.map((point) => (point.partial ? 1 : 0)) },
        opacity: 1,
      },
    });
  });
  return [traces, { ticksuffix: "%" }];
}

function burnDown(lines) {
  const colours = palette();
  const traces = lines.map(({ name, points }, index) => trace(name, points, {
    hovertemplate: "%{y:,} · %{fullData.name}<br>%{text}<br>%{x|%-d %b, %H:%M}<extra></extra>",
    mode: points.length > 1 ? "lines" : "markers",
    stackgroup: "reasons",
    line: { color: colours[index % colours.length], width: 1.5, shape: "hv" },
  }));
  return [traces, { rangemode: "tozero" }];
}

function benchmark({ unit, branch, points, proposed }) {
  const banded = points.filter((point) => point.low !== null);
  const edge = (side) => trace("noise band", banded.map((point) => ({ ...point, value: point[side] })), {
    mode: "lines", line: { width: 0 }, hoverinfo: "skip", hovertemplate: null,
  });
  const traces = [
    { ...edge("low"), showlegend: false },
    { ...edge("high"), fill: "tonexty", fillcolor: `${colour("accent")}2e` },
    trace(branch, points.filter((point) => !point.elsewhere), { line: { color: colour("accent"), width: 1.5 }, marker: { size: 5 } }),
    trace("packages changed", points.filter((point) => point.packages), {
      mode: "markers", marker: { symbol: "square-open", size: 13, color: colour("text"), line: { width: 1.5 } },
    }),
  ];
  for (const hardware of new Set(points.map((point) => point.elsewhere).filter(Boolean))) {
    traces.push(trace(`other hardware: ${hardware}`, points.filter((point) => point.elsewhere === hardware), {
      mode: "markers", marker: { symbol: "circle-open", size: 6, color: colour("muted") },
    }));
  }
  if (proposed) {
    traces.push(trace(proposed.name, [proposed], {
      mode: "markers", marker: { symbol: "diamond", size: 13, color: palette()[1] },
    }));
  }
  return [traces, { title: { text: literal(unit), standoff: 8 } }];
}

function draw(element) {
  const [traces, yaxis] = { parity, burnDown, benchmark }[element.dataset.chart](JSON.parse(element.dataset.points));
  const axis = { gridcolor: colour("line"), zeroline: false, fixedrange: true, automargin: true };
  const layout = {
    margin: { l: 8, r: 8, t: 28, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colour("muted") },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom", traceorder: "normal" },
    xaxis: { ...axis, type: "date", showgrid: false, tickformatstops: DATE_FORMATS, nticks: 8 },
    yaxis: { ...axis, ...yaxis },
  };
  return Plotly.react(element, traces, layout, { displayModeBar: false, responsive: true });
}

for (const element of document.querySelectorAll("[data-chart]")) {
  draw(element).then(() => element.on("plotly_click", ({ points }) => {
    if (points[0].customdata) location.assign(points[0].customdata);
  }));
  dark.addEventListener("change", () => draw(element));
}
