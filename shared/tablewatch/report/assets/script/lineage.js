// Walks from a table to those that it is built from (`parents`) or that it feeds (`children`).

/** Each table that can be reached, with its distance, nearest first. */
export function reach(table, direction) {
  const distances = new Map([[table, 0]]);
  for (const [each, distance] of distances) {
    for (const next of each[direction]) {
      if (!distances.has(next)) distances.set(next, distance + 1);
    }
  }
  distances.delete(table);
  return distances;
}

/** The same tables by level, such that links lead from one level to a later one. */
export function levels(table, direction) {
  const distances = reach(table, direction);
  const back = direction === "parents" ? "children" : "parents";
  const depths = new Map([[table, 0]]);
  const depthOf = (each) => {
    if (!depths.has(each)) {
      depths.set(each, distances.get(each)); // what a circle finds when it comes back here
      const nearer = each[back].filter((other) => other === table || distances.has(other));
      depths.set(each, 1 + Math.max(...nearer.map(depthOf)));
    }
    return depths.get(each);
  };
  const found = [];
  for (const each of distances.keys()) (found[depthOf(each)] ??= []).push(each);
  return found.filter(Boolean);
}

export function exposuresAffectedBy(table) {
  const tables = [table, ...reach(table, "children").keys()];
  return [...new Set(tables.flatMap(({ exposures }) => exposures))];
}
