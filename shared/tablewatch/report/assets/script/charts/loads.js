// Turns the points of runs into points of loads, for the checks that think in loads.

import { DAY, HOUR } from "../words.js";

/** Runs between loads repeat their result, so only the last word on each load counts. */
export function onePointPerLoad(points) {
  const byLoad = new Map();
  for (const point of points.filter(({ load }) => load !== null)) {
    const hasFailed = byLoad.get(point.load)?.status === "F";
    if (!hasFailed) byLoad.set(point.load, { ...point, time: point.load });
  }
  return [...byLoad.values()].sort((a, b) => a.time - b.time);
}

/**
 * When each load came, and when it was due, as seconds of the day. One that has not come by then has
 * no value. Null unless loads are about daily or rarer, since old runs are thinned and others would
 * show gaps that never were.
 */
export function arrivals(points) {
  const loads = onePointPerLoad(points);
  const gaps = loads.slice(1).map((load, index) => load.time - loads[index].time);
  if (!gaps.length || gaps.sort((a, b) => a - b)[gaps.length >> 1] < 16 * HOUR) return null;
  const ofDay = secondsOfDay(loads.map(({ time }) => time));
  const dueAfter = (load) => (load?.limit == null ? null : load.time + 60 * load.limit);
  const arrival = (time, previous, hasCome) => {
    const due = dueAfter(previous);
    const isLate = previous?.status === "F" || (due !== null && time > due);
    const [value, limit] = [hasCome ? ofDay(time) : null, due && ofDay(due)];
    return { time, due, value, limit, low: null, high: null, status: isLate ? "F" : "P" };
  };
  const found = loads.map((load, index) => arrival(load.time, loads[index - 1], true));
  const last = loads.at(-1);
  if (last.status === "F") found.push(arrival(dueAfter(last) ?? points.at(-1).time, last, false));
  return found;
}

/** The day is cut opposite the usual time, so that loads around midnight stay together. */
function secondsOfDay(times) {
  const sum = (part) => times.reduce((total, time) => total + part((2 * Math.PI * time) / DAY), 0);
  const usual = (Math.atan2(sum(Math.sin), sum(Math.cos)) / (2 * Math.PI)) * DAY;
  const start = usual + DAY - 6 * HOUR; // loads come late far more often than early
  return (time) => start + ((time - start) % DAY);
}
