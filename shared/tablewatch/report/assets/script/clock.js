// The page is judged at the time that it is read, which may be long after it was built.

import { address } from "./address.js";
import { report } from "./data.js";
import { h } from "./dom.js";
import { duration, moment } from "./words.js";

export const isAtBuild = () => address().options.clock === "built";

export function now() {
  return isAtBuild() ? report.built : Math.max(report.built, Date.now() / 1000);
}

function ageInWords(time) {
  const seconds = Math.floor((now() - time) / 60) * 60;
  return seconds >= 60 ? duration(seconds) : "under 1m";
}

/** How long ago a time was. It keeps up with the clock. */
export function age(time) {
  return h("time", { "data-since": time, title: moment(time) }, ageInWords(time));
}

export function updateAges() {
  for (const element of document.querySelectorAll("[data-since]")) {
    element.textContent = ageInWords(Number(element.dataset.since));
  }
}
