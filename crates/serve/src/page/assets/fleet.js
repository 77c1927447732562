// Lists the sandboxes with their names.

import { call, urlOf } from "/api.js";

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

try {
  const sandboxes = await (await call("GET", "sandboxes")).json();
  for (const { name, state, parked, names } of sandboxes) {
    const links = Object.values(names).map((host) => element("a", { href: urlOf(host) }, host));
    document.getElementById("sandboxes").append(
      element("dt", {}, `${name} (${parked ? "parked" : state})`),
      ...links.map((link) => element("dd", {}, link)),
    );
  }
} catch (error) {
  document.getElementById("message").textContent = error.message;
}
