// One sandbox's row. It is changed in place, so that the keyboard's focus stays where it is.

import { call, urlOf } from "/api.js";
import { chooseSnapshot, confirm, followLogs } from "/dialogs.js";
import { age, count, element, size } from "/format.js";

const WELL = ["completed", "stopped", "healthy", "running"];

export const isUp = ({ state }) => state === "running" || state === "degraded";

export function stateOf({ state, parked, worktree_missing }) {
  if (worktree_missing && state !== "removing") return "no worktree";
  return parked ? "parked" : state;
}

/** The last part of the repository's path that is not hidden. */
export const repositoryOf = ({ repository }) =>
  repository.split("/").findLast((part) => !part.startsWith(".")).replace(/\.git$/, "");

export class Row {
  element = document.getElementById("sandbox").content.firstElementChild.cloneNode(true);
  status;
  /** When its details were last asked for. */
  detailsAskedAt = -Infinity;
  #isBusy = false;
  #refresh;

  /** `refresh` brings the whole page up to date. */
  constructor(project, refresh) {
    this.#refresh = refresh;
    this.element.dataset.project = project;
    this.element.onclick = ({ target }) => target.dataset.action && this.#press(target);
  }

  show(status) {
    const state = stateOf(status);
    if (this.status && stateOf(this.status) !== state) this.detailsAskedAt = -Infinity;
    this.status = status;
    const { name, branch, created, services, names } = status;
    const well = services.filter((service) => WELL.includes(service.state));

    this.#write(".name", name);
    const place = [repositoryOf(status), branch && branch !== name && `on ${branch}`, age(created)];
    this.#write(".place", place.filter(Boolean).join(" · "));
    this.#write(".state", state).dataset.state = state;
    this.#write(".health", isUp(status) ? `${well.length}/${services.length} well` : "");
    this.#write(".power", isUp(status) ? "Stop" : "Start").dataset.action = isUp(status) ? "stop" : "start";

    const links = services.filter((service) => Object.hasOwn(names, service.name)).map((service) => {
      const answers = status.parked || ["healthy", "running"].includes(service.state);
      const href = urlOf(names[service.name]);
      return element("a", { href, target: "_blank", className: answers ? "" : "down" }, service.name);
    });
    this.#fill(".links", links);
  }

  async loadDetails() {
    this.detailsAskedAt = performance.now();
    const response = await call("GET", `sandboxes/${this.status.project}/details`);
    const { ahead, unsaved, memory_bytes, agent_running, refused_hosts } = await response.json();
    const tag = (className, text, title = "") => element("span", { className, title }, text);

    this.#fill(".work", [
      ahead > 0 && tag("ahead", `${count(ahead, "commit")} ahead`),
      unsaved?.length > 0 && tag("unsaved", `${unsaved.length} unsaved`, unsaved.slice(0, 20).join("\n")),
      !unsaved && tag("unsaved", "unsaved work unknown"),
      agent_running && tag("agent", "agent running"),
    ].filter(Boolean));
    this.#write(".memory", memory_bytes ? size(memory_bytes) : "");
    const isRefused = agent_running && refused_hosts.length > 0;
    this.#write(".refused", isRefused ? `The agent was refused: ${refused_hosts.join(", ")}` : "");
  }

  async #press(button) {
    const { action } = button.dataset;
    if (action === "logs") return followLogs(this.status);
    if (this.#isBusy) return;
    try {
      if (action === "start") await this.#act("start", "Starting…");
      if (action === "stop") await this.#act("stop", "Stopping…");
      if (action === "snapshots") await this.#saveOrRestore();
      if (action === "done") await this.#remove();
    } catch (error) {
      this.#write(".outcome", error.message).classList.add("failed");
    }
  }

  async #saveOrRestore() {
    const { save, restore } = await chooseSnapshot(this.status);
    const query = new URLSearchParams({ name: save ?? restore });
    if (save) await this.#act(`save?${query}`, "Saving…", `Saved the snapshot ${save}.`);

    const text = `This replaces the data of ${this.status.name}. \`berth snapshot undo\` brings it back.`;
    if (restore && (await confirm(`Restore ${restore}?`, text, "Restore"))) {
      await this.#act(`restore?${query}`, "Restoring…", `Restored the snapshot ${restore}.`);
    }
  }

  async #remove() {
    const text = "This removes the sandbox with its data and its worktree, and keeps the branch. Unsaved work is refused.";
    if (await confirm(`Done with ${this.status.name}?`, text, "Remove")) await this.#act("done", "Removing…");
  }

  async #act(path, meanwhile, afterwards = "") {
    this.#setBusy(true);
    this.#write(".outcome", meanwhile).classList.remove("failed");
    try {
      await call("POST", `sandboxes/${this.status.project}/${path}`);
      this.#write(".outcome", afterwards);
    } finally {
      await this.#refresh();
      this.#setBusy(false);
    }
  }

  /** A button that is `disabled` would lose the focus. */
  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    for (const button of this.element.querySelectorAll("button:not([data-action=logs])")) {
      button.setAttribute("aria-disabled", isBusy);
    }
  }

  #write(selector, text) {
    const part = this.element.querySelector(selector);
    if (part.textContent !== text) part.textContent = text;
    return part;
  }

  #fill(selector, children) {
    const part = this.element.querySelector(selector);
    const isSame = (child, index) => child.isEqualNode(part.children[index]);
    if (children.length !== part.childElementCount || !children.every(isSame)) part.replaceChildren(...children);
  }
}
