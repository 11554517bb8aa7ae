// Where the reader was in a view, so that Back, a reload and a redraw all return there.

import { report } from "./data.js";

// Notices come and go with the clock, so they are not counted.
const FOCUSABLE = "main :is(a, button, summary, .chart):not(.notice *)";

history.scrollRestoration = "manual";

/** A place in an earlier build of the page is no guide to this one. */
function saved() {
  return history.state?.built === report.built ? history.state : {};
}

function save(changes) {
  history.replaceState({ ...saved(), ...changes, built: report.built }, "");
}

export const rowsShown = (list) => saved().rows?.[list];

export function rememberRowsShown(list, rows) {
  save({ rows: { ...saved().rows, [list]: rows } });
}

export function rememberPlace() {
  const focus = [...document.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  save({ scroll: scrollY, focus });
}

/** Returns false if the view is new to the reader. */
export function returnToPlace() {
  const { scroll, focus } = saved();
  scrollTo(0, scroll ?? 0);
  document.querySelectorAll(FOCUSABLE)[focus]?.focus({ preventScroll: true });
  return focus >= 0;
}
