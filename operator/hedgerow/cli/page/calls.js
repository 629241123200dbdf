import { address, place } from "./elements.js";

const HEADER = "Hedgerow-Key";

// Trades the link's ticket for the key. Storage is private to this port.
export async function enter() {
  const { ticket } = place();
  if (!ticket) return;
  history.replaceState(null, "", address({ ticket: "" }));
  const answer = await fetch("/key", { method: "POST", headers: { [HEADER]: ticket } });
  if (answer.ok) localStorage.setItem(HEADER, await answer.text());
}

export async function get(path, signal) {
  const answer = await fetch(path, { signal, headers: { [HEADER]: localStorage.getItem(HEADER) } }).catch(
    () => {
      throw new Error("`kubectl hedgerow web` does not answer. Is it still running?");
    },
  );
  if (!answer.ok) throw new Error(await answer.text());
  return answer;
}

export const view = (call, signal) => get(`/view/${place().repository}/${call}`, signal);

export const json = async (call) => (await view(call)).json();
