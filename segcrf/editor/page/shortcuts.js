// Keys. Each works a control of the page, so it does just what a click there would.

import { choose, chosen, element } from "./dom.js";

const BRUSH_STEP = 2;

const click = (id) => () => element(id).hidden || element(id).click();
const pickTool = (tool) => () => choose("tool", tool);
const flipTo = (layer) => () => choose("layer", chosen("layer") === layer ? "after" : layer);
const pickClass = (place) => () => element("classes").children[place - 1]?.click();
const growBrush = (step) => () => {
  element("brush-size").valueAsNumber += step;
  element("brush-size").dispatchEvent(new Event("input"));
};

const ACTIONS = {
  b: pickTool("brush"),
  r: pickTool("box"),
  e: pickTool("eraser"),
  m: pickTool("pan"),
  f: flipTo("before"),
  h: flipTo("photo"),
  n: click("add-class"),
  delete: click("remove-box"),
  backspace: click("remove-box"),
  "[": growBrush(-BRUSH_STEP),
  "]": growBrush(BRUSH_STEP),
  "+": click("zoom-in"),
  "=": click("zoom-in"),
  "-": click("zoom-out"),
  0: click("zoom-fit"),
  "?": click("help"),
  "ctrl+z": click("undo"),
  "ctrl+shift+z": click("redo"),
  "ctrl+y": click("redo"),
  "ctrl+s": click("save"),
  ...Object.fromEntries([1, 2, 3, 4, 5, 6, 7, 8, 9].map((place) => [place, pickClass(place)])),
};

/** `onSpace(held)` tells when the space bar turns any tool into Move. */
export function listenForShortcuts(onSpace) {
  document.addEventListener("keydown", (event) => {
    if (event.target.matches("[type=number]") || document.querySelector("dialog[open]")) return;
    if (event.key === " ") {
      // Space presses a button that has the focus, unless the pointer is over the picture.
      if (element("stage").matches(":hover")) event.preventDefault();
      onSpace(true);
    }
    const action = ACTIONS[keyName(event)];
    if (!action) return;
    event.preventDefault();
    action();
  });
  document.addEventListener("keyup", (event) => event.key === " " && onSpace(false));
  window.addEventListener("blur", () => onSpace(false));
}

function keyName({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // AltGr, which some keyboards need for brackets, arrives as Ctrl with Alt.
  const command = (ctrlKey && !altKey) || metaKey;
  return (command ? (shiftKey ? "ctrl+shift+" : "ctrl+") : "") + key.toLowerCase();
}
