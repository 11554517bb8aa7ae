// The state of a unit, a check or a table. Only what is known to be well counts as passing.

import { now } from "./clock.js";
import { report } from "./data.js";

/** The worst first. */
export const STATES = [
  "critical",
  "error",
  "warning",
  "lingering",
  "overdue",
  "unknown",
  "waiting",
  "passing",
  "ok",
  "learning",
  "skipped",
  "unchecked",
];
export const FAILING = ["critical", "error", "warning", "lingering"];
export const IN_DOUBT = ["overdue", "unknown", "waiting"];

// A check can fail with no incident while it waits out its `for`.
const BY_LETTER = {
  P: "passing",
  F: "warning",
  E: "error",
  S: "skipped",
  W: "waiting",
  L: "learning",
};

export const rank = (state) => STATES.indexOf(state);
export const worst = (states) => STATES.find((state) => states.includes(state)) ?? "unchecked";

/** A run that fell due after the build may have taken place, and this page cannot know. */
function lateness(nextRun) {
  if (!nextRun || now() <= nextRun + report.grace) return null;
  return report.built > nextRun + report.grace ? "overdue" : "unknown";
}

/** Whether it is unknown only because the page is old. */
export const isOutdated = (unit) => lateness(unit.nextRun) === "unknown";

export function unitState(unit) {
  return lateness(unit.nextRun) ?? (unit.blockedBy ? "unknown" : unit.waiting ? "waiting" : "ok");
}

export const incidentState = (incident) =>
  incident.lingeringSince && incident.tone !== "error" ? "lingering" : incident.tone;

export function checkState(check) {
  if (check.incident) return incidentState(check.incident);
  if (!check.status) return "unchecked";
  if (check.unit.blockedBy) return unitState(check.unit);
  return lateness(check.nextRun) ?? BY_LETTER[check.status];
}

export function tableState(table) {
  const watches = table.units.filter((unit) => unit.onlyTable);
  return worst([
    ...table.open.map(incidentState),
    ...table.checks.map(checkState),
    ...watches.map(unitState),
  ]);
}

export const isInForce = (silence) => silence.starts <= now() && now() < silence.ends;
export const silencesOf = (incident) => incident.silences.filter(isInForce);
export const holderOf = (incident) => incident.acknowledgements.find(({ holds }) => holds);

export function isUnanswered(incident) {
  return !(holderOf(incident) || silencesOf(incident).length || incident.lingeringSince);
}

export function countStates(items, stateOf) {
  const counts = new Map(STATES.map((state) => [state, 0]));
  for (const state of items.map(stateOf)) counts.set(state, counts.get(state) + 1);
  return counts;
}

/** Changes whenever time alone has changed a state. */
export function clockDependentStates(checks) {
  const late = checks.filter(({ nextRun }) => lateness(nextRun)).length;
  return [late, report.units.map(unitState), report.silences.map(isInForce)].join();
}
