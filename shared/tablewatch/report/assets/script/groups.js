// Puts each open incident under its root cause, and the groups in the order to look at them.

import { incidentState, isUnanswered, rank } from "./health.js";

export function byUrgency(a, b) {
  return (
    rank(incidentState(a)) - rank(incidentState(b)) ||
    a.opened - b.opened ||
    a.subject.localeCompare(b.subject) ||
    (a.segment ?? 0) - (b.segment ?? 0)
  );
}

/**
 * Each group has `roots`, which nothing explains and which share a table, and their `effects`.
 * A root is listed even if it is not among `incidents`, as when it is another team's.
 */
export function grouped(incidents) {
  const groups = new Map();
  for (const incident of incidents) {
    const root = incident.root ?? incident;
    const key = root.table ?? root;
    if (!groups.has(key)) groups.set(key, { roots: new Set(), effects: [] });
    groups.get(key).roots.add(root);
    if (incident.root) groups.get(key).effects.push(incident);
  }
  return [...groups.values()].map(ordered).sort(byPriority);
}

function ordered(group) {
  const roots = [...group.roots].sort(
    (a, b) => Boolean(b.effects.length) - Boolean(a.effects.length) || byUrgency(a, b),
  );
  const members = [...roots, ...group.effects];
  const active = members.filter((incident) => !incident.lingeringSince);
  const reach = members.length + (roots[0].blocks ? roots[0].units.length : 0);
  const priority = [
    active.some((incident) => incident.isCritical),
    active.length > 0,
    group.effects.length > 0 || Boolean(roots[0].blocks),
    roots.some(isUnanswered),
    reach,
    roots[0].opened,
  ];
  return { roots, effects: group.effects.sort(byUrgency), priority };
}

function byPriority(a, b) {
  return a.priority.map((value, index) => b.priority[index] - value).find(Boolean) ?? 0;
}
