// Chooses the screen from the address, so that a reload or the Back button returns to it.

import { byId, element, fill, isTyping, route, showFault, showScreen } from "./dom.js";
import * as exam from "./exam.js";
import { showFound, showHome } from "./home.js";
import * as verify from "./verify.js";

const SCREENS = { find: showFound, queue: verify.openQueue, case: verify.openCase, exam: exam.openExam };
const DESKS = { verify, exam };

async function navigate() {
  const [name, query] = location.hash.slice(1).split("?");
  const address = location.hash;
  showFault("");
  for (const desk of Object.values(DESKS)) desk.leave();
  try {
    await (SCREENS[name] ?? showHome)(Object.fromEntries(new URLSearchParams(query)), () => location.hash === address);
  } catch (error) {
    if (location.hash !== address) return;
    showScreen("");
    showFault(error.message);
  }
}

function showHelp() {
  const rows = [...verify.CONTROLS, ...exam.CONTROLS, ...Viewer.CONTROLS, ["Find by id", "/"]];
  fill(byId("help").querySelector("table"), rows.map(([what, how]) => element("tr", {}, element("th", {}, what), element("td", {}, how))));
  byId("help").showModal();
}

document.addEventListener("keydown", (event) => {
  if (byId("help").open || event.target.closest("#search")) return;
  const shared = !isTyping(event) && { "?": showHelp, "/": () => byId("search").elements.name.focus() }[event.key];
  if (shared) {
    event.preventDefault();
    shared();
  } else {
    DESKS[document.querySelector("main:not([hidden])")?.id]?.handleKey(event);
  }
});
// A button that kept the focus after a click would be pressed again by the space bar.
document.addEventListener("click", (event) => event.detail && event.target.closest("button")?.blur());
byId("help-button").addEventListener("click", showHelp);
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  const field = event.target.elements.name;
  location.hash = route("find", { name: field.value.trim() });
  field.blur();
});
window.addEventListener("hashchange", navigate);
navigate();
