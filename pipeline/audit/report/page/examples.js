// The gallery that a bar or an underlined number opens.
"use strict";

const gallery = document.getElementById("examples");
const galleryLayers = { outlines: true, marks: true };
let galleryViewers = [];

function exampleFigure(example, task) {
  const ground = typeof example === "string" ? filmGround(example, task) : example;
  const box = element("div", { class: "still", title: "Open in the viewer" });
  const open = () => (typeof example === "string" ? lookUp(example, task) : showDetail(ground.title, [ground], ground.films.at(-1).image_id));
  box.addEventListener("click", open);
  const viewer = new Viewer(box, { interactive: false });
  viewer.show(panesOf(ground));
  galleryViewers.push(viewer);
  const caption = element("figcaption", {}, button(ground.title, open, { title: "Open in the viewer" }), ...groundText(ground));
  return element("figure", { class: ground.films.length > 1 ? "pair" : "" }, box, caption);
}

function setGalleryLayer(name, isShown = !galleryLayers[name]) {
  galleryLayers[name] = isShown;
  gallery.querySelector(`[data-layer=${name}]`).setAttribute("aria-pressed", isShown);
  for (const viewer of galleryViewers) viewer.setLayer(name, isShown);
}

function showExamples(opener) {
  const { title, task, examples } = DATA.sets[opener.dataset.set];
  galleryViewers = [];
  gallery.querySelector("h2").textContent = title;
  gallery.querySelector(".gallery").replaceChildren(...examples.map((example) => exampleFigure(example, task)));
  for (const [name, isShown] of Object.entries(galleryLayers)) setGalleryLayer(name, isShown);
  gallery.showModal();
  gallery.querySelector(".gallery").scrollTop = 0;
}

for (const toggle of gallery.querySelectorAll("[data-layer]")) {
  toggle.addEventListener("click", () => setGalleryLayer(toggle.dataset.layer));
}
for (const opener of document.querySelectorAll("[data-set]")) {
  opener.addEventListener("click", () => showExamples(opener));
  // A bar is no real button, so it does not get this by itself.
  opener.addEventListener("keydown", (event) => {
    if (!opener.matches("g") || !["Enter", " "].includes(event.key)) return;
    event.preventDefault();
    showExamples(opener);
  });
}
