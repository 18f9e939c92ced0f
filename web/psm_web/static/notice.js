// The one place for messages, for requests that can fail, and for what a tab remembers.
const bar = document.querySelector("#notice");
export const { root, name } = document.body.dataset;

// In the tab's storage, so that it outlives a reload and Back.
export const recall = (key) => JSON.parse(sessionStorage.getItem(`${root}/${name}/${key}`));
export const remember = (key, value) => sessionStorage.setItem(`${root}/${name}/${key}`, JSON.stringify(value));
export const actions = () => recall("actions") ?? [];
export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

// The last action can be undone beside any message, except one about another action.
export function notify(text, offersUndo = true) {
  const last = offersUndo ? actions().at(-1) : undefined;
  bar.hidden = false;
  bar.querySelector("[role=status]").textContent = text;
  Object.assign(bar.querySelector("#undo"), { hidden: !last, title: last?.text ?? "" });
  bar.querySelector("[data-retrain]").hidden = !last;
}

// Resolves to the reply, or to null after telling `fail` what went wrong.
export async function call(path, body, fail = notify) {
  const options = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  try {
    const response = await fetch(location.origin + root + path, options);
    const reply = await response.json().catch(() => ({ error: `The server answered: ${response.statusText}.` }));
    if (response.ok) return reply;
    fail(reply.error);
  } catch {
    fail("The server is not answering. Is psm-es serve still running?");
  }
  return null;
}

// Resolves to a page of this server as a document, or to null.
export async function fetchPage(address = location.pathname + location.search) {
  const response = await fetch(location.origin + address).catch(() => null);
  return response && new DOMParser().parseFromString(await response.text(), "text/html");
}

document.addEventListener("click", ({ target }) => {
  if (!target.matches("[data-dismiss]")) return;
  target.parentElement.hidden = true;
  if (target.parentElement === bar) remember("dismissed", true);
});
