// Verifying and correcting one case after another.

import { byId, count, element, fill, isTyping, paragraph, route, showFault, showScreen } from "./dom.js";
import { Films } from "./films.js";
import { groundViews, keyPanel, landmarkTools, questionPanel } from "./panel.js";
import { get, picture, post, save } from "./server.js";

export const QUEUES = {
  random: "Random sample",
  priority: "Abnormal and uncertain first",
  failed: "Failed QC",
  adjudication: "Disagreements",
  mine: "Your verdicts and corrections",
  id: "Found by id",
};
export const CONTROLS = [
  ["Give your own answer, or skip it", "1 to 9, or K"],
  ["Accept and go on", "A"],
  ["Reject, write why, and go on", "R, then Enter"],
  ["Write a note", "N"],
  ["Take back this verdict, or your last", "U"],
  ["Previous and next case", "← and →"],
  ["Move a landmark", "drag it; or C to choose, arrow keys to move (Shift: further), Esc to let go"],
  ["It cannot be seen; put it back", "X; Z"],
];
// Nobody reads a film in less, so an answer that comes sooner was meant for the case before.
const SETTLING_MS = 300;
// After a letter that is no shortcut, she is probably typing a note in the wrong place.
const TYPING_MS = 1500;

export const answersFirst = {
  get: () => localStorage.getItem("answers-first") !== "false",
  set: (value) => localStorage.setItem("answers-first", value),
};

const note = byId("note");
const films = new Films(byId("verify-films"), { onMove: moveLandmark, onSelect: (id) => showSelected(landmarkName(id)) });
const actions = { look: (shown) => films.show(shown), select: selectLandmark, correct };
const fetchedAhead = new Map();
// The case on screen. Whatever awaits the server keeps its own reference, and checks it afterwards.
let current;
let lastJudged;
let typingUntil = 0;

const landmarkName = (id) => id.slice(id.indexOf(".") + 1);
const aheadKey = ({ task, image_id }) => `${task} ${image_id}`;
const goTo = (name, order = current.query.order) => name && (location.hash = route("case", { order, ...name }));

export function leave() {
  current = undefined;
  showControls();
}

export async function openQueue({ order, task = "" }, isCurrent) {
  const place = await get("queue", { order, task });
  if (!isCurrent()) return;
  const first = order === "mine" ? place.next : place.next_open;
  if (first) return location.replace(route("case", { order, ...first }));
  fill(byId("listing"),
    element("h1", {}, QUEUES[order]),
    paragraph(place.total ? `This queue is done: ${count(place.done)} of ${count(place.total)} have a verdict.` : "This queue has no cases."),
    element("p", { class: "links" },
      element("a", { href: "#", class: "button" }, "Back to the queues"),
      place.next && element("a", { href: route("case", { order, ...place.next }), class: "button" }, "Look through it again")));
  showScreen("listing");
}

export async function openCase({ order = "id", task, image_id }) {
  const opened = (current = { query: { order, task, image_id } });
  const ahead = fetchedAhead.get(aheadKey(opened.query));
  fetchedAhead.clear();
  note.blur();
  note.value = "";
  films.clear();
  fill(byId("case"));
  showScreen("verify", QUEUES[order]);
  opened.question = (await ahead) ?? (await get("case", opened.query));
  if (current !== opened) return;
  const isBlind = answersFirst.get() && !opened.question.was_shown && order !== "adjudication";
  const shown = films.show(opened.question.films);
  if (isBlind) fill(byId("case"), questionPanel(opened.question, (answer) => opened.isSettled && reveal(opened, answer)));
  showControls();
  await Promise.all([isBlind || reveal(opened, null), shown]);
  if (current !== opened) return;
  opened.isVisible = await films.loading;
  setTimeout(() => {
    opened.isSettled = true;
    showControls();
  }, SETTLING_MS);
  await findPlace(opened);
  if (current === opened) fetchAhead(opened.place.next_open ?? opened.place.next);
}

function fetchAhead(name) {
  if (!name) return;
  const question = get("case", name).catch(() => undefined);
  fetchedAhead.set(aheadKey(name), question);
  question.then((found) => found?.films.forEach((film) => picture(film.address).catch(() => {})));
}

