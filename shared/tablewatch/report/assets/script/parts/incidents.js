// Incidents as rows of a list.

import { incidentHref } from "../address.js";
import { age } from "../clock.js";
import { breakable, h, joined, sentence } from "../dom.js";
import { holderOf, incidentState, silencesOf } from "../health.js";
import { isInTeam, teamNames } from "../teams.js";
import { count, moment } from "../words.js";
import { list, pill } from "./layout.js";

/** For a check or an incident. A segment goes by a number, since its value is a row's. */
export function checkLabel(kind, { name, segment }) {
  return joined([kind, name, segment && `segment ${segment}`], " · ").join("");
}

const because = (reason) => reason && `: ${reason}`;

export const acknowledgementWords = ({ by, reason }) => [
  h("b", `Acknowledged by ${by}`),
  because(reason),
];

export function silenceWords({ by, ends, reason }) {
  return [h("b", by ? `Silenced by ${by}` : "Silenced"), ` until ${moment(ends)}`, because(reason)];
}

function answers(incident) {
  const holder = holderOf(incident);
  const all = [holder && acknowledgementWords(holder), ...silencesOf(incident).map(silenceWords)];
  return all.filter(Boolean).map((words) => h("span.answer", words));
}

function subject(incident, ...tags) {
  const check = h("span.quiet", checkLabel(incident.check, incident));
  return h("span.subject", joined([h("b", breakable(incident.subject)), check, ...tags], " "));
}

function stopsWords(units) {
  const tables = new Set(units.flatMap((unit) => unit.tables)).size;
  if (units.length > 1) return `stops ${units.length} units`;
  return tables ? `${count(tables, "table")} unchecked` : "cannot run";
}

export function openRow(incident) {
  const isRoot = !incident.root && incident.effects.length > 0;
  const stops = incident.blocks && h("span.tag", stopsWords(incident.units));
  return h(
    "a.row.incident",
    { href: incidentHref(incident) },
    pill(incidentState(incident)),
    subject(incident, isRoot && h("span.tag", "root cause"), stops),
    h("span.meta", joined([teamNames(incident), age(incident.opened)], " · ")),
    h("span.why", sentence(incident.summary), answers(incident)),
  );
}

export const incidentName = (incident) => `${incident.subject} (${incident.check})`;

/** For a list in which it does not stand under its cause. */
export function rowWithCause(incident) {
  const row = openRow(incident);
  if (incident.root)
    row.lastChild.append(h("span.cause", `Likely cause: ${incidentName(incident.root)}`));
  return row;
}

export function pastRow(incident) {
  return h(
    "a.row.incident",
    { href: incidentHref(incident) },
    pill(incident.ending === "recovered" ? "passing" : "skipped", incident.ending),
    subject(incident),
    h("span.meta", joined([teamNames(incident), moment(incident.opened)], " · ")),
    h("span.why", sentence(incident.summary), h("span.quiet", ` · ${incident.outcome}`)),
  );
}

export function groupRows({ roots, effects }) {
  const [{ id }] = roots;
  const all = new Set(roots.flatMap((root) => root.effects.filter((each) => each.root === root)));
  const elsewhere = [...all].filter((effect) => !isInTeam(effect)).length;
  const explains = `Likely explains ${count(all.size, "incident")}`;
  return h(
    "div.group",
    list(`roots of ${id}`, roots, openRow, { first: 3, box: "div" }),
    all.size > 0 &&
      h(
        "div.effects",
        h("p", explains, elsewhere > 0 && `, ${elsewhere} of them in other teams`),
        list(`effects of ${id}`, effects, openRow, { first: 3, box: "div" }),
      ),
  );
}
