// What the page shows is all in its address, such as `#table/silver.orders?team=Finance`.
// Alerts link to `#incident-<id>`.

/** These follow the reader from view to view. */
const STICKY = ["team", "clock"];

let parsed = {};

export function address() {
  if (parsed.hash !== location.hash) {
    const [, view, subject, query] = /^#?([a-z]*)[-/]?([^?]*)\??(.*)$/s.exec(location.hash);
    const options = Object.fromEntries(new URLSearchParams(query));
    parsed = { hash: location.hash, view, subject: decoded(subject), options };
  }
  return parsed;
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function href(view, subject = "", options = {}) {
  const kept = Object.fromEntries(STICKY.map((name) => [name, address().options[name]]));
  const given = Object.entries({ ...kept, ...options }).filter(([, value]) => value != null);
  const query = new URLSearchParams(given).toString();
  const separator = view === "incident" ? "-" : "/";
  return `#${view}${subject && separator + encodeURIComponent(subject)}${query && `?${query}`}`;
}

/** The present address with some options changed. Null removes one. */
export function hrefWith(changes) {
  const { view, subject, options } = address();
  return href(view, subject, { ...options, ...changes });
}

export const incidentHref = (incident) => href("incident", incident.id);
export const tableHref = (table) => href("table", table.label);
