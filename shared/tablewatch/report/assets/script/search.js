// Search looks at names, never at summaries or links. Every word must match: as part of a name,
// or in quotes as all of one. `*` stands for any characters.

export function tableNames(table) {
  const catalogs = table.units.map((unit) => unit.catalog).filter(Boolean);
  return [
    table.name,
    table.name.split(".").at(-1),
    table.fullName,
    ...catalogs.map((catalog) => `${catalog}.${table.name}`),
  ];
}

const unitNames = (unit) => [unit.name, unit.id];
const namesOfTable = (table) => (table ? tableNames(table) : []);

/** For each kind of thing: its own names, and those of what it belongs to. */
export const NAMES = {
  table: (table) => [
    tableNames(table),
    [
      ...table.teams,
      ...table.exposures,
      ...table.units.flatMap(unitNames),
      ...table.checks.map(({ kind }) => kind),
    ],
  ],
  incident: (incident) => [
    [incident.id, incident.subject, ...namesOfTable(incident.table)],
    [incident.check, incident.name, ...incident.teams, ...incident.units.flatMap(unitNames)],
  ],
  unit: (unit) => [unitNames(unit), [...unit.teams, ...namesOfTable(unit.onlyTable)]],
  run: ({ summary, teams }) => [
    [summary.id, summary.job],
    [summary.project, ...teams, ...summary.failed.map(([name]) => name)],
  ],
  change: (change) => [
    [change.title, change.table],
    [...change.teams, ...unitNames(change.unit), ...namesOfTable(change.unit.onlyTable)],
  ],
};

function matcher(word, isWhole) {
  const pieces = word.split("*");
  if (pieces.length === 1) return (name) => (isWhole ? name === word : name.includes(word));
  return (name) => {
    let from = 0;
    const hasPieces = pieces.every((piece) => {
      const at = name.indexOf(piece, from);
      from = at + piece.length;
      return at >= 0;
    });
    return hasPieces && name.startsWith(pieces[0]) && name.endsWith(pieces.at(-1));
  };
}

const lowered = (names) => names.filter(Boolean).map((name) => name.toLowerCase());

/** Those whose own name is the whole query come first, and are also given as `exact`. */
export function find(query, items, namesOf) {
  const text = query.trim().toLowerCase().replace(/[“”]/g, '"');
  const matchers = [...text.matchAll(/"([^"]+)"|[^\s"]+/g)].map(([word, quoted]) =>
    matcher(quoted ?? word, Boolean(quoted)),
  );
  const [exact, others] = [[], []];
  for (const item of items) {
    const [own, related] = (item.searchNames ??= namesOf(item).map(lowered));
    if (own.includes(text.replaceAll('"', ""))) exact.push(item);
    else if (matchers.every((matches) => own.some(matches) || related.some(matches)))
      others.push(item);
  }
  return { exact, all: [...exact, ...others] };
}
