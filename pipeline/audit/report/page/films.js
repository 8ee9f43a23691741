// Films with their overlays, and the dialog of examples. Data is only ever set as text.
"use strict";

const FILMS = new Map(DATA.films.map((film) => [film.id, film]));
const LAYERS = { masks: "Masks (M)", landmarks: "Landmarks (L)" };

function element(tag, attributes, ...children) {
  const isSvg = ["svg", "image", "g", "path", "circle", "rect", "title"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function filmFigure(id, task, boxes = []) {
  const film = FILMS.get(id);
  const [width, height] = film.size;
  const reading = film.tasks[task];
  const outlines = (DATA.structures[task] ?? ["right_lung", "left_lung", "heart"])
    .filter((name) => film.outlines[name])
    .map((name) => element("path", { d: film.outlines[name] }, element("title", {}, name)));
  const points = (reading?.points ?? []).map(([cx, cy, name]) =>
    element("circle", { cx, cy, r: width / 170 }, element("title", {}, name)));
  const frames = boxes.map(([x, y, right, bottom]) => element("rect", { x, y, width: right - x, height: bottom - y }));
  const pixels = film.picture ? [element("image", { href: film.picture, width, height, preserveAspectRatio: "none" })] : [];
  return element("figure", {},
    element("svg", { viewBox: `0 0 ${width} ${height}` }, ...pixels,
      element("g", { class: "masks" }, ...outlines),
      element("g", { class: "landmarks" }, ...points),
      element("g", { class: "boxes" }, ...frames)),
    element("figcaption", {},
      element("p", {}, element("strong", {}, film.id), ` ${film.facts}`),
      element("p", {}, reading ? `${task} ${reading.text}` : ""),
      ...[...film.failed, ...(reading?.failed ?? [])].map((text) => element("p", { class: "failed" }, text))));
}

function toggleLayer(layer) {
  const hidden = document.body.classList.toggle(`hide-${layer}`);
  for (const box of document.querySelectorAll(`input[name=${layer}]`)) box.checked = !hidden;
}

function isTyping(event) {
  return event.target.id === "note" || event.ctrlKey || event.metaKey || event.altKey;
}

function showExamples(target) {
  const opener = target.closest("[data-set]");
  if (!opener) return;
  const { title, task, films } = DATA.sets[opener.dataset.set];
  const dialog = document.getElementById("examples");
  dialog.querySelector("h2").textContent = title;
  dialog.querySelector(".gallery").replaceChildren(...films.map((id) => filmFigure(id, task)));
  dialog.showModal();
}

for (const place of document.querySelectorAll(".switches")) {
  for (const [layer, text] of Object.entries(LAYERS)) {
    const box = element("input", { type: "checkbox", name: layer, checked: "" });
    box.addEventListener("change", () => toggleLayer(layer));
    place.append(element("label", {}, box, text));
  }
}
document.addEventListener("click", (event) => showExamples(event.target));
document.addEventListener("keydown", (event) => {
  if (isTyping(event)) return;
  const layer = Object.keys(LAYERS).find((name) => name[0] === event.key.toLowerCase());
  if (layer) toggleLayer(layer);
  if (event.key === "Enter" && event.target.matches("g[data-set]")) {
    event.preventDefault();
    showExamples(event.target);
  }
});
