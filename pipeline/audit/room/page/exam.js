// Sitting an exam. The server holds the keys and decides which question follows.

import { button, byId, count, element, fill, isTyping, paragraph, showFault, showScreen } from "./dom.js";
import { Drawing } from "./drawing.js";
import { Films } from "./films.js";
import { get, save } from "./server.js";

export const CONTROLS = [
  ["Exam: choose, and answer", "the option's letter, then Enter"],
  ["Exam: ruler, angle, box; remove the last", "R, T, B; Delete"],
];
const LETTERS = "ABCDEFGHIJKLMNOPQRSTUVWXYZ";

const form = byId("answer");
const films = new Films(byId("exam-films"), { onMove: ({ id, x, y, film }) => drawingOn(film).move(id, x, y) });
// By picture, so that a measurement is still there when a later question asks for it.
let drawings = new Map();
let current;

export function leave() {
  current = undefined;
}

export async function openExam({ id }, isCurrent) {
  const state = await get(`exams/${Number(id)}`);
  if (isCurrent()) await show(state);
}

async function show({ exam, turn }) {
  if (!turn) return showEnd(exam);
  const opened = (current = { exam, turn });
  if (!turn.history.length) drawings = new Map();
  showScreen("exam", `Exam, ${turn.suite}: case ${count(turn.cases_begun)} of ${count(exam.cases)}`);
  form.dataset.step = turn.step;
  fill(form, paragraph(turn.question, "question"), fields(turn), element("p", { class: "links", id: "picture-sets" }), history(turn));
  form.scrollTop = 0;
  const tool = (text, kind, key) => button(text, () => draw(kind), { key, id: `add-${kind}` });
  fill(byId("exam-tools"),
    turn.box_frame && tool("Box", "box", "B"), tool("Ruler", "ruler", "R"), tool("Angle", "angle", "T"),
    button("Remove last", () => draw(), { id: "remove-last" }));
  showSubmit();
  opened.isVisible = await showPictures(turn.shown_turn);
  if (current === opened) showSubmit();
}

function showEnd(exam) {
  current = undefined;
  fill(byId("listing"),
    element("h1", {}, exam.state === "finished" ? "You have finished the exam" : "This exam was ended early"),
    paragraph(`Your answers are kept as the run ${exam.run}, in the build's folder.`),
    element("a", { href: "#", class: "button" }, "Back to the reading room"));
  showScreen("listing");
}

function fields({ options, takes_several, values, takes_confidence, box_frame }) {
  const number = (text, attributes) => element("label", { class: "number" }, text, " ", element("input", { type: "number", step: "any", ...attributes }));
  return [
    takes_several && paragraph("Choose every option that applies.", "quiet"),
    element("div", { class: "choices" }, options.map((text, at) => element("label", { class: "choice" },
      element("input", { type: takes_several ? "checkbox" : "radio", name: "letters", value: LETTERS[at] }), element("kbd", {}, LETTERS[at]), text))),
    box_frame && [
      paragraph("Add a box for each, and drag its corners into place.", "quiet"),
      element("label", { class: "choice" }, element("input", { type: "checkbox", name: "none" }), element("kbd", {}, "N"), "There is none"),
    ],
    values.map((name) => number(name, { name: "values", required: true })),
    takes_confidence && number("How sure are you, in percent? (optional)", { name: "confidence", min: 0, max: 100 }),
  ];
}

const history = (turn) => turn.history.length > 0 && [
  element("h3", {}, "Earlier in this case"),
  turn.history.map(({ question, answer }, at) =>
    element("section", { class: "turn" }, paragraph(`${at + 1}. ${question}`, "quiet"), paragraph(`You: ${answer}`))).reverse(),
];

function showPictures(wanted) {
  const { exam, turn } = current;
  current.names = turn.pictures.find((set) => set.turn === wanted)?.names ?? [];
  current.shownTurn = wanted;
  const own = turn.history.length + 1;
  fill(byId("picture-sets"), turn.pictures.length > 1 && ["Pictures of", turn.pictures.map((set) =>
    button(set.turn === own ? "this question" : `question ${set.turn}`, () => showPictures(set.turn), { "aria-pressed": `${set.turn === wanted}` }))]);
  return films.show(current.names.map((name, at) => {
    const { points, lines } = drawingOn(at);
    const caption = current.names.length > 1 ? `Image ${at + 1}` : "";
    return { address: `exams/${exam.id}/pictures/${name}`, caption, geometry: { size: turn.box_frame, points, lines } };
  }));
}

function drawingOn(film) {
  const name = current.names[film];
  if (!drawings.has(name)) drawings.set(name, new Drawing());
  return drawings.get(name);
}

/** With no kind, removes the last shape. */
function draw(kind) {
  if (!films.viewer.active) return;
  const { focus } = films.viewer;
  const point = kind ? drawingOn(focus.film).add(kind, focus) : drawingOn(focus.film).removeLast();
  if (kind === "box") form.elements.none.checked = false;
  showPictures(current.shownTurn);
  if (point) films.viewer.focusPoint(point, focus.film);
  showSubmit();
}

function answer() {
  const given = new FormData(form);
  const confidence = given.get("confidence");
  const boxes = current.turn.box_frame && current.names && !given.has("none") ? drawingOn(0).boxes : [];
  const letters = given.getAll("letters");
  if (!(letters.length || boxes.length || given.has("none"))) return undefined;
  return { step: current.turn.step, letters, boxes, values: given.getAll("values").map(Number), confidence: confidence ? confidence / 100 : null };
}

function showSubmit() {
  byId("submit").disabled = !current?.isVisible || current.isSending || !answer();
}

async function submit(event) {
  event.preventDefault();
  const opened = current;
  if (byId("submit").disabled) return;
  const given = answer();
  opened.isSending = true;
  showSubmit();
  try {
    const state = await save(`exams/${opened.exam.id}/answer`, {}, () => given);
    showFault("");
    if (current === opened) await show(state);
  } catch (error) {
    if (error.isOutdated) await openExam(opened.exam, () => current === opened);
    showFault(`Not saved. ${error.message}`);
    opened.isSending = false;
    showSubmit();
  }
}

export function handleKey(event) {
  if (!current || event.ctrlKey || event.metaKey) return;
  if (event.key === "Enter" && event.repeat) return event.preventDefault();
  if (isTyping(event)) return;
  const letter = event.key.toUpperCase();
  const option = [...form.querySelectorAll("[name=letters]")].find((input) => input.value === letter);
  const tools = { R: "add-ruler", T: "add-angle", B: "add-box", DELETE: "remove-last", BACKSPACE: "remove-last" };
  const submits = letter === "ENTER" && !event.target.matches("button, a");
  const control = option ?? (letter === "N" ? form.elements.none : byId(submits ? "submit" : tools[letter]));
  if (!control || event.altKey) return films.viewer.handleKey(event);
  event.preventDefault();
  if (!event.repeat) control.click();
}

form.addEventListener("input", showSubmit);
form.addEventListener("submit", submit);