async function findPlace(opened) {
  opened.place = await get("queue", opened.query);
  if (current !== opened) return;
  const { position, total, done } = opened.place;
  const progress = total ? `: ${position ? `case ${count(position)} of ` : ""}${count(total)}, ${count(done)} done` : "";
  byId("where").textContent = QUEUES[opened.query.order] + progress;
  showControls();
}

/** Saves a change, and shows the case as the server now has it. Resolves to whether it was saved. */
async function change(opened, address, makeBody) {
  try {
    opened.key = await save(`case/${address}`, opened.query, makeBody);
    if (current === opened) showFault("");
    return true;
  } catch (error) {
    if (error.isOutdated && address !== "key") await reveal(opened, null);
    showFault(`Not saved. ${error.message}`);
    return false;
  } finally {
    if (current === opened && opened.key) showKey();
  }
}

const reveal = (opened, answer) => change(opened, "key", () => ({ answer }));

function showKey() {
  const { key } = current;
  fill(byId("case"), keyPanel(current, actions));
  // A save of an earlier nudge must not pull back a point that has moved on since.
  if (!current.movesUnsaved) films.show(key.grounds[0].films);
  if (document.activeElement !== note && !current.notesUnsaved) note.value = key.note;
  showControls();
}

function showControls() {
  const { key, place, isSettled, isVisible, isJudging } = current ?? {};
  for (const verdict of ["accept", "reject"]) {
    // A film that cannot be loaded can be rejected, but nobody can vouch for it.
    byId(verdict).disabled = !key || !isSettled || isJudging || (verdict === "accept" && !isVisible);
    byId(verdict).setAttribute("aria-pressed", key?.verdict === verdict && !key.is_lapsed);
  }
  for (const choice of document.querySelectorAll(".settles")) choice.disabled = !isSettled;
  note.disabled = !key;
  byId("take-back").disabled = !current || !(key?.verdict || lastJudged);
  byId("previous").disabled = !place?.previous;
  byId("next").disabled = !place?.next;
  byId("status").textContent = current ? status(current) : "";
}

function status({ key, place }) {
  if (!key) return "";
  if (key.is_lapsed) return `You ${key.verdict}ed this case before it changed. Please judge it again.`;
  const isDone = place?.total && place.done === place.total && current.query.order !== "mine";
  if (key.verdict) return `Saved: ${key.verdict}ed.${isDone ? " This queue is done." : ""}`;
  if (key.landmarks.some(({ state }) => state)) {
    return `Your correction is saved. ${key.keyed_answer ? "Accept the key if it is now right." : "With no key, the case leaves the release."}`;
  }
  return key.is_adjudicating ? "Your verdict here settles the case, unless you took part and a third reader has ruled." : "";
}

async function judge(verdict) {
  const opened = current;
  if (byId(verdict).disabled) return;
  opened.isJudging = true;
  // A rejection stays on screen, so that the reason lands on the right case.
  if (verdict === "reject" && !matchMedia("(pointer: coarse)").matches) note.focus();
  showControls();
  opened.judging = change(opened, "verdict", () => ({ verdict, token: opened.key.token }));
  if (await opened.judging) {
    lastJudged = opened.query;
    if (verdict === "accept" && current === opened && opened.place?.next_open) return goTo(opened.place.next_open);
    await findPlace(opened).catch((error) => showFault(error.message));
  }
  opened.isJudging = false;
  showControls();
}

async function takeBack() {
  const opened = current;
  const query = opened.key?.verdict ? opened.query : lastJudged;
  if (!query) return;
  lastJudged = undefined;
  const isHere = query === opened.query;
  if (!(await change(isHere ? opened : { query }, "verdict", () => ({ verdict: "withdrawn", token: "" })))) return;
  if (isHere) await findPlace(opened);
  else location.hash = route("case", query);
}

function saveNote() {
  const opened = current;
  opened.typed = note.value;
  // One save is on its way and one is waiting, which will take the newest text.
  if (opened.notesUnsaved > 1) return;
  opened.notesUnsaved = (opened.notesUnsaved ?? 0) + 1;
  let sent;
  save("case/note", opened.query, () => ({ note: (sent = opened.typed) }))
    .then(() => (opened.key.note = sent), (error) => showFault(`Your note was not saved. ${error.message}`))
    .finally(() => (opened.notesUnsaved -= 1));
}

