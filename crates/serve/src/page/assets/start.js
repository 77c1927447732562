// Offers to start the sandbox whose address is in the fragment, and then goes back there.
//
// Any page can send the browser here, so only a press of the button starts anything.

import { call } from "/api.js";
import { fill, prose } from "/format.js";

const [heading, message, start, back] = ["heading", "message", "start", "back"].map((id) =>
  document.getElementById(id),
);

async function offer() {
  const url = new URL(location.hash.slice(1));
  const project = url.hostname.match(/([a-z0-9-]+)\.localhost$/)?.[1];
  if (url.protocol !== "http:" || !project) throw new Error(`${url} is no sandbox's address.`);
  Object.assign(back, { href: url, hidden: false });

  const sandboxes = await (await call("GET", "sandboxes")).json();
  const sandbox = sandboxes.find((each) => each.project === project);
  if (!sandbox) throw new Error(`There is no sandbox ${project}.`);
  heading.textContent = `${url.hostname} is not running`;
  fill(message, prose(`Start runs \`berth up\` for ${sandbox.name}.`));

  start.hidden = false;
  start.onclick = async () => {
    start.disabled = true;
    message.textContent = "Starting…";
    await call("POST", `sandboxes/${project}/start`).then(() => location.replace(url), show);
    start.disabled = false;
  };
}

function show(error) {
  fill(message, prose(error.message));
}

offer().catch(show);
