// The small pieces that every view is made of.

import { h } from "../dom.js";
import { rememberRowsShown, rowsShown } from "../place.js";
import { figure } from "../words.js";

const MORE_ROWS = 100;

export const pill = (tone, text = tone) => h(`span.pill.${tone}`, text);
export const empty = (text) => h("div.card", h("p.empty", text));
export const notice = (...content) => h("p.notice", content);

export function heading(title, ...aside) {
  return h("div.heading", h("h1", { tabindex: -1 }, title), h("div.aside", aside));
}

export function section(title, content, ...aside) {
  return h(
    "section",
    { "aria-label": title },
    h("div.heading", h("h2", title), h("div.aside", aside)),
    content,
  );
}

/** From pairs of a term and its content. One with no content is left out. */
export function facts(pairs) {
  const given = pairs.filter(([, content]) => [content].flat(Infinity).some(Boolean));
  return h(
    "dl.facts",
    given.map(([term, content]) => [h("dt", term), h("dd", content)]),
  );
}

/** Links that choose between options, from triples of a label, an address and whether it holds. */
export function choices(label, options) {
  const link = ([text, href, isChosen]) =>
    h("a", { href, "aria-current": isChosen && "true" }, text);
  return h("div.choices", { role: "group", "aria-label": label }, options.map(link));
}

/**
 * The first rows of a list, and a button for more, which hands the focus to the first that it adds.
 * `name` tells the list from the view's others.
 */
export function list(name, items, rowOf, { first = 25, step = MORE_ROWS, box = "div.card" } = {}) {
  const [element, more] = [h(box), h("button.more", { type: "button" })];
  let shown = 0;
  const showUpTo = (end) => {
    const rows = items.slice(shown, end).map(rowOf);
    shown += rows.length;
    element.append(...rows, more);
    const left = items.length - shown;
    more.textContent = left > step ? `Show ${step} more of ${figure(left)}` : `Show ${left} more`;
    if (!left) more.remove();
    return rows;
  };
  more.addEventListener("click", () => {
    const [row] = showUpTo(shown + step);
    rememberRowsShown(name, shown);
    const target = row.matches("a") ? row : (row.querySelector("a, summary") ?? row);
    if (target.tabIndex < 0) target.tabIndex = -1;
    target.focus({ preventScroll: true });
  });
  // A button takes as much room as the one row that it would hide.
  showUpTo(rowsShown(name) ?? (items.length === first + 1 ? items.length : first));
  return element;
}
