// Requests to the program behind the page. It owns the hints, so a reload loses none.

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {}

export async function request(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

export async function getJson(path) {
  return (await request(path)).json();
}

export async function postJson(path, content) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(content) })).json();
}
