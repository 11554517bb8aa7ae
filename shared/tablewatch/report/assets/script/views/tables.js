// Every table, the worst first.

import { address, hrefWith } from "../address.js";
import { report } from "../data.js";
import { h } from "../dom.js";
import { FAILING, IN_DOUBT, tableState } from "../health.js";
import { choices, empty, heading, list } from "../parts/layout.js";
import { tableRow, worstFirst } from "../parts/tables.js";
import { isInTeam } from "../teams.js";
import { figure } from "../words.js";

const FILTERS = {
  failing: FAILING,
  unknown: IN_DOUBT,
  passing: ["passing", "ok"],
  "no verdict": ["learning", "skipped", "unchecked"],
};

export function tablesView() {
  const { unit, state } = address().options;
  const isOfUnit = (table) => !unit || table.units.some(({ id }) => id === unit);
  const tables = worstFirst(report.tables.filter(isInTeam).filter(isOfUnit));
  const states = tables.map(tableState);
  const byFilter = new Map(
    Object.entries(FILTERS).map(([name, wanted]) => [
      name,
      tables.filter((_, at) => wanted.includes(states[at])),
    ]),
  );
  const options = [[null, tables], ...byFilter].map(([name, found]) => [
    `${name ?? "all"} ${figure(found.length)}`,
    hrefWith({ state: name }),
    name === (state ?? null),
  ]);
  const shown = byFilter.get(state) ?? tables;
  return {
    title: "Tables",
    content: [
      heading("Tables", choices("State", options)),
      unit &&
        h(
          "p.byline",
          `Only those of ${unit}. `,
          h("a", { href: hrefWith({ unit: null }) }, "Show all"),
        ),
      shown.length ? list("tables", shown, tableRow, { first: 50 }) : empty("No table fits."),
    ],
  };
}
