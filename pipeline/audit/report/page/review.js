// Reviewing cases from the keyboard. Verdicts are kept in the browser until they are saved.
"use strict";

const STORE = `cxrforge-verdicts-${DATA.build}`;
const COLUMNS = ["token", "suite", "task", "image_id", "case_id", "verdict", "note"];
const desk = document.getElementById("review");
const note = document.getElementById("note");
const verdicts = remembered();
let position = 0;
let unsaved = false;

function remembered() {
  try {
    return JSON.parse(localStorage.getItem(STORE)) ?? {};
  } catch {
    return {};
  }
}

function record(changes) {
  const current = DATA.cases[position];
  const identity = Object.fromEntries(COLUMNS.map((column) => [column, current[column] ?? ""]));
  verdicts[current.token] = { ...identity, ...verdicts[current.token], ...changes };
  unsaved = true;
  try {
    localStorage.setItem(STORE, JSON.stringify(verdicts));
  } catch {
    // Storage is off, so the warning on leaving the page is the only guard.
  }
}

function turnView(turn) {
  const images = turn.images.map(({ film, picture, full }) => {
    const image = element("img", { src: (film ? FILMS.get(film).picture : picture) ?? "", alt: film ?? "overlay", loading: "lazy" });
    return full ? element("a", { href: full, target: "_blank" }, image) : image;
  });
  const place = [turn.path, turn.stage && `stage ${turn.stage}`].filter(Boolean).join(", ");
  return element("div", { class: "turn" },
    element("p", { class: "quiet" }, place), ...images,
    element("p", {}, turn.prompt), element("p", { class: "key" }, `Key: ${turn.key}`));
}

function show(wanted) {
  position = Math.max(0, Math.min(DATA.cases.length - 1, wanted));
  const current = DATA.cases[position];
  const given = verdicts[current.token] ?? {};
  const claims = current.suite === "xpcr" ? current.turns : current.turns.slice(0, 1);
  desk.querySelector("h2").textContent = `Case ${position + 1} of ${DATA.cases.length}: ${current.suite}, ${current.task}`;
  desk.querySelector(".gallery").replaceChildren(...current.films.map((id) => filmFigure(id, current.measured, current.boxes)));
  document.getElementById("claim").replaceChildren(
    ...claims.flatMap((turn) => [element("p", {}, turn.question), element("p", { class: "key" }, turn.key)]),
    element("p", { class: "quiet" }, current.thresholds && `Threshold: ${current.thresholds}`));
  document.getElementById("conversation").replaceChildren(...current.turns.map(turnView));
  for (const verdict of ["accept", "reject"]) {
    document.getElementById(verdict).setAttribute("aria-pressed", given.verdict === verdict);
  }
  note.value = given.note ?? "";
  const done = DATA.cases.filter(({ token }) => verdicts[token]?.verdict).length;
  document.getElementById("progress").textContent =
    `${done} of ${DATA.cases.length} judged. Save the verdicts, and put the file in the build's reviews folder.`;
  desk.querySelector("aside").scrollTop = 0;
}

function decide(verdict) {
  record({ verdict, order: 1 + Math.max(0, ...Object.values(verdicts).map((row) => row.order ?? 0)) });
  show(position + 1);
}

function undo() {
  // A verdict moves on, so the one to take back is often not on screen.
  const judged = DATA.cases.filter(({ token }) => verdicts[token]?.verdict);
  if (!judged.length) return;
  if (!judged.includes(DATA.cases[position])) {
    judged.sort((a, b) => (verdicts[a.token].order ?? 0) - (verdicts[b.token].order ?? 0));
    position = DATA.cases.indexOf(judged.at(-1));
  }
  record({ verdict: "" });
  show(position);
}

function csvCell(text) {
  // A spreadsheet would run a cell that starts like a formula.
  return `"${(/^[=+\-@\t\r]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
}

function save() {
  const rows = Object.values(verdicts).filter((row) => row.verdict || row.note);
  const lines = [COLUMNS, ...rows.map((row) => COLUMNS.map((column) => csvCell(row[column])))];
  const file = new Blob(["\ufeff", lines.map((cells) => cells.join(",")).join("\r\n"), "\r\n"], { type: "text/csv" });
  element("a", { href: URL.createObjectURL(file), download: "verdicts.csv" }).click();
  unsaved = false;
}

const ACTIONS = [
  ["accept", "a", () => decide("accept")],
  ["reject", "r", () => decide("reject")],
  ["clear", "u", undo],
  ["previous", "arrowleft", () => show(position - 1)],
  ["next", "arrowright", () => show(position + 1)],
  ["note", "n", () => note.focus()],
  ["save", "s", save],
];
for (const [id, , action] of ACTIONS) document.getElementById(id).addEventListener("click", action);
document.addEventListener("keydown", (event) => {
  if (!desk.open) return;
  const leavesNote = event.target === note && ["Enter", "Escape"].includes(event.key);
  const action = leavesNote ? () => note.blur() : !isTyping(event) && ACTIONS.find(([, key]) => key === event.key.toLowerCase())?.[2];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat) action();
});
note.addEventListener("input", () => record({ note: note.value }));
window.addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
document.getElementById("start-review")?.addEventListener("click", () => {
  show(Math.max(0, DATA.cases.findIndex(({ token }) => !verdicts[token]?.verdict)));
  desk.showModal();
});
