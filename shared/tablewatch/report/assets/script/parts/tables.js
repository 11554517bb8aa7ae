// Tables as rows of a list.

import { tableHref } from "../address.js";
import { breakable, h } from "../dom.js";
import { checkState, incidentState, rank, tableState, unitState, worst } from "../health.js";
import { teamNames } from "../teams.js";
import { plain } from "../words.js";
import { pill } from "./layout.js";

/** The standard checks have the same short name in every layer. */
function shortName(kind) {
  if (kind.endsWith("row_count")) return "rows";
  if (kind.startsWith("null_values_")) return "nulls";
  return { corrupt_records: "corrupt", accepted_values: "values" }[kind] ?? plain(kind);
}

/** One for each kind of check, in the state of its worst. */
function chips(table) {
  const states = new Map();
  const add = (name, state) => states.set(name, worst([state, states.get(name)]));
  for (const check of table.checks) if (check.status) add(shortName(check.kind), checkState(check));
  for (const unit of table.units) if (unit.onlyTable) add("watch", unitState(unit));
  for (const incident of table.open) add(shortName(incident.check), incidentState(incident));
  return [...states].map(([name, state]) =>
    h(`span.chip.${state}`, { title: state }, name, h("span.unseen", ` ${state}`)),
  );
}

export function tableRow(table) {
  return h(
    "a.row.table",
    { href: tableHref(table) },
    pill(tableState(table)),
    h("span.subject", h("b", breakable(table.label))),
    h("span.chips", chips(table)),
    h("span.meta", teamNames(table)),
  );
}

export function worstFirst(tables) {
  const ranks = new Map(tables.map((table) => [table, rank(tableState(table))]));
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return [...tables].sort((a, b) => ranks.get(a) - ranks.get(b) || byName(a.label, b.label));
}
