// The first view: what is failing and why, and what is not being checked.

import { href } from "../address.js";
import { now } from "../clock.js";
import { checks, report, units } from "../data.js";
import { h } from "../dom.js";
import { grouped } from "../groups.js";
import {
  FAILING,
  IN_DOUBT,
  checkState,
  countStates,
  isInForce,
  isUnanswered,
  rank,
  unitState,
} from "../health.js";
import { groupRows } from "../parts/incidents.js";
import { empty, list, pill, section } from "../parts/layout.js";
import { unitRow } from "../parts/units.js";
import { weeks } from "../reliability.js";
import { isInTeam } from "../teams.js";
import { DAY, count, day, figure, moment, percent, tally } from "../words.js";

export function overview() {
  const open = report.open.filter(isInTeam);
  const own = units.filter(isInTeam);
  const inDoubt = own.filter((unit) => unitState(unit) !== "ok");
  inDoubt.sort((a, b) => rank(unitState(a)) - rank(unitState(b)));
  const silences = report.silences.filter((each) => each.ends > now() && isInTeam(each));
  const groups = grouped(open);
  return {
    title: `${figure(open.length)} open`,
    content: [
      h("h1.unseen", { tabindex: -1 }, "Incidents"),
      h("div.tiles", incidentsTile(open, inDoubt), checksTile(), unitsTile(own), reliabilityTile()),
      section(
        "Open incidents",
        open.length ? list("open", groups, groupRows) : empty(whyNoIncidents(own, inDoubt)),
        groups.length < open.length &&
          `${count(open.length, "incident")} in ${count(groups.length, "group")}`,
      ),
      inDoubt.length > 0 &&
        section("Not being checked", list("units", inDoubt, unitRow, { first: 5 })),
      silences.length > 0 &&
        section("Silences", list("silences", silences, silenceRow, { first: 5 })),
    ],
  };
}

function whyNoIncidents(own, inDoubt) {
  if (!own.length) return "Nothing has run yet.";
  if (!inDoubt.length) return "Nothing is failing.";
  return "No incident is open, but not everything is being checked.";
}

function tile(tone, link, number, label, ...more) {
  const content = [h("span.label", label), h("b", number), more];
  return h(`${link ? "a" : "div"}.tile.${tone}`, { href: link }, content);
}

function incidentsTile(open, inDoubt) {
  const critical = open.filter(
    (incident) => incident.isCritical && !incident.lingeringSince,
  ).length;
  const unanswered = open.filter(isUnanswered).length;
  const calm = inDoubt.length || !units.length ? "plain" : "passing";
  const tone = critical ? "critical" : open.length ? "warning" : calm;
  const detail = tally([
    ["critical", critical],
    ["unanswered", unanswered],
  ]);
  return tile(tone, null, figure(open.length), "Open incidents", h("span", detail));
}

function checksTile() {
  const own = checks.filter(isInTeam);
  const counts = [...countStates(own, checkState)].filter(([, number]) => number);
  const passing = own.filter((check) => checkState(check) === "passing").length;
  const bar = counts.map(([state, number]) => h(`i.${state}`, { style: `flex-grow: ${number}` }));
  const sum = (states) =>
    counts.reduce((total, [state, number]) => total + number * states.includes(state), 0);
  const rest = tally([
    ["failing", sum(FAILING)],
    ["unknown", sum(IN_DOUBT)],
    ["learning", sum(["learning"])],
    ["skipped", sum(["skipped"])],
  ]);
  const number = [figure(passing), h("small", ` of ${figure(own.length)}`)];
  return tile(
    "plain",
    href("tables"),
    number,
    "Checks passing",
    h("span.stack", bar),
    h("span", rest),
  );
}

function unitsTile(own) {
  const counts = countStates(own, unitState);
  const number = [figure(counts.get("ok")), h("small", ` of ${figure(own.length)}`)];
  const rest = tally([...counts].filter(([state]) => state !== "ok"));
  return tile(
    rest ? "unknown" : "plain",
    href("units"),
    number,
    "Units up to date",
    h("span", rest),
  );
}

function reliabilityTile() {
  const [latest, before] = weeks()
    .filter(({ healthy }) => healthy !== null)
    .reverse();
  const isPast = latest && now() - latest.start > 7 * DAY;
  const label = isPast ? `Healthy, week of ${day(latest.start)}` : "Healthy this week";
  const change = before && `${percent(before.healthy)} the week before`;
  return tile(
    "plain",
    href("history"),
    latest ? percent(latest.healthy) : "–",
    label,
    h("span", change),
  );
}

function silenceRow(silence) {
  const period = `${isInForce(silence) ? "" : `from ${moment(silence.starts)} `}until ${moment(silence.ends)}`;
  return h(
    "div.row",
    pill("skipped", isInForce(silence) ? "in force" : "planned"),
    h("span.subject", h("b", silence.match), " ", h("span.quiet", silence.id)),
    h("span.meta", period),
    h("span.why", silence.by && `${silence.by}: `, silence.reason),
  );
}
