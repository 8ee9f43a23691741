// Finds a film or a case by its id, and shows it in the viewer.
"use strict";

const detail = document.getElementById("detail");
const detailDisplay = new Display(detail);
const BRIEFS = new Map(DATA.briefs.map((brief) => [brief.id, brief]));
const CASES = new Map(DATA.cases.map((each) => [each.case_id, each]));
const MOST_SUGGESTIONS = 12;
const NO_PICTURE = "The report holds only a sample of the films, and this is not among them.";

function showDetail(title, grounds, id, about = [], first = 0) {
  detail.querySelector("h2").textContent = title;
  detail.querySelector(".about").replaceChildren(...about);
  detail.querySelector(".explain").replaceChildren(...explainHint(id));
  if (!detail.open) detail.showModal();
  detailDisplay.show(grounds, first);
  detail.querySelector("aside").scrollTop = 0;
  // In a case the question stays in sight; a film's twelve findings need scrolling.
  if (first) detailDisplay.choices[first].scrollIntoView({ block: "center" });
}

function claimText(claims) {
  return claims.flatMap(({ question, key }) => [element("p", {}, question), element("p", { class: "key" }, key)]);
}

function linksTo(pairs) {
  return element("ul", {}, ...pairs.map(([text, id]) => element("li", {}, button(text, () => lookUp(id), { class: "link" }))));
}

function showCase(found, id) {
  const turn = DATA.queue.flatMap(({ turns }) => turns).find(({ item_id }) => item_id === id.toLowerCase());
  const about = turn ? claimText([{ question: turn.prompt, key: `Key: ${turn.key}` }]) : claimText(found.claims);
  if (!turn && id.toLowerCase() !== found.case_id) about.unshift(...paragraphs(["This is the case that the id belongs to. The command below shows the item itself."], "quiet"));
  if (!found.grounds.some(isPictured)) about.push(...paragraphs([NO_PICTURE], "quiet"));
  showDetail(`${found.name}: case ${found.case_id}`, found.grounds, id, about);
}

function showFilm(id, task) {
  const [film, brief] = [FILMS.get(id), BRIEFS.get(id)];
  const cases = DATA.cases.filter(({ grounds }) => grounds.some(({ films }) => films.some(({ image_id }) => image_id === id)));
  const about = cases.length
    ? [...paragraphs(["It is in these cases:"]), linksTo(cases.map(({ name, case_id }) => [name, case_id]))]
    : paragraphs([DATA.lacks ? "It is in none of the cases that this page lists." : "It is in no case."]);
  about.push(...paragraphs(film ? brief?.lines ?? [] : [brief.facts, ...brief.lines]), ...paragraphs([!film && NO_PICTURE], "quiet"));
  const tasks = film ? [null, ...Object.keys(film.tasks)] : [];
  showDetail(`Film ${id}`, tasks.map((name) => filmGround(id, name)), id, about, Math.max(0, tasks.indexOf(task)));
}

/** By id, or else by the longest end of a path, whatever its extension, or else by part of an id. */
function filmsNamed(text) {
  const ids = [...new Set([...FILMS.keys(), ...BRIEFS.keys()])];
  if (ids.includes(text)) return { ids: [text], isSure: true };
  const parts = text.toLowerCase().replace(/\.\w{2,5}$/, "").split(/[\\/]/);
  for (const end of parts.map((_, at) => parts.slice(at).join("/"))) {
    const found = ids.filter((id) => `/${id.toLowerCase()}`.endsWith(`/${end}`));
    if (found.length) return { ids: found, isSure: found.length === 1 };
  }
  return { ids: [...ids, ...CASES.keys()].filter((id) => id.toLowerCase().includes(text.toLowerCase())), isSure: false };
}

function lookUp(typed, task = null) {
  const text = FILMS.has(typed) ? typed : typed.trim().replace(/^["']|["']$/g, "");
  // An item's id starts with its case's.
  const found = CASES.get(text.toLowerCase().split("-")[0]);
  if (found) return showCase(found, text);
  const { ids, isSure } = filmsNamed(text);
  if (isSure) return showFilm(ids[0], task);
  const about = ids.length
    ? [...paragraphs([`${ids.length.toLocaleString("en")} ids fit, such as:`]), linksTo(ids.slice(0, MOST_SUGGESTIONS).map((id) => [id, id]))]
    : paragraphs([DATA.lacks ? "This page lists only part of so large a build, and that id is not in it." : "No film of this build, and no case of this release, has that id."]);
  return showDetail(`Look-up: ${text}`, [], text, about);
}

document.getElementById("look-up").addEventListener("submit", (event) => {
  event.preventDefault();
  lookUp(event.target.querySelector("input").value);
});
for (const link of document.querySelectorAll("[data-look-up]")) {
  link.addEventListener("click", () => lookUp(link.dataset.lookUp, link.dataset.task));
}
