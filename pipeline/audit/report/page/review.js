// The offline review. A verdict never moves on by itself, so no click or key can judge an unseen case.
"use strict";

const byId = (id) => document.getElementById(id);
const review = byId("review");
const note = byId("note");
const reviewDisplay = new Display(review);
const PAST_TENSE = { accept: "accepted", reject: "rejected" };
const UNNAMED = "unnamed";
let verdicts = null;
// One past the last case is the overview.
let position = 0;

const currentCase = () => (review.dataset.view === "case" ? DATA.queue[position] : undefined);

function firstLeft() {
  const at = DATA.queue.findIndex(({ token }) => !verdicts.verdictOn(token));
  return at < 0 ? DATA.queue.length : at;
}

function askName() {
  review.dataset.view = "naming";
  review.querySelector("h2").textContent = "Who is reading?";
  byId("reader").value = verdicts?.reader ?? "";
  byId("reader").focus();
}

function startAs(reader) {
  verdicts = new Verdicts(reader);
  storage.set(`${PREFIX}reader`, reader);
  go(firstLeft());
}

function go(wanted) {
  position = Math.max(0, Math.min(DATA.queue.length, wanted));
  const current = DATA.queue[position];
  review.dataset.view = current ? "case" : "summary";
  review.querySelector("h2").textContent = current ? `Case ${position + 1} of ${DATA.queue.length}: ${current.name}` : `Overview for ${verdicts.reader}`;
  if (current) {
    byId("claim").replaceChildren(...claimText(current.claims), ...paragraphs([earlierVerdict(current)], "quiet"));
    byId("conversation").replaceChildren(...current.turns.map(turnView));
    review.querySelector(".explain").replaceChildren(...explainHint(current.case_id));
    reviewDisplay.show(current.grounds);
    review.querySelector("aside").scrollTop = 0;
  }
  byId(review.dataset.view).focus();
  refresh();
}

function earlierVerdict({ token }) {
  const entry = verdicts.stored(token);
  if (!PAST_TENSE[entry?.verdict] || verdicts.isCurrent(entry)) return "";
  return `You ${PAST_TENSE[entry.verdict]} this on ${entry.time.slice(0, 10)} and saved it, but this build does not have that verdict.`;
}

function turnView({ place, prompt, key, images }) {
  const panes = images.map(({ film, picture }, at) => ({
    src: film ? FILMS.get(film)?.picture : picture,
    caption: images.length > 1 ? `Image ${at + 1}` : "",
  }));
  const thumbnails = panes.filter(({ src }) => src).map((pane) => button(
    element("img", { src: pane.src, alt: pane.caption || "The question's image", loading: "lazy" }),
    () => reviewDisplay.showPanes([pane]), { class: "thumbnail", title: "Show in the viewer" }));
  return element("div", { class: "turn" }, ...paragraphs([place], "quiet"), ...thumbnails, ...claimText([{ question: prompt, key: `Key: ${key}` }]));
}

/** Everything that depends on the verdicts, which another tab may change too. */
function refresh(news = "") {
  const current = currentCase();
  const given = current ? verdicts.verdictOn(current.token) : "";
  const judged = DATA.queue.map(({ token }) => verdicts.verdictOn(token)).filter(Boolean);
  const left = DATA.queue.length - judged.length;
  for (const verdict of Object.keys(PAST_TENSE)) byId(verdict).setAttribute("aria-pressed", given === verdict);
  for (const id of ["accept", "reject", "next", "note"]) byId(id).disabled = !current;
  byId("clear").disabled = !given;
  byId("previous").disabled = position === 0;
  const text = (current && verdicts.get(current.token).note) || "";
  if (note.value !== text) note.value = text;

  const { unsaved } = verdicts;
  const count = left ? `${judged.length} of ${DATA.queue.length} judged by ${verdicts.reader}` : `Done: all ${judged.length} cases are judged`;
  byId("progress").textContent = `${count}${unsaved ? `; ${unsaved} not saved yet` : ""}. ${news || (given && `This one is ${PAST_TENSE[given]}.`)}`;
  byId("save").classList.toggle("urgent", unsaved > 0 && (!left || !current));
  if (!current) showSummary(judged, left);
}

