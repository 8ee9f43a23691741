// The keyboard. In the review, a letter is a shortcut only if it stands alone: a word goes to the note.
"use strict";

// Letters that follow each other more closely than this are one word.
const WORD_GAP_MS = 700;
const LONE_KEYS = { a: () => decide("accept"), r: () => decide("reject"), n: () => note.focus() };
// These judge nothing, so they may follow another shortcut at once.
const HARMLESS_KEYS = { u: undo, s: save };
const MOVES = { ArrowLeft: -1, ArrowRight: 1, Enter: 1 };
// The word being typed outside the note, and the case's verdict from before its first letter.
let word = null;

function noteKey(event) {
  const isJudged = verdicts.verdictOn(currentCase().token);
  const movesOn = (event.key === "Enter" && isJudged) || (event.key in MOVES && event.key !== "Enter" && !note.value);
  if (event.isComposing || !(movesOn || ["Enter", "Escape"].includes(event.key))) return;
  event.preventDefault();
  if (movesOn && !event.repeat) go(position + MOVES[event.key]);
  else byId("case").focus();
}

function letterKey(event) {
  const { token } = currentCase();
  const continues = word?.token === token && event.timeStamp - word.time < WORD_GAP_MS;
  if (event.key === " " && !continues) return;
  if (!continues) word = { token, text: "", before: verdicts.stored(token), layers: { ...reviewDisplay.viewer.layers } };
  Object.assign(word, { text: word.text + event.key, time: event.timeStamp });
  const letter = event.key.toLowerCase();
  const action = HARMLESS_KEYS[letter] ?? (continues ? undefined : LONE_KEYS[letter]);
  if (reviewDisplay.viewer.handleKey(event)) return;
  event.preventDefault();
  if (event.repeat) return;
  if (action) action();
  else moveWordToNote();
}

/** Its first letters were taken for shortcuts, so what they did is undone. */
function moveWordToNote() {
  const { token, text, before, layers } = word;
  const { viewer } = reviewDisplay;
  // A verdict that a stray S has saved is in a file, and must be taken back in the next one.
  const { wasSaved, verdict } = verdicts.get(token);
  verdicts.put(token, { ...before, wasSaved: wasSaved || before?.wasSaved });
  if (wasSaved && verdict && !verdicts.verdictOn(token)) verdicts.takeBack(currentCase());
  for (const [name, isShown] of Object.entries(layers)) viewer.setLayer(name, isShown);
  if (/i/i.test(text)) viewer.setGrey({ isInverted: false });
  writeNote([verdicts.get(token).note, text].filter(Boolean).join(" "));
  note.focus();
  word = null;
}

function reviewKey(event) {
  if (review.dataset.view === "naming") return;
  if (event.target === note) return noteKey(event);
  if (event.key.length === 1 && currentCase()) return letterKey(event);
  if (event.key !== "Shift") word = null;
  if (currentCase() && reviewDisplay.viewer.handleKey(event)) return;
  const pressesButton = event.key === "Enter" && event.target.matches("button");
  if (event.key in MOVES && !pressesButton) {
    event.preventDefault();
    if (!event.repeat) go(position + MOVES[event.key]);
  } else if (event.key.toLowerCase() === "s" && !event.repeat) {
    save();
  }
}

document.addEventListener("keydown", (event) => {
  // Many keyboards need AltGr for a bracket, which some browsers report as Ctrl and Alt.
  if (event.metaKey || event.ctrlKey !== event.altKey) return;
  const layer = { m: "outlines", l: "marks" }[event.key.toLowerCase()];
  if (detail.open) detailDisplay.viewer.handleKey(event);
  else if (review.open) reviewKey(event);
  else if (gallery.open && layer) setGalleryLayer(layer);
});
