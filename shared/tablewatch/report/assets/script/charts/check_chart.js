// Decides what a check's chart shows: which stretch of time, which points, and in what words.

import { report } from "../data.js";
import { h } from "../dom.js";
import { DAY, HOUR, duration, figure, moment, plain, shortFigure, timeOfDay } from "../words.js";
import { pointsOf } from "./frames.js";
import { arrivals, onePointPerLoad } from "./loads.js";
import { plot } from "./plot.js";

const VERDICTS = {
  P: "passed",
  F: "failed",
  E: "error",
  S: "skipped",
  W: "waiting",
  L: "learning",
};
const MINUTE_STEPS = [
  1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440, 2880, 10080, 43200, 525600,
];
const WHOLE_STEPS = Array.from(
  { length: 51 },
  (_, n) => [1, 2, 5][n % 3] * 10 ** Math.floor(n / 3),
);
const RUNS_AROUND_INCIDENT = 12;

export const isAboutLoads = (check) => check.kind === "cadence" || check.kind === "volume";

/** The last so many days. */
export function recentChart(check, days) {
  return chart(check, report.built - days * DAY, report.built);
}

/** The incident with enough before and after it to compare with, and its own value read out. */
export function incidentChart(incident) {
  const { source: check, opened } = incident;
  if (isAboutLoads(check)) return chart(check, report.built - 30 * DAY, report.built, incident);
  const ended = incident.ended ?? report.built;
  const times = check.unit.frames.map(([time]) => time);
  const before = times.filter((time) => time < opened).slice(-RUNS_AROUND_INCIDENT)[0] ?? opened;
  const after =
    times
      .filter((time) => time > ended)
      .slice(0, RUNS_AROUND_INCIDENT / 3)
      .at(-1) ?? ended;
  return chart(check, Math.min(before, opened - (ended - opened)), after, incident);
}

function chart(check, from, to, incident) {
  const label = `Chart of ${check.kind} on ${check.table.label}. The arrow keys read its points.`;
  const box = h(check.metric ? "div.chart" : "div.chart.low", {
    tabindex: 0,
    role: "group",
    "aria-label": label,
  });
  pointsOf(check, from, to).then((points) => {
    if (!box.isConnected) return;
    const spec = ofLoads(check, points) ?? ofRuns(check, points);
    if (!spec.points.length) return box.replaceChildren(h("p.empty", "No results in this period."));
    const end = Math.max(to, spec.points.at(-1).time);
    const margin = (end - spec.points[0].time) / 100 || HOUR / 2;
    plot(box, {
      ...spec,
      range: [spec.points[0].time - margin, end + margin],
      shaded: stretches(check, incident),
      select: pointToRead(spec.points, incident),
    });
  });
  return box;
}

function stretches(check, incident) {
  const own = [...check.table.open, ...check.table.past].filter(({ source }) => source === check);
  return [...(incident ? [incident] : own), ...check.unit.outages].map((each) => ({
    from: each.opened,
    to: each.ended ?? report.built,
    tone: each.tone === "error" ? "error" : "critical",
  }));
}

function pointToRead(points, incident) {
  const ended = incident?.ended;
  if (!ended) return points.length - 1;
  const failed = points.findLastIndex(({ time, status }) => time <= ended && "FE".includes(status));
  return failed >= 0
    ? failed
    : Math.max(
        points.findLastIndex(({ time }) => time < ended),
        0,
      );
}

function ofRuns(check, points, when = moment) {
  const inMinutes = check.metric?.endsWith("_minutes");
  const asDuration = (minutes) => `${minutes < 0 ? "-" : ""}${duration(Math.abs(minutes) * 60)}`;
  const sign = check.metric?.endsWith("_pct") ? "%" : "";
  const amount = inMinutes ? asDuration : (number) => figure(number) + sign;
  const metric = plain((check.metric ?? "value").replace(/_(minutes|pct)$/, ""));
  const describe = ({ time, status, value, limit, low, high }) =>
    [
      when(time),
      value !== null && `${metric} ${amount(value)}`,
      low !== null && high !== null && `expected ${amount(low)} to ${amount(high)}`,
      low !== null && high === null && `expected at least ${amount(low)}`,
      limit !== null && `limit ${amount(limit)}`,
      VERDICTS[status],
    ]
      .filter(Boolean)
      .join(" · ");
  // Where there is a range, the limit is merely its nearer end.
  const withoutLimit = (point) =>
    (point.low ?? point.high) === null ? point : { ...point, limit: null };
  const isCount = points.every(({ value }) => Number.isSafeInteger(value ?? 0));
  const axis = inMinutes
    ? { format: asDuration, steps: MINUTE_STEPS }
    : { format: (number) => shortFigure(number) + sign, steps: isCount && WHOLE_STEPS };
  return { points: points.map(withoutLimit), describe, ...axis };
}

function ofLoads(check, points) {
  if (check.kind === "volume") {
    const loads = onePointPerLoad(points);
    return loads.length ? ofRuns(check, loads, (time) => `load of ${moment(time)}`) : null;
  }
  const found = check.kind === "cadence" && arrivals(points);
  if (!found) return null;
  const describe = ({ time, due, value, status }) =>
    [
      value === null ? "no load has come" : `load of ${moment(time)}`,
      due && `due ${moment(due)}`,
      status === "F" ? "late" : "on time",
    ]
      .filter(Boolean)
      .join(" · ");
  const steps = MINUTE_STEPS.map((minutes) => 60 * minutes);
  return { points: found, describe, format: timeOfDay, steps, isScatter: true };
}
