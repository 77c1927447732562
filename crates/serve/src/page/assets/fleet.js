// Keeps the table of sandboxes up to date, for as long as someone can see it.
//
// The list is one request to the engine. Details need git, so only the rows in view get them.

import { call } from "/api.js";
import { element, fill, prose } from "/format.js";
import { listenForKeys, removeRow } from "/keyboard.js";
import { Row } from "/row.js";
import { repositoryOf, stateOf } from "/status.js";

const LIST_PAUSE = 2000;
const DETAILS_PAUSE = 200;
const DETAILS_VALID_FOR = 10_000;
/** The groups that lead the summary. Any other state follows them. */
const FIRST_GROUPS = ["running", "degraded", "parked", "stopped"];

const [table, filter, summary, problem, empty] = ["table", "#filter", "#summary", "#problem", "#empty"].map(
  (selector) => document.querySelector(selector),
);
/** Each sandbox's row, by its Compose project. */
const rows = new Map();
/** The group to which the summary's buttons have narrowed the table, if any. */
let chosenGroup;
/** How many lists have been asked for, and which of them is shown. */
let [listsAsked, listShown] = [0, 0];

const groupsOf = (status) => (status.focus ? [stateOf(status), "focused"] : [stateOf(status)]);

async function refresh() {
  const number = ++listsAsked;
  try {
    const sandboxes = await (await call("GET", "sandboxes")).json();
    // A slow answer must not undo what a button has done since.
    if (number < listShown) return;
    listShown = number;
    show(sandboxes);
    fill(problem, []);
  } catch (error) {
    fill(problem, prose(error instanceof TypeError ? "`berth serve` does not answer." : error.message));
  }
  table.classList.toggle("stale", problem.hasChildNodes());
}

function show(sandboxes) {
  const projects = new Set(sandboxes.map((status) => status.project));
  for (const [project, row] of rows) {
    if (!projects.has(project)) {
      removeRow(row.element);
      rows.delete(project);
    }
  }

  for (const status of sandboxes) {
    if (!rows.has(status.project)) rows.set(status.project, new Row(status, refresh));
    rows.get(status.project).show(status);
  }

  const byText = new Intl.Collator(undefined, { numeric: true }).compare;
  const order = (a, b) =>
    a.wasIdle - b.wasIdle || byText(a.status.repository, b.status.repository) || byText(a.status.name, b.status.name);
  let previous = table.tHead;
  for (const row of [...rows.values()].sort(order)) {
    if (previous.nextElementSibling !== row.element) previous.after(row.element);
    previous = row.element;
  }
  showSummary();
  applyFilter();
}

/** A button for each state, which narrows the table to it. */
function showSummary() {
  const all = Object.groupBy([...rows.values()].flatMap((row) => groupsOf(row.status)), (group) => group);
  if (!all[chosenGroup]) chosenGroup = undefined;
  const others = Object.keys(all).filter((group) => group !== "focused").sort();
  const groups = [...new Set([...FIRST_GROUPS, ...others, "focused"])].filter((group) => all[group]);

  fill(summary, groups.map((group) => {
    const button = element("button", { className: "state", ariaPressed: group === chosenGroup }, `${all[group].length} ${group}`);
    button.dataset.state = group;
    return button;
  }));
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const { element, status } of rows.values()) {
    const groups = groupsOf(status);
    const text = [status.name, status.branch, repositoryOf(status), ...groups].join(" ").toLowerCase();
    const fits = words.every((word) => text.includes(word)) && (!chosenGroup || groups.includes(chosenGroup));
    // The row that the user is at work in stays, whatever becomes of its state.
    element.hidden = !fits && !element.contains(document.activeElement);
  }
  table.hidden = [...rows.values()].every((row) => row.element.hidden);
  empty.hidden = !table.hidden;
  fill(empty, prose(rows.size > 0 ? "No sandbox fits the filter." : "No sandboxes yet. Make one with `berth new BRANCH`."));
}

/** Loads the details of the row in view that has waited longest, and says whether one was due. */
async function refreshDetails() {
  const isDue = (row) => {
    const { top, bottom } = row.element.getBoundingClientRect();
    return bottom > 0 && top < innerHeight && performance.now() - row.detailsAskedAt > DETAILS_VALID_FOR;
  };
  const [row] = [...rows.values()].filter(isDue).sort((a, b) => a.detailsAskedAt - b.detailsAskedAt);
  // The list reports a server that does not answer.
  await row?.loadDetails().catch(() => {});
  return Boolean(row);
}

/** Repeats `work` while the page is visible, with a pause unless it says that there is more. */
async function repeat(work, pause) {
  for (;;) {
    if (document.hidden || !(await work())) await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

filter.oninput = applyFilter;
summary.onclick = ({ target }) => {
  const { state } = target.dataset;
  if (!state) return;
  chosenGroup = state === chosenGroup ? undefined : state;
  showSummary();
  applyFilter();
};
listenForKeys(table, filter);
repeat(refresh, LIST_PAUSE);
repeat(refreshDetails, DETAILS_PAUSE);
