// What a sandbox's status comes to, in the page's words.

import { count, portList } from "/format.js";

const UP = ["healthy", "running"];
const REASONS_TO_LEAVE = {
  in_use: "in use",
  skipped: "skipped",
  privileged: "needs root",
  not_tcp: "not TCP",
};

export const isUp = ({ state }) => state === "running" || state === "degraded";

export const isServiceUp = ({ state }) => UP.includes(state);

export function stateOf({ state, parked, worktree_missing }) {
  if (worktree_missing && state !== "removing") return "no worktree";
  return parked ? "parked" : state;
}

/** The last part of the repository's path that is not hidden. */
export const repositoryOf = ({ repository }) =>
  repository.split("/").findLast((part) => !part.startsWith(".")).replace(/\.git$/, "");

/** What is wrong with a sandbox that is up, or else how much of it runs. */
export function healthOf(status) {
  if (!isUp(status)) return "";
  const lasting = status.services.filter(({ state }) => state !== "completed");
  const down = lasting.filter((service) => !isServiceUp(service));
  if (down.length > 1) return `${lasting.length - down.length} of ${lasting.length} services up`;
  if (down.length === 1) return `${down[0].name} ${down[0].state}`;
  const failed = status.steps.find(({ state }) => state === "failed" || state === "interrupted");
  return failed ? `step ${failed.name} ${failed.state}` : `${count(lasting.length, "service")} up`;
}

/** Which original ports lead to a sandbox that has the focus. */
export function describeFocus({ ports, left }) {
  const taken = ports.length > 1 ? `Ports \`${portList(ports)}\` of localhost lead` : `\`localhost:${ports[0]}\` leads`;
  const byReason = Object.entries(Object.groupBy(left, ({ reason }) => reason));
  const lists = byReason.map(([reason, all]) => `${portList(all.map(({ port }) => port))} (${REASONS_TO_LEAVE[reason]})`);
  return `${ports.length > 0 ? taken : "No port leads"} here.${lists.length > 0 ? ` Left alone: ${lists.join(", ")}.` : ""}`;
}
