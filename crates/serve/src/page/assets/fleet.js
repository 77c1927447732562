// Keeps the table of sandboxes up to date, for as long as someone can see it.
//
// The list is one request to the engine. Details need git, so only the rows in view get them.

import { call } from "/api.js";
import { Row, repositoryOf, stateOf } from "/row.js";

const LIST_PAUSE = 2000;
const DETAILS_PAUSE = 200;
const DETAILS_VALID_FOR = 10_000;

const [table, filter, summary, problem, empty] = ["table", "#filter", "#summary", "#problem", "#empty"].map(
  (selector) => document.querySelector(selector),
);
/** Each sandbox's row, by its Compose project. */
const rows = new Map();

async function refresh() {
  try {
    show(await (await call("GET", "sandboxes")).json());
    problem.textContent = "";
  } catch (error) {
    const message = error instanceof TypeError ? "`berth serve` does not answer." : error.message;
    if (problem.textContent !== message) problem.textContent = message;
  }
}

function show(sandboxes) {
  const projects = new Set(sandboxes.map((status) => status.project));
  for (const [project, row] of rows) {
    if (!projects.has(project)) {
      row.element.remove();
      rows.delete(project);
    }
  }

  const order = new Intl.Collator(undefined, { numeric: true }).compare;
  sandboxes.sort((a, b) => order(a.repository, b.repository) || order(a.name, b.name));
  let previous = table.tHead;
  for (const status of sandboxes) {
    const row = rows.get(status.project) ?? new Row(status.project, refresh);
    rows.set(status.project, row);
    row.show(status);
    if (previous.nextElementSibling !== row.element) previous.after(row.element);
    previous = row.element;
  }

  const states = Object.entries(Object.groupBy(sandboxes, stateOf));
  summary.textContent = states.map(([state, all]) => `${all.length} ${state}`).join(" · ");
  table.hidden = sandboxes.length === 0;
  empty.hidden = !table.hidden;
  applyFilter();
}

function applyFilter() {
  const words = filter.value.toLowerCase().split(/\s+/);
  for (const { element, status } of rows.values()) {
    const text = [status.name, status.branch, repositoryOf(status), stateOf(status)].join(" ").toLowerCase();
    element.hidden = !words.every((word) => text.includes(word));
  }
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
addEventListener("keydown", (event) => {
  if (event.key === "/" && !event.target.closest("input, dialog")) {
    event.preventDefault();
    filter.focus();
  }
});
repeat(refresh, LIST_PAUSE);
repeat(refreshDetails, DETAILS_PAUSE);
