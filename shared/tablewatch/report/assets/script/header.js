// The bar at the top: navigation, the team filter and the search box.

import { address, href, hrefWith } from "./address.js";
import { report } from "./data.js";
import { fill, h } from "./dom.js";
import { allTeams, chosenTeam } from "./teams.js";
import { onlyMatch } from "./views/results.js";

const TABS = [
  ["Incidents", "", "incident"],
  ["Tables", "tables", "table"],
  ["History", "history"],
  report.runs.length > 0 && ["dbt", "dbt"],
  report.changes.length > 0 && ["Changes", "changes"],
  ["Units", "units"],
].filter(Boolean);

/** `go(address, { replace })` shows a view and leaves the focus where it is. Returns `update`. */
export function buildHeader(go) {
  const nav = h("nav", { "aria-label": "Views" });
  const home = h("a.brand", { tabindex: -1 }, "tablewatch ", h("span.badge", report.environment));
  const team = h("select", { "aria-label": "Team" });
  const search = h("input", {
    type: "search",
    placeholder: "Search",
    "aria-label": "Search",
    autocapitalize: "off",
    spellcheck: "false",
  });
  const skip = h(
    "button.skip",
    { type: "button", onclick: () => document.querySelector("h1").focus() },
    "Skip to content",
  );
  fill(document.querySelector("header"), h("div.bar", skip, home, nav, team, search));

  let teams = [];
  let beforeSearch = null;
  team.addEventListener("change", () => go(hrefWith({ team: teams[team.selectedIndex - 1] })));
  search.addEventListener("input", () => {
    const isSearching = address().view === "search";
    if (!isSearching) beforeSearch = address();
    const { view = "", subject, options } = beforeSearch ?? {};
    const results = href("search", "", { q: search.value });
    const back = href(view, subject, { ...options, team: chosenTeam() });
    go(search.value ? results : back, { replace: isSearching });
  });
  search.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !search.value) return;
    const only = onlyMatch(search.value);
    if (only) location.hash = only;
    else document.querySelector("main .row")?.focus();
  });
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target === search || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    search.focus();
    search.select();
  });

  return function update() {
    const { view, options } = address();
    const tab = ([label, ...views]) =>
      h("a", { href: href(views[0]), "aria-current": views.includes(view) && "page" }, label);
    home.href = href("");
    const focused = [...nav.children].indexOf(document.activeElement);
    fill(nav, TABS.map(tab)).children[focused]?.focus();
    const present = allTeams();
    if (present.join("\n") !== teams.join("\n") || !team.length) {
      teams = present;
      fill(
        team,
        ["All teams", ...teams].map((name) => h("option", name || "No team")),
      );
    }
    team.selectedIndex = teams.indexOf(chosenTeam()) + 1;
    team.hidden = !teams.some(Boolean);
    team.classList.toggle("chosen", chosenTeam() !== undefined);
    const query = (view === "search" && options.q) || "";
    if (search.value !== query) search.value = query;
  };
}
