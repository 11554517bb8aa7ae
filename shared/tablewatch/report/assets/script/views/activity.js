// dbt's runs, and the changes that watches found.

import { address, hrefWith } from "../address.js";
import { report } from "../data.js";
import { h } from "../dom.js";
import { choices, empty, heading, list } from "../parts/layout.js";
import { changeRow, hasOpenIncident, runRow } from "../parts/runs.js";
import { isInTeam } from "../teams.js";
import { figure } from "../words.js";

const FILTERS = {
  all: () => true,
  failed: (run) => run.summary.status === "error",
  "still failing": hasOpenIncident,
};

export function runsView() {
  const runs = report.runs.filter(isInTeam);
  const chosen = Object.keys(FILTERS).find((name) => name === address().options.show) ?? "all";
  const options = Object.entries(FILTERS).map(([name, fits]) => [
    `${name} ${figure(runs.filter(fits).length)}`,
    hrefWith({ show: name }),
    name === chosen,
  ]);
  const shown = runs.filter(FILTERS[chosen]);
  const cut = "Older runs are left out, except the last failure of each open incident.";
  return {
    title: "dbt runs",
    content: [
      heading("dbt runs", choices("Outcome", options)),
      report.areRunsCut && h("p.byline", cut),
      shown.length ? list("runs", shown, runRow) : empty("No run fits."),
    ],
  };
}

export function changesView() {
  const changes = report.changes.filter(isInTeam);
  return {
    title: "Watched changes",
    content: [
      heading(
        "Watched changes",
        report.areChangesCut ? "only the latest of each watch" : "last 30 days",
      ),
      changes.length ? list("changes", changes, changeRow) : empty("No watch has found a change."),
    ],
  };
}
