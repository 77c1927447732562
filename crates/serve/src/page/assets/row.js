// One sandbox's row. It is changed in place, so that the keyboard's focus stays where it is.

import { call, urlOf } from "/api.js";
import { chooseSnapshot, confirm, followLogs, showList } from "/dialogs.js";
import { ago, count, element, fill, prose, size } from "/format.js";
import { describeFocus, healthOf, isServiceUp, isUp, repositoryOf, stateOf } from "/status.js";

export class Row {
  element = document.getElementById("sandbox").content.firstElementChild.cloneNode(true);
  status;
  /** Whether it was down when it was first seen, and so comes later. A row never moves under the pointer. */
  wasIdle;
  /** When its details were last asked for. */
  detailsAskedAt = -Infinity;
  #unsaved = [];
  #isBusy = false;
  #refresh;

  /** `refresh` brings the whole page up to date. */
  constructor(status, refresh) {
    this.#refresh = refresh;
    this.wasIdle = ["stopped", "provisioned"].includes(status.state) && !status.focus;
    this.element.dataset.project = status.project;
    this.element.onclick = ({ target }) => target.dataset.action && this.#press(target.dataset.action);
    this.element.onkeydown = ({ key }) => {
      if (key === "Escape" && !this.#isBusy) this.#tell("");
    };
  }

  show(status) {
    const state = stateOf(status);
    if (this.status && stateOf(this.status) !== state) this.detailsAskedAt = -Infinity;
    this.status = status;
    const { name, branch, created, services, names, focus } = status;

    this.#fill(".name", name);
    const place = [repositoryOf(status), branch && branch !== name && `on ${branch}`, `made ${ago(created)}`];
    this.#fill(".place", place.filter(Boolean).join(" · "));
    this.#fill(".state", state).dataset.state = state;
    this.#fill(".health", healthOf(status));
    this.#fill(".power", isUp(status) ? "Stop" : "Start").dataset.action = isUp(status) ? "stop" : "start";
    this.element.querySelector(".actions div").ariaLabel = name;

    this.element.classList.toggle("focused", Boolean(focus));
    this.#fill(".ports", ...prose(focus ? describeFocus(focus) : ""));
    const toggle = this.element.querySelector("[data-action=focus]");
    toggle.ariaPressed = Boolean(focus);
    toggle.title = focus ? "Free the original ports" : "Give it the original ports on localhost";

    const links = services.filter((service) => Object.hasOwn(names, service.name)).map((service) => {
      const className = status.parked || isServiceUp(service) ? "" : "down";
      return element("a", { href: urlOf(names[service.name]), target: "_blank", className }, service.name);
    });
    this.#fill(".links", ...links);
  }

  async loadDetails() {
    this.detailsAskedAt = performance.now();
    const response = await call("GET", `sandboxes/${this.status.project}/details`);
    const { ahead, unsaved, memory_bytes, agent_running, refused_hosts } = await response.json();
    const tag = (className, text) => element("span", { className }, text);

    this.#unsaved = unsaved;
    const unsavedButton = element("button", { className: "unsaved", title: "List it" }, `${unsaved?.length} unsaved`);
    unsavedButton.dataset.action = "unsaved";
    this.#fill(
      ".work",
      ahead > 0 && tag("ahead", `${count(ahead, "commit")} ahead`),
      unsaved?.length > 0 && unsavedButton,
      !unsaved && tag("unsaved", "unsaved work unknown"),
      agent_running && tag("agent", "agent running"),
    );
    this.#fill(".memory", memory_bytes && size(memory_bytes));
    const isRefused = agent_running && refused_hosts.length > 0;
    const hosts = refused_hosts.map((host) => `\`${host}\``).join(", ");
    this.#fill(".refused", ...prose(isRefused ? `The agent was not allowed to reach ${hosts}.` : ""));
  }

  async #press(action) {
    if (action === "logs") return followLogs(this.status);
    if (action === "unsaved") return showList(`Unsaved work in ${this.status.name}`, this.#unsaved);
    if (this.#isBusy) return;
    try {
      if (action === "start") await this.#act("start", "Starting…");
      if (action === "stop") await this.#act("stop", "Stopping…");
      if (action === "focus") await this.#toggleFocus();
      if (action === "snapshots") await this.#saveOrRestore();
      if (action === "done") await this.#remove();
    } catch (error) {
      this.#tell(error.message, "failed");
    }
  }

  #toggleFocus() {
    return this.status.focus ? this.#act("unfocus", "Freeing the ports…") : this.#act("focus", "Taking the ports…");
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
    const text = "This removes the sandbox with its data and its worktree, and keeps the branch. If it has unsaved work, nothing is removed.";
    if (await confirm(`Done with ${this.status.name}?`, text, "Remove")) await this.#act("done", "Removing…");
  }

  async #act(path, meanwhile, afterwards = "") {
    this.#setBusy(true);
    this.#tell(meanwhile, "busy");
    try {
      await call("POST", `sandboxes/${this.status.project}/${path}`);
    } finally {
      await this.#refresh();
      this.#setBusy(false);
    }
    this.#tell(afterwards);
  }

  #tell(text, kind = "") {
    this.#fill(".outcome", ...prose(text)).dataset.kind = kind;
  }

  /** A button that is `disabled` would lose the focus. */
  #setBusy(isBusy) {
    this.#isBusy = isBusy;
    for (const button of this.element.querySelectorAll(".actions button:not([data-action=logs])")) {
      button.ariaDisabled = isBusy;
    }
  }

  #fill(selector, ...children) {
    const part = this.element.querySelector(selector);
    fill(part, children);
    return part;
  }
}
