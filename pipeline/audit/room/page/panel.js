// The panel beside the film: a case's question, or its key and what that rests on.

import { button, element, paragraph, route } from "./dom.js";

const STATES = { moved: " (moved)", unseen: " (cannot be seen)", "": "" };

export function questionPanel(question, reveal) {
  return [
    heading(question),
    paragraph(question.question, "question"),
    element("div", { class: "choices" },
      question.answers.map((answer, at) => button(answer, () => reveal(answer), { key: at < 9 && `${at + 1}`, class: "choice settles" })),
      button(question.answers.length ? "Show the key without answering" : "Show the key", () => reveal(null), { key: "K", id: "show-key", class: "settles" })),
  ];
}

/** `actions` are `look(films)`, `select(name)` and `correct(change)`. */
export function keyPanel({ question, key, selected }, actions) {
  const turns = key.turns.map((turn) => turnView(turn, key, actions));
  const grounds = element("div", { id: "grounds" }, groundViews(key, actions));
  return [
    heading(question),
    key.is_measured && paragraph(question.question, "question"),
    key.answer && paragraph(`Your answer before the key: ${key.answer}`, "own-answer"),
    key.is_measured || !turns.length ? grounds : [turns, element("h3", {}, "What the key rests on"), grounds],
    key.is_adjudicating && [element("h3", {}, "What readers said"), key.others.map((other) => opinionView(other, actions))],
    key.is_measured && element("div", { id: "landmarks" }, landmarkTools(key, selected, actions)),
    key.is_measured && turns.length > 0 && element("details", {}, element("summary", {}, "The questions and keys as released"), turns),
  ];
}

const heading = ({ title, image_id }) => element("h2", {}, title, " ", element("span", { class: "quiet", id: "image-id" }, image_id));

export function groundViews({ keyed_answer, is_measured, grounds, warnings, turns }, { look }) {
  const hasOtherViews = grounds.length > 1 || turns.some((turn) => turn.films.length);
  return [
    is_measured && paragraph(keyed_answer ? `Key: ${keyed_answer}` : "It has no key, so no release will ask about it.", "key keyed"),
    grounds.map(({ title, lines, quote, films, cases }) => element("section", { class: "ground" },
      paragraph(title, "finding"),
      lines.map((line) => paragraph(line)),
      quote && element("blockquote", {}, quote),
      element("p", { class: "links" },
        hasOtherViews && button("Show on the film", () => look(films), { class: "link" }),
        cases.map(({ role, ...name }) =>
          element("a", { href: route("case", { order: "id", ...name }) }, role ? `Correct the ${role.toLowerCase()} film` : "Correct its landmarks"))))),
    warnings.map((warning) => paragraph(warning, "warning")),
  ];
}

function turnView({ place, question, options, key, films }, { is_measured }, { look }) {
  return element("section", { class: "turn" },
    paragraph(place, "quiet"),
    paragraph(question),
    element("ul", {}, (options.length ? options : key).map((option) =>
      element("li", key.includes(option) ? { class: "key" } : { class: "quiet" }, key.includes(option) ? `Key: ${option}` : option))),
    films.length > 0 && button(is_measured || films.length > 1 ? "Show its pictures" : "Show its picture", () => look(films), { class: "link" }));
}

export function landmarkTools({ landmarks }, selected, { select, correct }) {
  if (!landmarks.length) return paragraph("No landmarks were found that could be corrected.", "quiet");
  const chosen = landmarks.find(({ name }) => name === selected);
  const list = element("select", { "aria-label": "Landmark", onchange: () => select(list.value) },
    element("option", { value: "" }, "Choose a landmark…"),
    landmarks.map(({ name, label, state }) => element("option", { value: name, selected: name === selected }, label + STATES[state])));
  return [
    element("h3", {}, "Correct"),
    paragraph("Drag a ringed landmark. Or choose one with C, and move it with the arrow keys.", "quiet"),
    list,
    element("p", { class: "links" },
      button("Cannot be seen", () => correct({ moves: { [selected]: null } }), { key: "X", id: "unseen", disabled: !chosen || chosen.state === "unseen" }),
      button("Put back", () => correct({ restore: selected }), { key: "Z", id: "put-back", disabled: !chosen?.state }),
      button("Put all back", () => correct({ replaces_all: true }), { id: "put-all-back", disabled: !landmarks.some(({ state }) => state) })),
  ];
}

function opinionView({ reader, verdict, note, time, answer, key, adjudicates, is_person, moves }, { correct }) {
  const label = (abnormal) => (abnormal ? "abnormal" : "normal");
  const who = `${reader}${is_person ? "" : " (a model, which has no say)"}${adjudicates ? ", adjudicating," : ""}`;
  const moved = Object.keys(moves).length;
  return element("section", { class: "turn opinion" },
    paragraph(`${who} ${verdict}ed ${key === null ? "the key" : `“${label(key)}”`}${moved ? `, after correcting ${moved} of the landmarks` : ""}.`),
    answer !== null && paragraph(`Own answer before the key: ${label(answer)}.`),
    note && element("blockquote", {}, note),
    time && paragraph(new Date(time).toLocaleString(), "quiet"),
    moved > 0 && button("Use these landmarks", () => correct({ moves, replaces_all: true })));
}
