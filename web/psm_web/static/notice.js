// The one place for messages, and for requests that can fail.
const bar = document.querySelector("#notice");

export function notify(text, { undo = false, retrain = false, progress = null } = {}) {
  bar.hidden = false;
  bar.querySelector("[role=status]").textContent = text;
  bar.querySelector("#undo").hidden = !undo;
  bar.querySelector("[data-retrain]").hidden = !retrain;
  const meter = bar.querySelector("progress");
  meter.hidden = !progress;
  if (progress?.total) meter.value = progress.done / progress.total;
  else meter.removeAttribute("value");
}

// Resolves to the reply, or to null after telling the person what went wrong.
export async function call(path, body) {
  const options = body === undefined ? {} : { method: "POST", body: body instanceof Blob ? body : JSON.stringify(body) };
  try {
    const response = await fetch(path, options);
    const reply = await response.json().catch(() => ({ error: `The server answered: ${response.statusText}.` }));
    if (response.ok) return reply;
    notify(reply.error);
  } catch {
    notify("The server is not answering. Is psm-es serve still running?");
  }
  return null;
}

bar.querySelector("#dismiss").addEventListener("click", () => (bar.hidden = true));
