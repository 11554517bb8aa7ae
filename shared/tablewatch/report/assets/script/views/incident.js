// One incident, open or past: where an alert's link leads.

import { href, incidentHref, tableHref } from "../address.js";
import { incidentChart } from "../charts/check_chart.js";
import { age } from "../clock.js";
import { incidentsById, report } from "../data.js";
import { breakable, h, joined, outsideLink, sentence } from "../dom.js";
import { byUrgency } from "../groups.js";
import { holderOf, incidentState, silencesOf } from "../health.js";
import { exposuresAffectedBy } from "../lineage.js";
import { lineageSection } from "../parts/graph.js";
import {
  acknowledgementWords,
  checkLabel,
  incidentName,
  openRow,
  pastRow,
  silenceWords,
} from "../parts/incidents.js";
import { facts, heading, list, notice, pill, section } from "../parts/layout.js";
import { runRow } from "../parts/runs.js";
import { doubtAbout, unitLinks, unitRow } from "../parts/units.js";
import { teamNames } from "../teams.js";
import { moment } from "../words.js";

const STORE = report.stack ? `--stack ${report.stack}` : `--env ${report.environment}`;

export function incidentView(id) {
  const incident = incidentsById.get(id);
  if (!incident) return notFound();
  const { table, source, ended } = incident;
  const label = checkLabel(incident.check, incident);
  const causes = [...new Set([incident.root, ...incident.causes])].filter(Boolean);
  const runs = report.runs.filter((run) => run.reasons.some((each) => each.incident === incident));
  const others = source
    ? source.table.past.filter((each) => each.source === source && each !== incident)
    : [];
  const rows = (title, items, rowOf) =>
    items.length > 0 && section(title, list(title, items, rowOf, { first: 5 }));
  return {
    title: `${incident.subject} ${label}`,
    content: [
      heading([breakable(incident.subject), " ", h("span.quiet", label)], statePill(incident)),
      staleness(incident),
      h(
        "div.card.padded",
        h("p.lead", sentence(incident.summary)),
        incident.notes.map((note) => h("pre", note)),
        details(incident),
        source && incidentChart(incident),
      ),
      rows("Likely cause", causes, openRow),
      rows("Likely explains", [...incident.effects].sort(byUrgency), openRow),
      incident.blocks && !ended && rows("Not being checked", incident.units, unitRow),
      table && !ended && lineageSection(table),
      rows("dbt runs", runs, runRow),
      rows(
        "Other incidents of this check",
        [ended && source?.incident, ...others].filter(Boolean),
        (each) => (each.ended ? pastRow(each) : openRow(each)),
      ),
    ],
  };
}

function notFound() {
  const advice = [
    `This page was built ${moment(report.built)}. If the alert is newer, reload in a minute. `,
    "An incident that ended over 30 days ago is no longer listed. ",
    h("a", { href: href("") }, "See the open incidents."),
  ];
  return {
    title: "Not found",
    content: [heading("That incident is not on this page"), notice(advice)],
  };
}

function statePill(incident) {
  if (!incident.ended) return pill(incidentState(incident));
  return pill(incident.ending === "recovered" ? "passing" : "skipped", incident.outcome);
}

function staleness(incident) {
  const [unit] = incident.units;
  const doubt = !incident.ended && !incident.blocks && doubtAbout(unit);
  return (
    doubt && notice("This may have changed since ", unitLinks([unit]), " last looked. ", doubt)
  );
}

function answers(incident) {
  const acknowledgements = incident.acknowledgements.map((each) => {
    const lapsed = !each.holds && !incident.ended && "; it no longer holds";
    return h("p", acknowledgementWords(each), h("span.quiet", ` (${moment(each.at)}`, lapsed, ")"));
  });
  return [...acknowledgements, ...silencesOf(incident).map((each) => h("p", silenceWords(each)))];
}

function details(incident) {
  const { table, root, opened, ended, lingeringSince, ending, segment } = incident;
  const answered = answers(incident);
  const claim =
    !ended &&
    !holderOf(incident) &&
    h("p", "To take it: ", h("code", `tablewatch ack ${incident.id} ${STORE}`));
  return facts([
    ["Root cause", root && h("a", { href: incidentHref(root) }, incidentName(root))],
    ["Before the error", incident.beneath],
    ["Opened", [moment(opened), !ended && [", ", age(opened), " ago"]]],
    [
      "Lingering",
      !ended && lingeringSince && `since ${moment(lingeringSince)}; it sends no reminders`,
    ],
    [
      ending && ending[0].toUpperCase() + ending.slice(1),
      ended && `${moment(ended)}: ${incident.lastWord}`,
    ],
    ["Response", [answered, claim]],
    ["Runbook", incident.runbook && outsideLink(incident.runbook)],
    ["Table", table && h("a", { href: tableHref(table) }, table.fullName)],
    [
      "Segment",
      segment && [
        "Its value is a row's, so only ",
        h("code", `tablewatch ${ended ? "history" : "status"}`),
        " shows it",
      ],
    ],
    ["Affects", table && !ended && exposuresAffectedBy(table).join(", ")],
    ["Team", teamNames(incident)],
    [
      "Found by",
      incident.units.length === 1 && joined([unitLinks(incident.units), incident.context], " · "),
    ],
    ["Run", incident.link && outsideLink(incident.link)],
    ["Id", h("code", incident.id)],
  ]);
}
