// What a search finds, of every kind.

import { address, hrefWith, incidentHref, tableHref } from "../address.js";
import { report, units } from "../data.js";
import { h } from "../dom.js";
import { byUrgency } from "../groups.js";
import { pastRow, rowWithCause } from "../parts/incidents.js";
import { empty, heading, list, section } from "../parts/layout.js";
import { changeRow, runRow } from "../parts/runs.js";
import { tableRow, worstFirst } from "../parts/tables.js";
import { unitRow } from "../parts/units.js";
import { NAMES, find } from "../search.js";
import { chosenTeam, isInTeam } from "../teams.js";
import { figure } from "../words.js";

const HELP =
  "Search looks at the names of tables, checks, units, teams and dbt jobs, and at incidents' ids. " +
  'Put a name in "quotes" to match all of it, or use * as in silver.*';

export function resultsView() {
  const query = address().options.q ?? "";
  const kinds = [
    ["Tables", worstFirst(report.tables), NAMES.table, tableRow],
    ["Open incidents", [...report.open].sort(byUrgency), NAMES.incident, rowWithCause],
    ["Units", units, NAMES.unit, unitRow],
    ["Past incidents", report.past, NAMES.incident, pastRow],
    ["dbt runs", report.runs, NAMES.run, runRow],
    ["Watched changes", report.changes, NAMES.change, changeRow],
  ];
  const sections = kinds.map(([title, items, namesOf, rowOf]) => {
    const found = find(query, items.filter(isInTeam), namesOf).all;
    return (
      found.length > 0 &&
      section(title, list(title, found, rowOf, { first: 8 }), figure(found.length))
    );
  });
  const widen =
    chosenTeam() !== undefined && h("a", { href: hrefWith({ team: null }) }, "Search all teams");
  const none = h("div", { role: "status" }, empty(`Nothing matches “${query}”.`));
  return {
    title: `Search: ${query}`,
    content: [
      heading("Search", widen),
      sections.some(Boolean) ? sections : none,
      h("p.footnote", HELP),
    ],
  };
}

/** The address of the one incident or table that a query names, if there is one. */
export function onlyMatch(query) {
  const incident = [...report.open, ...report.past].find(({ id }) => id === query.trim());
  if (incident) return incidentHref(incident);
  const { exact, all } = find(query, report.tables.filter(isInTeam), NAMES.table);
  const best = exact.length ? exact : all;
  return best.length === 1 ? tableHref(best[0]) : null;
}
