// dbt runs, and what watches found, as rows of a list.

import { incidentHref } from "../address.js";
import { breakable, h, joined, outsideLink } from "../dom.js";
import { teamNames } from "../teams.js";
import { duration, moment, tally } from "../words.js";
import { facts, pill } from "./layout.js";
import { unitHref } from "./units.js";

const TONES = { success: "passing", error: "critical" };

const elapsed = (seconds) => (seconds < 60 ? `${seconds.toFixed(1)}s` : duration(seconds));

export const hasOpenIncident = (run) =>
  run.reasons.some(({ incident }) => incident && !incident.ended);

function reasonLine({ incident, name, summary }) {
  const ending = incident && h("span.quiet", ` (${incident.outcome ?? "still open"})`);
  return h(
    "p",
    incident ? h("a", { href: incidentHref(incident) }, name) : name,
    `: ${summary}`,
    ending,
  );
}

function slowest(models) {
  const bar = (seconds) =>
    h("span.track", h("i", { style: `width: ${(100 * seconds) / (models[0][1] || 1)}%` }));
  const line = ([name, seconds]) => [
    h("span", breakable(name)),
    bar(seconds),
    h("span.meta", elapsed(seconds)),
  ];
  return models.length > 0 && h("div.bars", models.map(line));
}

export function runRow({ summary: run, time, reasons }) {
  const explained = new Set(reasons.map(({ name }) => name));
  const others = run.failed.filter(([name]) => !explained.has(name));
  const firstFailure = run.failed[0]?.join(": ");
  const why = reasons.length
    ? `${reasons[0].name}: ${reasons[0].summary}`
    : (run.cause ?? firstFailure);
  const outcome = [tally(Object.entries(run.counts).sort()), run.seconds && elapsed(run.seconds)];
  const where = joined([run.job && run.project, run.environment], " · ");
  return h(
    "details",
    h(
      "summary.row",
      pill(TONES[run.status] ?? "skipped", run.status),
      h("span.subject", h("b", run.job || run.project), " ", h("span.quiet", where)),
      h("span.meta", moment(time)),
      h("span.why", joined([why, h("span.quiet", joined(outcome, " in "))], h("br"))),
    ),
    facts([
      ["Incidents", reasons.map(reasonLine)],
      ["Failed nodes", others.map(([name, status]) => `${name} (${status})`).join(", ")],
      ["Team", run.team],
      ["Run", run.link ? outsideLink(run.link, run.id) : run.id],
      ["Slowest models", slowest(run.slowest)],
    ]),
  );
}

export function changeRow(change) {
  const counts = Object.entries(change.counts).map(([kind, number]) => [
    kind.split("_")[0],
    number,
  ]);
  return h(
    "a.row",
    { href: unitHref(change.unit) },
    pill("learning", "changed"),
    h("span.subject", h("b", change.title), " ", h("span.quiet", breakable(change.table))),
    h("span.meta", joined([teamNames(change), moment(change.time)], " · ")),
    h("span.why", tally(counts)),
  );
}
