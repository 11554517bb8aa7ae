// One table: its incidents, its loads, its lineage and all its checks.

import { address, href, hrefWith, incidentHref } from "../address.js";
import { isAboutLoads, recentChart } from "../charts/check_chart.js";
import { age } from "../clock.js";
import { report } from "../data.js";
import { breakable, h, joined, sentence } from "../dom.js";
import { byUrgency } from "../groups.js";
import { checkState, rank, tableState } from "../health.js";
import { lineageSection } from "../parts/graph.js";
import { checkLabel, pastRow, rowWithCause } from "../parts/incidents.js";
import { choices, empty, heading, list, notice, pill, section } from "../parts/layout.js";
import { changeRow } from "../parts/runs.js";
import { tableRow } from "../parts/tables.js";
import { doubtAbout, unitLinks } from "../parts/units.js";
import { tableNames } from "../search.js";
import { teamNames } from "../teams.js";
import { count, moment } from "../words.js";

const PERIODS = [1, 7, 30];

export function tableView(name) {
  const found = tablesNamed(name);
  if (found.length !== 1) return notOne(name, found);
  const [table] = found;
  const changes = report.changes.filter(({ unit }) => unit.onlyTable === table);
  const doubts = table.units.filter(doubtAbout);
  const rows = (title, items, rowOf) =>
    items.length > 0 && section(title, list(title, items, rowOf, { first: 6 }));
  const about = [
    table.catalog,
    teamNames(table),
    table.units.length > 0 && ["covered by ", unitLinks(table.units)],
  ];
  return {
    title: table.label,
    content: [
      heading(breakable(table.name), pill(tableState(table))),
      h("p.byline", joined(about, " · ")),
      doubts.map((unit) => notice(unitLinks([unit]), ": ", doubtAbout(unit))),
      rows("Open incidents", [...table.open].sort(byUrgency), rowWithCause),
      loadsSection(table),
      lineageSection(table),
      checksSection(table),
      rows("Watched changes", changes, changeRow),
      rows("Past incidents", table.past, pastRow) ||
        section("Past incidents", empty("None in the last 30 days.")),
    ],
  };
}

/** An address stays good when a namesake in another catalog comes or goes. */
function tablesNamed(name) {
  const isIt = (each) => each.toLowerCase() === name.toLowerCase();
  const labelled = report.tables.filter(({ label }) => isIt(label));
  return labelled.length ? labelled : report.tables.filter((table) => tableNames(table).some(isIt));
}

function notOne(name, found) {
  const none = notice(
    "No table of that name is monitored. ",
    h("a", { href: href("tables") }, "See all tables."),
  );
  return {
    title: name,
    content: [heading(name), found.length ? list("tables", found, tableRow) : none],
  };
}

function loadsSection(table) {
  const own = table.checks.filter(isAboutLoads);
  if (!own.length) return null;
  const [habit, last, due] = own.find(({ loads, status }) => loads && status)?.loads ?? [];
  const words = [
    habit && `Habit: ${habit}`,
    last && ["last load ", age(last), " ago"],
    due && `${due < report.built ? "the next was" : "next"} due ${moment(due)}`,
  ];
  const cards = list("loads", own, (check) => checkCard(check, 30), {
    first: 6,
    box: "div.charts",
  });
  return section("Loads", cards, joined(words, " · "));
}

function checksSection(table) {
  const own = table.checks.filter((check) => !isAboutLoads(check));
  if (!own.length) return null;
  own.sort((a, b) => rank(checkState(a)) - rank(checkState(b)));
  const days = PERIODS.find((each) => each === Number(address().options.days)) ?? 7;
  const periods = PERIODS.map((each) => [
    count(each, "day"),
    hrefWith({ days: each }),
    each === days,
  ]);
  const cards = list("checks", own, (check) => checkCard(check, days), {
    first: 12,
    step: 24,
    box: "div.charts",
  });
  return section("Checks", cards, choices("Period", periods));
}

function checkCard(check, days) {
  const { incident, status } = check;
  const label = h("b", breakable(checkLabel(check.kind, check)));
  const isShared = check.table.checks.some(({ unit }) => unit !== check.unit);
  const state = checkState(check);
  const isOld = ["overdue", "unknown", "unchecked"].includes(state);
  return h(
    "figure.card.padded",
    h(
      "figcaption",
      h(
        "span.subject",
        incident ? h("a", { href: incidentHref(incident) }, label) : label,
        " ",
        isShared && h("span.quiet", check.unit.name),
      ),
      pill(state, status || incident ? state : "removed"),
      h("span.why", isOld && "When last checked: ", sentence((incident ?? check).summary)),
    ),
    recentChart(check, days),
  );
}
