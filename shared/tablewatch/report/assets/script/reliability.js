// Adds up the weeks that report/weeks.py counts for each unit and team.

import { report } from "./data.js";
import { isInTeam } from "./teams.js";

const SUMS = ["opened", "critical", "covered", "failing", "unknown"];

/** For the chosen team, oldest first. */
export function weeks() {
  const totals = new Map();
  for (const [monday, team, week] of report.units.flatMap((unit) => unit.weeks)) {
    if (!isInTeam({ teams: [team] })) continue;
    if (!totals.has(monday))
      totals.set(monday, { start: Date.parse(monday) / 1000, recoveries: [] });
    const total = totals.get(monday);
    for (const name of SUMS) total[name] = (total[name] ?? 0) + (week[name] ?? 0);
    total.recoveries.push(...Object.entries(week.recoveries ?? {}));
  }
  return [...totals.values()].sort((a, b) => a.start - b.start).map(withShares);
}

function withShares(week) {
  const known = week.covered - week.unknown;
  return {
    ...week,
    healthy: known > 0 ? 1 - week.failing / known : null,
    unchecked: week.covered ? week.unknown / week.covered : null,
    recovery: medianSeconds(week.recoveries),
  };
}

/** From pairs of a number of minutes and how often it occurred. */
function medianSeconds(pairs) {
  const all = pairs.flatMap(([minutes, times]) => Array(times).fill(60 * minutes));
  all.sort((a, b) => a - b);
  return all.length ? (all[(all.length - 1) >> 1] + all[all.length >> 1]) / 2 : null;
}
