// Building the page. Data is only ever set as text, never as markup.

export const byId = (id) => document.getElementById(id);

/** Attributes that start with "on" are listeners. False and missing values are left out. */
export function element(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== false && value != null) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, ...children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

export const paragraph = (text, kind) => text && element("p", { class: kind }, text);

export const button = (text, onclick, { key, ...attributes } = {}) =>
  element("button", { type: "button", onclick, ...attributes }, text, key && [" ", element("kbd", {}, key)]);

export const route = (name, values) => `#${name}?${new URLSearchParams(values)}`;

export const count = (number) => number.toLocaleString("en");

export const isTyping = (event) => event.target.matches("textarea, select, input:not([type=range], [type=checkbox], [type=radio])");

export function showScreen(id, where = "") {
  for (const screen of document.querySelectorAll("main")) screen.hidden = screen.id !== id;
  byId("where").textContent = where;
}

export function showFault(message) {
  byId("fault").textContent = message;
  byId("fault").hidden = !message;
}
