// Short ways to reach the page's elements.

export const element = (id) => document.getElementById(id);

export const fromTemplate = (id) => element(id).content.firstElementChild.cloneNode(true);

/** The value of the checked radio button of a group. */
export const chosen = (group) => document.querySelector(`[name="${group}"]:checked`)?.value;

/** Check a radio button as a click would, if it exists. */
export function choose(group, value) {
  document.querySelector(`[name="${group}"][value="${value}"]`)?.click();
}

export function onChoice(group, listener) {
  document.addEventListener("change", (event) => event.target.name === group && listener());
}

// Two taps within this time are one gesture. Not every browser counts taps as it counts clicks.
const DOUBLE_TAP_MS = 400;
let lastTap = -Infinity;

/** Wrap a click handler whose button stands for something else once it has been pressed. */
export function ignoringDoubleClicks(handler) {
  return (event) => {
    const isTap = event.detail > 0 && isTouch();
    if (event.detail > 1 || (isTap && event.timeStamp - lastTap < DOUBLE_TAP_MS)) return;
    if (isTap) lastTap = event.timeStamp;
    handler();
  };
}

let pointerType = matchMedia("(pointer: coarse)").matches ? "touch" : "mouse";
addEventListener("pointerdown", (event) => (pointerType = event.pointerType), true);

/** Whether the last press was a finger's or a pen's, with no keys or right button at hand. */
export const isTouch = () => pointerType !== "mouse";

export function showList(id, texts) {
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  element(id).replaceChildren(...texts.map(item));
}

export function place({ style }, x, y, width, height) {
  style.translate = `${x}px ${y}px`;
  style.width = `${width}px`;
  style.height = `${height}px`;
}

/** Wrap `build` so that it runs only when its arguments change: rebuilding loses a pressed button. */
export function onlyOnChange(build) {
  let last;
  return (...values) => {
    const now = JSON.stringify(values);
    if (now !== last) build(...values);
    last = now;
  };
}