async function leaveNote(goesOn) {
  const opened = current;
  note.blur();
  if (goesOn && (await opened.judging) && current === opened && opened.key.verdict) goTo(opened.place?.next_open);
}

async function correct(correction) {
  const opened = current;
  opened.movesUnsaved = (opened.movesUnsaved ?? 0) + 1;
  opened.edition = Symbol();
  await change(opened, "landmarks", () => correction);
  opened.movesUnsaved -= 1;
  if (current === opened && !opened.movesUnsaved) films.show(opened.key.grounds[0].films);
}

async function moveLandmark({ id, x, y, isFinal }) {
  const opened = current;
  const moves = { [landmarkName(id)]: [x, y] };
  if (!opened) return;
  if (isFinal) {
    opened.dragged = undefined;
    return correct({ moves });
  }
  // While she drags, one request at a time asks what the newest place would give.
  opened.dragged = moves;
  if (opened.isPreviewing) return;
  opened.isPreviewing = true;
  while (opened.dragged) {
    const { edition, dragged } = opened;
    opened.dragged = undefined;
    const key = await post("case/preview", opened.query, { moves: dragged }).catch(() => undefined);
    if (key && current === opened && opened.edition === edition) {
      fill(byId("grounds"), groundViews(key, actions));
      films.show(key.grounds[0].films);
    }
  }
  opened.isPreviewing = false;
}

function showSelected(name) {
  if (!current?.key?.is_measured) return;
  current.selected = name;
  fill(byId("landmarks"), landmarkTools(current.key, name, actions));
}

async function selectLandmark(name) {
  const { key, query } = current;
  showSelected(name);
  await films.show(key.grounds[0].films);
  films.viewer.focusPoint(`${query.task}.${name}`);
}

function selectNextLandmark(step) {
  const names = current.key?.landmarks.map(({ name }) => name) ?? [];
  const at = names.indexOf(current.selected);
  if (names.length) selectLandmark(names.at((at < 0 && step < 0 ? -1 : at + step) % names.length));
}

function shortcut(event) {
  const press = (id) => () => byId(id)?.click();
  const answers = Object.fromEntries([...document.querySelectorAll("#case .choice")].map((choice, at) => [at + 1, () => choice.click()]));
  return {
    ...answers,
    a: press("accept"), r: press("reject"), u: press("take-back"), k: press("show-key"), x: press("unseen"), z: press("put-back"),
    arrowleft: press("previous"), arrowright: press("next"),
    n: () => note.focus(),
    c: () => selectNextLandmark(event.shiftKey ? -1 : 1),
  }[event.key.toLowerCase()];
}

export function handleKey(event) {
  if (!current) return;
  if (event.target === note && ["Enter", "Escape"].includes(event.key) && !event.isComposing) return leaveNote(event.key === "Enter");
  if (isTyping(event)) return;
  const isCharacter = event.key.length === 1 && !event.ctrlKey && !event.metaKey && !event.altKey;
  if (!(isCharacter && event.timeStamp < typingUntil)) {
    if (films.viewer.handleKey(event) || event.ctrlKey || event.metaKey || event.altKey) return;
    const action = shortcut(event);
    if (action) {
      event.preventDefault();
      return event.repeat || action();
    }
    if (!isCharacter || !/\p{L}/u.test(event.key)) return;
  }
  typingUntil = event.timeStamp + TYPING_MS;
  byId("status").textContent = "That typing went nowhere. To write a note, wait a moment and press N.";
}

for (const verdict of ["accept", "reject"]) byId(verdict).addEventListener("click", (event) => event.detail > 1 || judge(verdict));
byId("take-back").addEventListener("click", (event) => event.detail > 1 || takeBack());
byId("previous").addEventListener("click", () => goTo(current.place.previous));
byId("next").addEventListener("click", () => goTo(current.place.next));
note.addEventListener("input", saveNote);
// Another tab may have changed the case meanwhile.
document.addEventListener("visibilitychange", () => !document.hidden && current?.key && reveal(current, null));
