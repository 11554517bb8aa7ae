// What a reader must know of the page itself, whichever view is showing.

import { hrefWith } from "./address.js";
import { age, isAtBuild } from "./clock.js";
import { report, units } from "./data.js";
import { h } from "./dom.js";
import { isOutdated } from "./health.js";
import { notice } from "./parts/layout.js";
import { isInTeam } from "./teams.js";
import { count, moment } from "./words.js";

export function notices() {
  return [
    isAtBuild() ? asBuilt() : outdated(),
    !report.isComplete &&
      notice("Some runs are not in the charts yet. The incidents are up to date."),
    report.damage?.map((cause) => notice(`A unit is missing from this page: ${cause}`)),
  ];
}

function asBuilt() {
  const present = h("a", { href: hrefWith({ clock: null }) }, "Judge it by the present time");
  return notice(`This is how things stood ${moment(report.built)}. `, present);
}

function outdated() {
  const late = units.filter(isInTeam).filter(isOutdated).length;
  if (!late) return null;
  return notice(
    h("b", "This page is ", age(report.built), " old. "),
    `${count(late, "unit")} should have run since, so their checks count as unknown. `,
    h("button.link", { type: "button", onclick: () => location.reload() }, "Reload"),
    ", or ",
    h("a", { href: hrefWith({ clock: "built" }) }, "see how things stood then"),
    ".",
  );
}

export function footer() {
  const ago = !isAtBuild() && [", ", age(report.built), " ago"];
  return h(
    "footer",
    `Built ${moment(report.built)}`,
    ago,
    ". ",
    h("span.roomy", "Press / to search."),
  );
}
