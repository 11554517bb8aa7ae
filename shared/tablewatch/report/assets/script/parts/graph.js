// What is upstream and downstream of a table, as links with lines between them. The styles lay the
// levels out, across on a wide screen and down on a narrow one, and the lines follow.

import { tableHref } from "../address.js";
import { breakable, h } from "../dom.js";
import { tableState } from "../health.js";
import { exposuresAffectedBy, levels } from "../lineage.js";
import { count } from "../words.js";
import { list, section } from "./layout.js";
import { worstFirst } from "./tables.js";

const MAX_LEVELS = 6;
const SVG = "http://www.w3.org/2000/svg";

export function lineageSection(table) {
  const [upstream, downstream] = [levels(table, "parents"), levels(table, "children")];
  const exposures = exposuresAffectedBy(table);
  if (!(upstream.length || downstream.length || exposures.length)) return null;

  const nodes = new Map();
  const tableNode = (each) => {
    const state = tableState(each);
    const attributes = { href: tableHref(each), "aria-current": each === table && "true" };
    const node = h(`a.node.${state}`, attributes, h("b", breakable(each.label)), h("span", state));
    return nodes.set(each, node).get(each);
  };
  const exposureNode = (name) =>
    nodes.set(name, h("div.node", h("b", name), h("span", "exposure"))).get(name);
  const level = (name, items, nodeOf) => list(name, items, nodeOf, { first: 5, box: "div.level" });
  const side = (name, all) =>
    all.slice(0, MAX_LEVELS).map((each, depth) => level(name + depth, worstFirst(each), tableNode));

  const lines = document.createElementNS(SVG, "svg");
  lines.setAttribute("aria-hidden", "true");
  const graph = h(
    "div.graph",
    lines,
    side("upstream", upstream).reverse(),
    level("itself", [table], tableNode),
    side("downstream", downstream),
    exposures.length > 0 && level("exposures", exposures, exposureNode),
  );
  const scroller = h("div.card.wide", graph);
  const redraw = () => drawLines(graph, lines, nodes);
  new ResizeObserver(redraw).observe(graph);
  graph.addEventListener("click", redraw);
  requestAnimationFrame(() => {
    const own = nodes.get(table);
    scroller.scrollLeft = own.offsetLeft + (own.offsetWidth - scroller.clientWidth) / 2;
  });
  const sizes = `${count(upstream.flat().length, "table")} upstream, ${downstream.flat().length} downstream`;
  const isCut = Math.max(upstream.length, downstream.length) > MAX_LEVELS;
  return section("Lineage", scroller, sizes, isCut && `; ${MAX_LEVELS} steps are shown each way`);
}

function drawLines(graph, lines, nodes) {
  const isAcross = getComputedStyle(graph).flexDirection === "row";
  const paths = [];
  for (const [table, from] of nodes) {
    for (const next of [...(table.children ?? []), ...(table.exposures ?? [])]) {
      if (!nodes.has(next)) continue;
      const path = document.createElementNS(SVG, "path");
      path.setAttribute("d", curve(from, nodes.get(next), isAcross));
      path.classList.toggle("troubled", sharesCause(table, next));
      paths.push(path);
    }
  }
  lines.replaceChildren(...paths);
}

function sharesCause(table, next) {
  const roots = new Set(table.open.map((incident) => incident.root ?? incident));
  return Boolean(next.open?.some(({ root }) => roots.has(root)));
}

function curve(from, to, isAcross) {
  const edge = (node, side) => [
    node.offsetLeft + node.offsetWidth * (isAcross ? side : 0.5),
    node.offsetTop + node.offsetHeight * (isAcross ? 0.5 : side),
  ];
  const [[x0, y0], [x1, y1]] = [edge(from, 1), edge(to, 0)];
  const [x, y] = [(x0 + x1) / 2, (y0 + y1) / 2];
  return `M${x0},${y0} C${isAcross ? [x, y0, x, y1] : [x0, y, x1, y]},${x1},${y1}`;
}
