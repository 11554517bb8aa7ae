// The contents that report/contents/shapes.py describes, with references turned into objects.

export const report = JSON.parse(document.getElementById("contents").textContent);
export const incidentsById = new Map();

function linkTables() {
  for (const table of report.tables) {
    const lists = { children: [], units: [], checks: [], open: [], past: [] };
    Object.assign(table, { teams: [], parents: [], exposures: [], ...lists, ...table });
    table.fullName = table.catalog ? `${table.catalog}.${table.name}` : table.name;
  }
  const namesakes = new Map();
  for (const table of report.tables) {
    table.parents = table.parents.map((place) => report.tables[place]);
    table.parents.forEach((parent) => parent.children.push(table));
    const name = table.name.toLowerCase();
    namesakes.set(name, (namesakes.get(name) ?? 0) + 1);
  }
  for (const table of report.tables) {
    table.label = namesakes.get(table.name.toLowerCase()) > 1 ? table.fullName : table.name;
  }
}

function linkUnit(unit) {
  const covered = new Set(Object.keys(unit.tables).map((place) => report.tables[place]));
  unit.checks = unit.checks.map((fields, slot) => {
    if (!fields) return null;
    const [place, kind, name, segment, status, summary, metric, nextRun, loads] = fields;
    const table = report.tables[place];
    const teams = [unit.tables[place] ?? ""];
    const check = { unit, slot, table, teams, kind, name, segment, status, summary, metric, loads };
    check.nextRun = nextRun ?? unit.nextRun;
    table.checks.push(check);
    if (status) covered.add(table);
    return check;
  });
  unit.tables = [...covered];
  unit.tables.forEach((table) => table.units.push(unit));
  unit.onlyTable = report.tables[unit.onlyTable];
  unit.outages = [];
}

function linkIncident(incident) {
  const lists = { aliases: [], notes: [], causes: [], acknowledgements: [], silences: [] };
  Object.assign(incident, { ...lists, ...incident, effects: [] });
  incident.units = incident.units.map((place) => report.units[place]);
  incident.table = report.tables[incident.table];
  incident.table?.[incident.ended ? "past" : "open"].push(incident);
  incident.source = incident.units[0].checks[incident.slot];
  if (incident.source && !incident.ended) incident.source.incident = incident;
  if (incident.blocks) incident.units.forEach((unit) => unit.outages.push(incident));
  incident.silences = report.silences.filter(({ id }) => incident.silences.includes(id));
  for (const id of [incident.id, ...incident.aliases]) incidentsById.set(id, incident);
}

function linkCauses(incident) {
  incident.causes = incident.causes.map((id) => incidentsById.get(id));
  incident.root = incidentsById.get(incident.root);
  for (const cause of new Set([...incident.causes, incident.root])) cause?.effects.push(incident);
}

linkTables();
report.units.forEach(linkUnit);
report.past.forEach(linkIncident);
report.open.forEach(linkIncident);
report.open.forEach(linkCauses);
for (const unit of report.units) unit.blockedBy = incidentsById.get(unit.blockedBy);
for (const item of [...report.runs, ...report.changes]) item.unit = report.units[item.unit];
for (const change of report.changes) change.teams = change.unit.teams;
for (const run of report.runs) {
  run.reasons = run.reasons.map(([id, name, summary]) => {
    return { incident: incidentsById.get(id), name, summary };
  });
  run.teams = [run.summary.team, ...run.reasons.flatMap(({ incident }) => incident?.teams ?? [])];
}

export const units = report.units.filter((unit) => !unit.isRetired);
export const checks = units.flatMap((unit) => unit.checks.filter((check) => check?.status));
