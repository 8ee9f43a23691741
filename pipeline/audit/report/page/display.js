// Films in the viewer, beside what their key rests on. Data is only ever set as text.
"use strict";

const FILMS = new Map(DATA.films.map((film) => [film.id, film]));
const WITHOUT_A_TASK = ["right_lung", "left_lung"];

function element(tag, attributes, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function button(text, action, attributes = {}) {
  const node = element("button", { type: "button", ...attributes }, text);
  node.addEventListener("click", action);
  return node;
}

function paragraphs(lines, kind = "") {
  return lines.filter(Boolean).map((line) => element("p", { class: kind }, line));
}

/** One film's finding, in the form that grounds.py gives a case's. With no task, the whole film's QC. */
function filmGround(id, task) {
  const film = FILMS.get(id);
  const reading = film.tasks[task];
  const leftOut = reading?.left_out ?? film.left_out;
  return {
    title: reading?.title ?? `The whole film: ${film.failed.length ? "failed" : "passed"} QC`,
    lines: [...(reading?.lines ?? []), leftOut && `It is no case: ${leftOut}.`],
    failed: [...film.failed, ...(reading?.failed ?? [])],
    films: [{ image_id: id, role: "", boxes: [] }],
    task: reading && task,
  };
}

function isPictured(ground) {
  return ground.films.length > 0 && ground.films.every(({ image_id }) => FILMS.has(image_id));
}

/** What `Viewer.show` takes. */
function panesOf(ground) {
  return ground.films.map(({ image_id, role, boxes }) => {
    const { picture, geometry, tasks } = FILMS.get(image_id);
    const names = (DATA.structures[ground.task] ?? WITHOUT_A_TASK).filter((name) => geometry.outlines[name]);
    const outlines = Object.fromEntries(names.map((name) => [name, geometry.outlines[name]]));
    return { src: picture, caption: role, geometry: { ...geometry, outlines, boxes, ...tasks[ground.task]?.marks } };
  });
}

function groundText(ground) {
  const films = ground.films.map(({ image_id, role }) =>
    element("p", { class: "quiet" }, role && `${role}: `, element("span", { class: "film-id" }, image_id), FILMS.get(image_id)?.facts ? ` (${FILMS.get(image_id).facts})` : ""));
  return [...paragraphs(ground.lines), ...paragraphs(ground.failed ?? [], "failed"), ...films];
}

function explainHint(id) {
  const quoted = /^[\w./:][\w./:-]*$/.test(id) ? id : `'${id.replaceAll("'", "'\\''")}'`;
  return ["For everything behind it, run ", element("code", {}, `cxrforge explain DIR ${quoted}`), ", where DIR is the build's folder."];
}

/** A viewer with a list of grounds beside it. Choosing one draws its films and marks. */
class Display {
  constructor(root) {
    this.box = root.querySelector(".light-box");
    this.list = root.querySelector(".grounds");
    this.viewer = new Viewer(this.box);
  }

  show(grounds, first = 0) {
    this.grounds = grounds;
    this.choices = grounds.map((ground, at) =>
      isPictured(ground) ? button(ground.title, () => this.choose(at)) : element("strong", {}, ground.title));
    this.list.replaceChildren(...grounds.map((ground, at) =>
      element("section", { class: "ground" }, this.choices[at], ...groundText(ground))));
    this.box.hidden = !grounds.some(isPictured);
    if (!this.box.hidden) this.choose(isPictured(grounds[first]) ? first : grounds.findIndex(isPictured));
  }

  choose(chosen) {
    this.showPanes(panesOf(this.grounds[chosen]));
    this.choices[chosen].setAttribute("aria-pressed", true);
  }

  /** Any pictures, such as a question's overlays. */
  showPanes(panes) {
    for (const choice of this.choices) if (choice.matches("button")) choice.setAttribute("aria-pressed", false);
    this.box.hidden = false;
    this.viewer.show(panes);
  }
}
