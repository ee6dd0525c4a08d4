// Short ways to reach the page's elements.

export const element = (id) => document.getElementById(id);

/** The value of the checked radio button of a group. */
export const chosen = (group) => document.querySelector(`[name="${group}"]:checked`)?.value;

/** Check a radio button as a click would, if it exists. */
export function choose(group, value) {
  document.querySelector(`[name="${group}"][value="${value}"]`)?.click();
}

export function onChoice(group, listener) {
  document.addEventListener("change", (event) => event.target.name === group && listener());
}
