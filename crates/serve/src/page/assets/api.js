// Calls to the server, with the token.
//
// The token comes in the fragment of the link that `berth serve` prints. It is kept in this
// origin's storage, which no other port or name of localhost can read.

const send = (method, path, token, signal) =>
  fetch(`/api/${path}`, { method, signal, headers: { Authorization: `Bearer ${token}` } });

/** Takes the token out of the address. Any page can link here, so a wrong one is not kept. */
async function takeToken() {
  const token = location.hash.match(/^#token=(\w+)$/)?.[1];
  if (!token) return false;
  history.replaceState(null, "", location.pathname);
  const { ok } = await send("GET", "token", token);
  if (ok) localStorage.setItem("token", token);
  return ok;
}

await takeToken();
addEventListener("hashchange", async () => (await takeToken()) && location.reload());

/** The response to a call. It throws an error with the server's message if the call fails. */
export async function call(method, path, signal) {
  const response = await send(method, path, localStorage.getItem("token"), signal);
  if (!response.ok) throw new Error((await response.json()).error.join("\n"));
  return response;
}

/** The URL of a host name, on the port that this page came from, which `ssh -L` may have changed. */
export function urlOf(host) {
  const url = new URL(location.origin);
  url.hostname = host;
  return url.href;
}
