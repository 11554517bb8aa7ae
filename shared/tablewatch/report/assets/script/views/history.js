// Reliability by week, and the incidents that have ended.

import { report } from "../data.js";
import { h } from "../dom.js";
import { pastRow } from "../parts/incidents.js";
import { empty, heading, list, section } from "../parts/layout.js";
import { weeks } from "../reliability.js";
import { isInTeam } from "../teams.js";
import { DAY, day, duration, figure, percent } from "../words.js";

const METHOD =
  "Healthy is the share of the time that tables had no failing check, lingering ones aside. " +
  "Time in which they could not be checked is left out of it, and given apart.";

export function historyView() {
  const past = report.past.filter(isInTeam);
  const all = weeks();
  return {
    title: "History",
    content: [
      heading("Reliability by week"),
      all.length
        ? [weekTable(all), h("p.footnote", METHOD)]
        : empty("There is nothing to count yet."),
      section(
        "Past incidents",
        past.length ? list("past", past, pastRow) : empty("None in the last 30 days."),
        report.isPastCut ? `only the latest ${figure(report.past.length)}` : "last 30 days",
      ),
    ],
  };
}

function weekTable(all) {
  const most = (amount) => Math.max(...all.map(amount)) || 1;
  const bar = (tone, share) =>
    h("span.track", share > 0 && h(`i.${tone}`, { style: `width: ${100 * share}%` }));
  const unhealthy = ({ healthy }) => 1 - (healthy ?? 1);
  const or = (value, format) => (value === null ? "–" : format(value));
  const row = (week) =>
    h(
      "tr",
      h(
        "th",
        { scope: "row" },
        day(week.start),
        report.built - week.start < 7 * DAY && h("span.quiet.roomy", " so far"),
      ),
      h("td", or(week.healthy, percent)),
      h("td.gauge", bar("critical", unhealthy(week) / most(unhealthy))),
      h("td", or(week.unchecked, percent)),
      h(
        "td",
        figure(week.opened),
        week.critical > 0 && h("span.quiet.roomy", ` (${figure(week.critical)} critical)`),
      ),
      h("td", or(week.recovery, duration)),
    );
  const column = (title, selector = "th") => h(selector, { scope: "col" }, title);
  const head = h(
    "tr",
    [column("Week of"), column("Healthy"), column("Time failing", "th.gauge")],
    ["Not checked", "Incidents", "Median recovery"].map((title) => column(title)),
  );
  return h(
    "div.card.wide",
    h("table.figures.weeks", h("thead", head), h("tbody", [...all].reverse().map(row))),
  );
}
