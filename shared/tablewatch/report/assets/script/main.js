// Shows the view that the address names, and keeps it true as time passes.

import { address } from "./address.js";
import { discardCharts } from "./charts/plot.js";
import { updateAges } from "./clock.js";
import { checks, report } from "./data.js";
import { fill } from "./dom.js";
import { buildHeader } from "./header.js";
import { clockDependentStates } from "./health.js";
import { footer, notices } from "./notices.js";
import { rememberPlace, returnToPlace } from "./place.js";
import { changesView, runsView } from "./views/activity.js";
import { historyView } from "./views/history.js";
import { incidentView } from "./views/incident.js";
import { overview } from "./views/overview.js";
import { resultsView } from "./views/results.js";
import { tableView } from "./views/table.js";
import { tablesView } from "./views/tables.js";
import { unitsView } from "./views/units.js";

const VIEWS = new Map([
  ["incident", incidentView],
  ["tables", tablesView],
  ["table", tableView],
  ["history", historyView],
  ["dbt", runsView],
  ["changes", changesView],
  ["units", unitsView],
  ["search", resultsView],
]);
const TICK_MILLISECONDS = 20_000;

const main = document.querySelector("main");
const updateHeader = buildHeader(go);
let statesShown;

function draw() {
  const { view, subject } = address();
  discardCharts();
  const { title, content } = (VIEWS.get(view) ?? overview)(subject);
  fill(main, notices(), content, footer());
  document.title = `${title} · tablewatch ${report.environment}`;
  statesShown = clockDependentStates(checks);
  updateHeader();
}

function go(target, { replace = false } = {}) {
  if (replace) {
    history.replaceState(null, "", target);
  } else {
    rememberPlace();
    history.pushState(null, "", target);
  }
  draw();
  scrollTo(0, 0);
}

function followClock() {
  if (statesShown === clockDependentStates(checks)) return updateAges();
  rememberPlace();
  draw();
  returnToPlace();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  rememberPlace();
  if (!link.closest(".choices")) return;
  // Choosing an option changes the view in place.
  event.preventDefault();
  history.pushState(history.state, "", link.hash);
  draw();
  returnToPlace();
});
addEventListener("hashchange", () => {
  draw();
  if (!returnToPlace()) main.querySelector("h1").focus({ preventScroll: true });
});
document.addEventListener("visibilitychange", followClock);
setInterval(followClock, TICK_MILLISECONDS);

draw();
returnToPlace();
