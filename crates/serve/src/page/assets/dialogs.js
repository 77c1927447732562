// The dialogs for a sandbox's logs, for its snapshots, for a list and for a question.

import { call } from "/api.js";
import { ago, element, fill, prose, size } from "/format.js";

const MOST_LOG_LINES = 5000;
/** The codes by which programs colour a terminal. */
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

/** Shows a dialog, and resolves with its return value once it is closed. */
function show(dialog, title) {
  dialog.querySelector("h2").textContent = title;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => (dialog.onclose = () => resolve(dialog.returnValue)));
}

export async function confirm(title, text, verb) {
  const dialog = document.getElementById("confirm");
  fill(dialog.querySelector("p"), prose(text));
  dialog.querySelector("[value=yes]").textContent = verb;
  return (await show(dialog, title)) === "yes";
}

export function showList(title, lines) {
  const dialog = document.getElementById("list");
  dialog.querySelector("pre").textContent = lines.join("\n");
  return show(dialog, title);
}

/** Follows the logs until the dialog is closed. */
export async function followLogs({ name, project }) {
  const dialog = document.getElementById("logs");
  const log = dialog.querySelector("pre");
  const closed = new AbortController();
  log.replaceChildren();
  show(dialog, `Logs of ${name}`).then(() => closed.abort());

  try {
    const response = await call("GET", `sandboxes/${project}/logs`, closed.signal);
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let unfinished = "";
    for (let read; !(read = await reader.read()).done; ) {
      const lines = (unfinished + read.value).split("\n");
      unfinished = lines.pop();
      append(log, lines.map((line) => JSON.parse(line)));
    }
    append(log, [{ service: "berth", text: "the log ends here, as nothing is running" }]);
  } catch (error) {
    if (!closed.signal.aborted) append(log, [{ service: "berth", text: error.message }]);
  }
}

/** Adds lines, and keeps the end in view unless the user has scrolled away from it. */
function append(log, lines) {
  const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 30;
  for (const { service, text } of lines) {
    log.append(element("div", {}, element("b", {}, service), " ", text.replace(TERMINAL_CODES, "")));
  }
  for (let extra = log.childElementCount - MOST_LOG_LINES; extra > 0; extra--) log.firstChild.remove();
  if (isAtEnd) log.scrollTop = log.scrollHeight;
}

/** Resolves with `{ save }` or `{ restore }` and a snapshot's name, or with neither. */
export async function chooseSnapshot({ name, project }) {
  const dialog = document.getElementById("snapshots");
  const [list, form, input] = ["ul", ".save", "input"].map((part) => dialog.querySelector(part));
  let choice = {};
  const choose = (chosen) => {
    choice = chosen;
    dialog.close();
  };

  const snapshots = await (await call("GET", `sandboxes/${project}/snapshots`)).json();
  const item = ({ name, bytes, created, branch, lost }) => {
    const facts = [lost.length ? "volume missing" : size(bytes), ago(created), branch];
    const label = element("span", {}, name, element("small", {}, facts.filter(Boolean).join(" · ")));
    const properties = { disabled: lost.length > 0, onclick: () => choose({ restore: name }) };
    return element("li", {}, label, element("button", properties, "Restore"));
  };
  list.replaceChildren(...snapshots.reverse().map(item));
  dialog.querySelector("p").hidden = snapshots.length > 0;
  form.reset();
  form.onsubmit = (event) => {
    event.preventDefault();
    choose({ save: input.value });
  };
  await show(dialog, `Snapshots for ${name}`);
  return choice;
}
