// Making elements and words. What comes from a sandbox only ever becomes a text node.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Gives `parent` these children, and leaves it alone if it has their like, so that none loses the focus. */
export function fill(parent, children) {
  const fresh = element("div", {}, ...children.filter(Boolean));
  const isSame = (child, index) => child.isEqualNode(parent.childNodes[index]);
  if (fresh.childNodes.length === parent.childNodes.length && [...fresh.childNodes].every(isSame)) return;

  const focused = [...parent.children].indexOf(document.activeElement);
  parent.replaceChildren(...fresh.childNodes);
  parent.children[focused]?.focus({ preventScroll: true });
}

/** The parts of a message, with what is between backticks as code. */
export const prose = (text) => text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? element("code", {}, part) : part));

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.round(bytes / 1e3)} kB`;
}

/** How long ago it was, for a time in seconds since 1970. */
export function ago(time) {
  const minutes = Math.floor((Date.now() / 1000 - time) / 60);
  if (minutes >= 24 * 60) return `${count(Math.floor(minutes / 60 / 24), "day")} ago`;
  if (minutes >= 60) return `${count(Math.floor(minutes / 60), "hour")} ago`;
  return minutes >= 1 ? `${minutes} min ago` : "just now";
}

/** Sorted ports, with those in a row as one range. */
export function portList(ports) {
  const firsts = ports.filter((port, index) => ports[index - 1] !== port - 1);
  const lasts = ports.filter((port, index) => ports[index + 1] !== port + 1);
  return firsts.map((first, index) => (first === lasts[index] ? first : `${first}–${lasts[index]}`)).join(", ");
}
