// Units as rows of a list, each with the reason for its state.

import { href, incidentHref, tableHref } from "../address.js";
import { age } from "../clock.js";
import { breakable, h, joined, sentence } from "../dom.js";
import { isOutdated, unitState } from "../health.js";
import { teamNames } from "../teams.js";
import { count, moment } from "../words.js";
import { pill } from "./layout.js";

export const unitHref = (unit) =>
  unit.onlyTable ? tableHref(unit.onlyTable) : href("tables", "", { unit: unit.id });

export const unitLinks = (units) =>
  joined(
    units.map((unit) => h("a", { href: unitHref(unit) }, unit.id)),
    ", ",
  );

/** Why its tables are not known to be well, if they are not. */
export function doubtAbout(unit) {
  if (unitState(unit) === "overdue")
    return `A run was due ${moment(unit.nextRun)}, and none has finished.`;
  if (unit.blockedBy) return `It cannot run: ${unit.blockedBy.summary}`;
  if (isOutdated(unit))
    return `A run was due ${moment(unit.nextRun)}, which this page is too old to show.`;
  return unit.waiting && `It is waiting: ${unit.waiting}`;
}

export function unitRow(unit) {
  const covers = unit.onlyTable?.label ?? count(unit.tables.length, "table");
  const doubt = doubtAbout(unit);
  const schedule = unit.nextRun ? `Next run ${moment(unit.nextRun)}` : "No schedule";
  return h(
    "a.row",
    { href: unit.blockedBy ? incidentHref(unit.blockedBy) : unitHref(unit) },
    pill(unitState(unit)),
    h(
      "span.subject",
      h("b", breakable(unit.name)),
      " ",
      h("span.quiet", `${unit.label} · ${covers}`),
    ),
    h("span.meta", joined([teamNames(unit), ["ran ", age(unit.lastRun), " ago"]], " · ")),
    h("span.why", doubt ? sentence(doubt) : h("span.quiet", schedule)),
  );
}
