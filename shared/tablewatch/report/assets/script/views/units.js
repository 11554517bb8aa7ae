// Each suite, watch and dbt project: whether it runs, and what it asks of the warehouse.

import { units } from "../data.js";
import { h } from "../dom.js";
import { rank, unitState } from "../health.js";
import { empty, heading, list, section } from "../parts/layout.js";
import { unitRow } from "../parts/units.js";
import { isInTeam } from "../teams.js";
import { duration, figure, size } from "../words.js";

const COLUMNS = [
  ["Runs", "runs", figure],
  ["Statements", "statements", figure],
  [
    "Query time",
    "seconds",
    (seconds) => (seconds < 60 ? `${seconds.toFixed(1)}s` : duration(seconds)),
  ],
  ["Scanned", "bytes_scanned", size],
  ["Billed", "bytes_billed", size],
  ["Tables read", "tables_read", figure],
  ["Unchanged", "tables_skipped", figure],
  ["Postponed", "tables_waiting", figure],
  ["Wakes", "wakes", figure],
];

export function unitsView() {
  const own = units.filter(isInTeam).sort((a, b) => rank(unitState(a)) - rank(unitState(b)));
  const users = own
    .filter(({ usage }) => usage.runs)
    .sort((a, b) => b.usage.seconds - a.usage.seconds);
  return {
    title: "Units",
    content: [
      heading("Units", "suites, watches and dbt projects"),
      own.length ? list("units", own, unitRow) : empty("Nothing has run yet."),
      users.length > 0 && section("What the monitoring used", usageTable(users), "last 30 days"),
    ],
  };
}

function usageTable(users) {
  const total = (field) => users.reduce((sum, { usage }) => sum + (usage[field] ?? 0), 0);
  const columns = COLUMNS.filter(([, field]) => total(field));
  const row = (name, amountOf) =>
    h(
      "tr",
      h("th", { scope: "row" }, name),
      columns.map(([, field, format]) =>
        h("td", amountOf(field) == null ? "–" : format(amountOf(field))),
      ),
    );
  const titles = ["Unit", ...columns.map(([title]) => title)];
  return h(
    "div.card.wide",
    { tabindex: 0, role: "group", "aria-label": "Usage by unit" },
    h(
      "table.figures",
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", { scope: "col" }, title)),
        ),
      ),
      h(
        "tbody",
        users.map(({ id, usage }) => row(id, (field) => usage[field])),
      ),
      users.length > 1 && h("tfoot", row("All", total)),
    ),
  );
}
