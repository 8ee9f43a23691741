// Talking to the room's server. Addresses are relative, so each carries the reader's link.

const PICTURES_KEPT = 16;
const pictures = new Map();
let lastSave = Promise.resolve();
let savesUnderWay = 0;

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    // Another tab or a rebuild has changed what this page shows.
    this.isOutdated = status === 409;
  }
}

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Refusal("The reading room does not answer. Check that it is running, and the tunnel if you use one.");
  });
  if (!response.ok) throw new Refusal(await response.text(), response.status);
  return response;
}

const withQuery = (address, query) => `${address}?${new URLSearchParams(query)}`;

export const get = async (address, query = {}) => (await request(withQuery(address, query))).json();

export async function post(address, query, body) {
  // With keepalive, a change that is on its way outlives a reload.
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body), keepalive: true };
  return (await request(withQuery(address, query), options)).json();
}

/** Changes go one at a time, in order. `makeBody` is called when this one's turn comes. */
export function save(address, query, makeBody) {
  savesUnderWay += 1;
  const result = lastSave.then(() => post(address, query, makeBody())).finally(() => (savesUnderWay -= 1));
  lastSave = result.catch(() => {});
  return result;
}

/** Kept in memory only, and decoded ahead, so that a film which was fetched early opens at once. */
export function picture(address) {
  const loading = pictures.get(address) ?? load(address);
  pictures.delete(address);
  pictures.set(address, loading);
  for (const [oldest, old] of [...pictures].slice(0, -PICTURES_KEPT)) {
    pictures.delete(oldest);
    old.then((image) => URL.revokeObjectURL(image.src), () => {});
  }
  return loading.then((image) => image.src);
}

async function load(address) {
  try {
    const image = new Image();
    image.src = URL.createObjectURL(await (await request(address)).blob());
    image.decode().catch(() => {});
    return image;
  } catch (error) {
    pictures.delete(address);
    throw error;
  }
}

window.addEventListener("beforeunload", (event) => savesUnderWay && event.preventDefault());
