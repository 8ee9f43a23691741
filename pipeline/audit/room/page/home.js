// The first screen, with the queues and the exams, and the cases that a search finds.

import { button, byId, count, element, fill, paragraph, route, showFault, showScreen } from "./dom.js";
import { get, save } from "./server.js";
import { QUEUES, answersFirst } from "./verify.js";

const link = (text, href) => element("a", { href, class: "button" }, text);
const labelled = (text, field) => element("label", {}, text, " ", field);

export async function showHome(_, isCurrent) {
  const overview = await get("overview");
  if (!isCurrent()) return;
  const { reader, source, release, disputed } = overview;
  const openExam = overview.exams.find((exam) => exam.state === "open");
  const blind = element("input", { type: "checkbox", id: "answers-first", checked: answersFirst.get(), onchange: () => answersFirst.set(blind.checked) });
  fill(byId("listing"),
    element("h1", {}, source),
    paragraph(`You are reading as ${reader}. Everything is saved as you go.${release ? ` The release is ${release}.` : ""}`, "quiet"),
    element("h2", {}, "Exam"),
    openExam ? examUnderWay(openExam) : examForm(overview.releases),
    overview.exams.filter((exam) => exam !== openExam).map((exam) => paragraph(`${describe(exam)}: ${exam.state}. The run is ${exam.run}.`, "quiet")),
    element("h2", {}, "Verify and correct"),
    openExam && paragraph("The films of your exam are left out until you finish or end it.", "warning"),
    element("p", {}, element("label", {}, blind, " Ask for my own answer before showing the key")),
    element("p", { class: "links" },
      link(QUEUES.mine, route("queue", { order: "mine" })),
      link(`${QUEUES.adjudication}: ${count(disputed.open)} open of ${count(disputed.total)}`, route("queue", { order: "adjudication" }))),
    element("table", { class: "tasks" },
      element("tr", {}, ["Task", "Films in the release", "Your verdicts", "Queues"].map((name) => element("th", {}, name))),
      overview.tasks.map(taskRow)));
  showScreen("listing", reader);
}

function taskRow({ task, title, suite, status, released, judged, is_measured }) {
  const queue = (order, text) => link(text ?? QUEUES[order], route("queue", { order, task }));
  return element("tr", { "data-task": task },
    element("td", {}, title, " ", element("span", { class: `tag ${status ?? ""}` }, status ?? suite)),
    element("td", {}, count(released)),
    element("td", {}, count(judged)),
    element("td", {}, element("div", { class: "links" }, queue("random"), is_measured && [queue("priority"), queue("failed")])));
}

function describe({ release, cases, suites, limit, seed }) {
  const flags = [suites.length && `--suites ${suites.join()}`, limit && `--limit ${limit}`, `--seed ${seed}`];
  return `${count(cases)} cases of release ${release} (${flags.filter(Boolean).join(" ")})`;
}

function examUnderWay(exam) {
  async function end() {
    if (!confirm("End this exam for good? Your answers so far are kept, and you cannot go on with it.")) return;
    await save(`exams/${exam.id}/end`, {}, () => ({})).then(() => showHome({}, () => true), (error) => showFault(error.message));
  }
  return [
    paragraph(`${describe(exam)}.`),
    exam.seen_before > 0 && paragraph(`You had met the films of ${count(exam.seen_before)} of these cases before. That is noted with the run.`, "warning"),
    element("p", { class: "links" }, link("Go on with the exam", route("exam", { id: exam.id })), button("End it early", end)),
  ];
}

function examForm(releases) {
  if (!releases.length) return paragraph("The build has no release to sit yet.");
  const suites = element("span", { class: "links" });
  const release = element("select", { name: "release", onchange: listSuites }, releases.map(({ version }) => element("option", {}, version)));
  function listSuites() {
    fill(suites, Object.entries(releases[release.selectedIndex].suites).map(([value, title]) =>
      element("label", {}, element("input", { type: "checkbox", name: "suites", value, checked: true }), " ", title)));
  }
  async function start(event) {
    event.preventDefault();
    const given = new FormData(event.target);
    const chosen = given.getAll("suites");
    if (!chosen.length) return showFault("Choose at least one suite.");
    const paper = {
      release: given.get("release"),
      // With no --suites, `evaluate` takes them all.
      suites: chosen.length === suites.children.length ? [] : chosen,
      limit: Number(given.get("limit")) || null,
      seed: Number(given.get("seed")),
    };
    begin.disabled = true;
    try {
      location.hash = route("exam", { id: (await save("exams", {}, () => paper)).exam.id });
    } catch (error) {
      showFault(error.message);
      begin.disabled = false;
    }
  }
  const begin = element("button", { class: "primary" }, "Begin the exam");
  listSuites();
  return element("form", { id: "paper", onsubmit: start },
    paragraph("You get the questions and pictures that a model gets, and are never shown a key. An answer cannot be changed, but you can pause at any time. Sit it before you verify: a film whose key you have seen is no fair test.", "quiet"),
    element("p", { class: "links" }, labelled("Release", release), suites),
    element("p", { class: "links" },
      labelled("Cases of each task", element("input", { type: "number", name: "limit", min: 1, value: 5, placeholder: "all" })),
      labelled("Seed", element("input", { type: "number", name: "seed", min: 0, value: 0, required: true })),
      begin));
}

export async function showFound({ name }, isCurrent) {
  const cases = await get("find", { name });
  if (!isCurrent()) return;
  const address = ({ task, image_id }) => route("case", { order: "id", task, image_id });
  if (cases.length === 1) return location.replace(address(cases[0]));
  const films = [...new Set(cases.map((each) => each.image_id))];
  fill(byId("listing"),
    element("h1", {}, cases.length ? "Choose a task" : "Nothing found"),
    !cases.length && paragraph(`No image, case or item of this build has the id “${name}”.`),
    films.map((film) => [
      element("h2", {}, film),
      element("p", { class: "links" }, cases.filter((each) => each.image_id === film).map((each) => link(each.title, address(each)))),
    ]));
  showScreen("listing");
}
