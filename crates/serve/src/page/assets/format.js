// Making elements and words. What comes from a sandbox only ever becomes a text node.

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const count = (number, noun) => `${number} ${noun}${number === 1 ? "" : "s"}`;

export function size(bytes) {
  if (bytes >= 1e9) return `${(bytes / 1e9).toFixed(1)} GB`;
  return bytes >= 1e6 ? `${Math.round(bytes / 1e6)} MB` : `${Math.round(bytes / 1e3)} kB`;
}

/** How long ago it was, for a time in seconds since 1970. */
export function age(time) {
  const minutes = Math.max(0, Date.now() / 1000 - time) / 60;
  if (minutes >= 24 * 60) return `${Math.floor(minutes / 60 / 24)}d`;
  return minutes >= 60 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes)}m`;
}
