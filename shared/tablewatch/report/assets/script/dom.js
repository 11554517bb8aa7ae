// Builds elements. Text only ever becomes a text node, so nothing that users wrote can be markup.

/** `h("a.row.wide", { href }, ...children)`. Children may be nested lists; empty ones are left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return element;
}

export function joined(items, separator) {
  return items.filter(Boolean).flatMap((item, index) => (index ? [separator, item] : [item]));
}

/** Lets a long name wrap after its dots and underscores, rather than anywhere. */
export function breakable(name) {
  return name.split(/(?<=[._])/).flatMap((part) => [part, h("wbr")]);
}

/** A sentence that may have `names` in backticks, which are set as code. */
export function sentence(text) {
  return text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? h("code", part) : part));
}

/** Anything but a web address, such as `javascript:`, stays text. */
export function outsideLink(url, label = url) {
  return /^https?:\/\//i.test(url) ? h("a", { href: url, rel: "noreferrer" }, label) : url;
}