function showSummary(judged, left) {
  const rejected = judged.filter((verdict) => verdict === "reject").length;
  const state = left ? `${left} of ${DATA.queue.length} cases ${left === 1 ? "is" : "are"} left` : "The queue is done";
  byId("tally").textContent = DATA.queue.length ? `${state}. You accepted ${judged.length - rejected} and rejected ${rejected}.` : "There are no cases to review.";
  byId("resume").hidden = !left;
  const own = DATA.verdicts.filter(({ reader }) => [verdicts.reader, UNNAMED].includes(reader));
  const table = element("table", {}, ...own.map(standingRow));
  byId("standing").replaceChildren(...(own.length ? [element("h3", {}, "Verdicts that the build already has"), element("div", { class: "wide" }, table)] : []));
}

function standingRow(standing) {
  const { token, name, image_id, verdict, reader, time } = standing;
  const entry = verdicts.get(token);
  const isWithdrawn = entry.verdict === "withdrawn" && entry.reader === reader;
  const action = () => {
    verdicts.change(standing, { verdict: isWithdrawn ? verdict : "withdrawn", reader, time, note: standing.note });
    refresh();
  };
  const cells = [
    button(isWithdrawn ? "Restore" : "Take back", (event) => event.detail > 1 || action()),
    isWithdrawn ? "taken back" : `${PAST_TENSE[verdict]}${reader === UNNAMED ? " in a file with no name" : ""}`,
    name, button(image_id, () => lookUp(image_id, standing.task), { class: "link" }), time.slice(0, 10), standing.note,
  ];
  return element("tr", {}, ...cells.map((cell) => element("td", {}, cell)));
}

function decide(verdict) {
  if (!currentCase()) return;
  if (verdicts.verdictOn(currentCase().token) !== verdict) verdicts.change(currentCase(), { verdict });
  // On a touch screen, the keyboard would cover the film.
  if (verdict === "reject" && !matchMedia("(pointer: coarse)").matches) note.focus();
  refresh();
}

function undo() {
  if (!currentCase() || !verdicts.verdictOn(currentCase().token)) return;
  verdicts.takeBack(currentCase());
  byId("case").focus();
  refresh("This one's verdict was taken back.");
}

function writeNote(text) {
  verdicts.change(currentCase(), { note: text });
  refresh();
}

function save() {
  refresh(verdicts.rows.length ? `Saved as ${verdicts.save()}.` : "There is nothing to save.");
}

const REVIEW_BUTTONS = {
  accept: () => decide("accept"),
  reject: () => decide("reject"),
  clear: undo,
  previous: () => go(position - 1),
  next: () => go(position + 1),
  save,
  overview: () => go(DATA.queue.length),
  resume: () => go(firstLeft()),
  rename: askName,
};
for (const [id, action] of Object.entries(REVIEW_BUTTONS)) {
  byId(id).addEventListener("click", (event) => {
    if (event.detail > 1) return;
    // After a click, Enter and the space bar must not press the same button again.
    if (event.detail) byId(review.dataset.view).focus();
    action();
  });
  // The second half of a double click would otherwise take the focus from the note.
  byId(id).addEventListener("mousedown", (event) => event.preventDefault());
}
byId("naming").addEventListener("submit", (event) => {
  event.preventDefault();
  startAs(byId("reader").value.normalize().trim().replace(/\s+/g, " "));
});
note.addEventListener("input", () => writeNote(note.value));
window.addEventListener("storage", () => review.open && review.dataset.view !== "naming" && refresh());
window.addEventListener("beforeunload", (event) => verdicts?.unsaved && event.preventDefault());
byId("start-review")?.addEventListener("click", () => {
  const reader = verdicts?.reader ?? storage.get(`${PREFIX}reader`);
  review.showModal();
  if (reader) startAs(reader);
  else askName();
});
