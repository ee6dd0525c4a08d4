// Requests to the program behind the page. It owns the hints, so a reload loses none.

/** The server answered, and said no. Any other error means that it could not be reached. */
export class Refusal extends Error {}

/** The secret in the address that the command printed. Each run has its own. */
export const token = new URLSearchParams(location.search).get("token");

export const address = (path, query) => `${path}?${new URLSearchParams({ token, ...query })}`;

/** What stays the same while the command runs: its images, solvers and default colours. */
export const run = await getJson("folder");

export async function request(path, query, options) {
  const response = await fetch(address(path, query), options);
  if (response.ok) return response;
  const { error, ...details } = await response.json();
  throw Object.assign(new Refusal(error), details);
}

export async function getJson(path, query) {
  return (await request(path, query)).json();
}

export async function postJson(path, content) {
  const headers = { "Content-Type": "application/json" };
  const body = JSON.stringify(content);
  return (await request(path, {}, { method: "POST", headers, body })).json();
}
