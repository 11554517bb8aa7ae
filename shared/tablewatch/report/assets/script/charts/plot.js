// Draws points over time with uPlot, in the page's theme. One point at a time is read out beneath,
// chosen by the pointer or the arrow keys.

import { h } from "../dom.js";
import { DAY, day, timeOfDay } from "../words.js";

const MARKED = { F: "critical", E: "error", W: "unknown" };
const FEW_POINTS = 45;

const drawn = new Map();

const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const chart of drawn.values()) chart.redraw(true, true);
});

const resizes = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    const chart = drawn.get(target);
    if (target.clientWidth && chart.width !== target.clientWidth) {
      chart.setSize({ width: target.clientWidth, height: chart.height });
    }
  }
});

export function discardCharts() {
  resizes.disconnect();
  for (const chart of drawn.values()) chart.destroy();
  drawn.clear();
}

/**
 * `spec` has `points`, each with a `time`, `status`, `value`, `limit`, `low` and `high`; the `range`
 * of time; `shaded` stretches; the index to `select`; `describe(point)`; and `format(value)`. It may
 * have `isScatter`, and `steps` for the value axis.
 */
export function plot(box, spec) {
  const { points } = spec;
  const column = (name) => points.map((point) => point[name]);
  const [canvas, readout] = [h("div"), h("p.readout")];
  box.replaceChildren(canvas, readout);
  let selected = spec.select;
  const select = (index) => {
    selected = index;
    readout.textContent = spec.describe(points[index]);
  };
  const options = {
    width: box.clientWidth,
    height: box.clientHeight - readout.offsetHeight,
    padding: [10, 18, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { show: false } },
    tzDate: (seconds) => uPlot.tzDate(new Date(seconds * 1000), "Etc/UTC"),
    scales: { x: { range: spec.range }, y: { range: valueRange } },
    axes: axes(spec),
    series: series(spec),
    bands: [{ series: [4, 3], fill: () => `${colour("accent")}1f` }],
    hooks: {
      drawClear: [(chart) => shade(chart, spec.shaded)],
      draw: [(chart) => mark(chart, points)],
      setCursor: [({ cursor }) => select(cursor.idx ?? spec.select)],
    },
  };
  const chart = new uPlot(options, ["time", "value", "limit", "low", "high"].map(column), canvas);
  drawn.set(box, chart);
  resizes.observe(box);
  select(selected);

  box.addEventListener("focus", () => readout.setAttribute("aria-live", "polite"));
  box.addEventListener("keydown", (event) => {
    const moves = {
      ArrowLeft: selected - 1,
      ArrowRight: selected + 1,
      Home: 0,
      End: points.length - 1,
    };
    const point = points[moves[event.key]];
    if (!point || event.altKey || event.metaKey) return;
    event.preventDefault();
    chart.setCursor({ left: chart.valToPos(point.time, "x"), top: 0 });
    select(moves[event.key]);
  });
}

/** With a margin, which does not make a count look as if it could be negative. */
function valueRange(_, least, most) {
  if (least == null) return [0, 1];
  const margin = (most - least || Math.abs(most) || 10) / 10;
  return [least >= 0 ? Math.max(least - margin, 0) : least - margin, most + margin];
}

function series({ points, isScatter }) {
  const guide = (name, dash) => ({
    stroke: () => colour(name),
    width: 1,
    dash,
    points: { show: points.length === 1, size: 4 },
  });
  // A line cannot show a value between two gaps, such as a nightly table's between empty windows.
  const hasValue = (index) => points[index]?.value != null;
  const all = [...points.keys()].filter(hasValue);
  const alone = all.filter((index) => !hasValue(index - 1) && !hasValue(index + 1));
  const dotted = isScatter || all.length < FEW_POINTS ? all : alone;
  const value = {
    stroke: () => colour("accent"),
    width: isScatter ? 0 : 1.5,
    points: {
      show: true,
      filter: () => dotted,
      size: isScatter ? 7 : 5,
      fill: () => colour("accent"),
    },
  };
  const limit = { ...guide("warning", [6, 4]), spanGaps: true };
  return [{}, value, limit, guide("quiet", [2, 3]), guide("quiet", [2, 3])];
}

function axes({ points, format, steps }) {
  const common = {
    font: `11px ${getComputedStyle(document.body).fontFamily}`,
    stroke: () => colour("quiet"),
    grid: { stroke: () => colour("line"), width: 1 },
    ticks: { show: false },
  };
  const values = {
    ...common,
    show: points.some((point) => point.value !== null),
    size: 52,
    space: 28,
    values: (_, ticks) => ticks.map(format),
    ...(steps && { incrs: steps }),
  };
  return [{ ...common, size: 36, space: 60, values: timeLabels }, values];
}

/** Times of day also give their date, at the first and whenever it changes. */
function timeLabels(_, ticks, axis, space, step) {
  if (step >= DAY) return ticks.map(day);
  return ticks.map((time, index) => {
    const isNewDay = !index || day(time) !== day(ticks[index - 1]);
    return isNewDay ? `${timeOfDay(time)}\n${day(time)}` : timeOfDay(time);
  });
}

function shade(chart, stretches) {
  const { left, top, width, height } = chart.bbox;
  const x = (time) => Math.min(Math.max(chart.valToPos(time, "x", true), left), left + width);
  chart.ctx.save();
  for (const { from, to, tone } of stretches) {
    chart.ctx.fillStyle = `${colour(tone)}22`;
    chart.ctx.fillRect(x(from), top, x(to) - x(from), height);
  }
  chart.ctx.restore();
}

/** A dot for each point that is not well. One with no value is a ring, on its limit if any. */
function mark(chart, points) {
  const { ctx, bbox } = chart;
  const hasValues = points.some((point) => point.value !== null);
  const radius = (points.length < 4 * FEW_POINTS ? 3.5 : 2.5) * devicePixelRatio;
  const tones = { ...MARKED, ...(!hasValues && { P: "good", S: "quiet", L: "quiet" }) };
  const fills = Object.fromEntries(Object.entries(tones).map(([key, tone]) => [key, colour(tone)]));
  const floor = bbox.top + bbox.height / (hasValues ? 1 : 2);
  ctx.save();
  ctx.setLineDash([]);
  ctx.lineWidth = 1.5 * devicePixelRatio;
  for (const { time, value, limit, status } of points.filter((point) => fills[point.status])) {
    const y = (value ?? limit) === null ? floor : chart.valToPos(value ?? limit, "y", true);
    ctx.fillStyle = ctx.strokeStyle = fills[status];
    ctx.beginPath();
    ctx.arc(chart.valToPos(time, "x", true), y, radius, 0, 2 * Math.PI);
    if (value === null && hasValues) ctx.stroke();
    else ctx.fill();
  }
  ctx.restore();
}
