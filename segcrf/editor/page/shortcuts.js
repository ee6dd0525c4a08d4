// Keys. Each works a control of the page, so it does just what a click there would.

import { choose, chosen, element } from "./dom.js";
import { OFF, ON } from "./work.js";

const BRUSH_STEP = 2;
const DIGITS = [1, 2, 3, 4, 5, 6, 7, 8, 9];
// The keys with which a control that has the focus is worked.
const CONTROL_KEY = /^(Enter|Arrow\w+)$/;

const click = (id) => () => element(id).closest("[hidden], [inert]") || element(id).click();
const pickTool = (tool) => () => choose("tool", tool);
const flipTo = (view) => () => choose("view", chosen("view") === view ? "after" : view);
const pickClass = (place) => () => element("classes").querySelectorAll("input")[place - 1]?.click();
const removeObject = () => element("objects").querySelector(".row:has(:checked) button")?.click();
const reclassObject = (place) => () => {
  const list = element("object-class");
  if (element("selected").hidden || place > list.length) return;
  list.selectedIndex = place - 1;
  list.dispatchEvent(new Event("change"));
};
const growBrush = (step) => () => {
  element("brush-size").valueAsNumber += step;
  element("brush-size").dispatchEvent(new Event("input"));
};

const ACTIONS = {
  c: pickTool("click"),
  r: pickTool("box"),
  p: pickTool("polygon"),
  b: pickTool("brush"),
  e: pickTool("eraser"),
  m: pickTool("pan"),
  x: () => element("selected").hidden || choose("side", chosen("side") === String(ON) ? OFF : ON),
  f: flipTo("before"),
  h: flipTo("photo"),
  t: flipTo("cutout"),
  n: click("add-class"),
  enter: click("new-object"),
  delete: removeObject,
  backspace: removeObject,
  a: click("previous"),
  d: click("next"),
  g: click("find"),
  arrowleft: click("previous"),
  arrowright: click("next"),
  "shift+enter": () => click(element("done").ariaPressed === "true" ? "next" : "done")(),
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
  "ctrl+e": click("export"),
  ...Object.fromEntries(DIGITS.map((place) => [place, pickClass(place)])),
  ...Object.fromEntries(DIGITS.map((place) => [`shift+Digit${place}`, reclassObject(place)])),
};

/** `onSpace(held)` tells when the space bar is down. While the `pen` draws, some keys are its own. */
export function listenForShortcuts({ onSpace, onEscape, pen }) {
  const actions = { ...ACTIONS, escape: onEscape };
  const takeBack = () => pen.takeBack();
  const penActions = { enter: () => pen.close(), escape: () => pen.cancel(), backspace: takeBack, delete: takeBack };
  document.addEventListener("keydown", (event) => {
    if (document.querySelector("dialog[open]") || isForControl(event)) return;
    if (event.key === " ") {
      // Space presses a button that has the focus, unless the pointer is over the picture.
      if (element("stage").matches(":hover")) event.preventDefault();
      onSpace(true);
    }
    const name = keyName(event);
    // What Shift makes of a digit depends on the keyboard.
    const action = (pen.isDrawing && penActions[name]) || actions[name] || (event.shiftKey && actions[`shift+${event.code}`]);
    if (!action) return;
    event.preventDefault();
    // A key that is held down must not mark one image after another as done.
    if (!(event.repeat && name === "shift+enter")) action();
  });
  document.addEventListener("keyup", (event) => event.key === " " && onSpace(false));
  window.addEventListener("blur", () => onSpace(false));
  handBackTheKeys();
}

function isForControl({ target, key, ctrlKey, metaKey, shiftKey }) {
  if (target.id !== "smoothness") return target.matches("input, button, select") && CONTROL_KEY.test(key) && !shiftKey;
  const savesOrExports = (ctrlKey || metaKey) && /^[se]$/.test(key);
  if (savesOrExports || key === "Escape" || (key === "Enter" && target.reportValidity())) target.blur();
  return !savesOrExports;
}

/** A control that was worked by pointer gives up the focus; one reached by Tab keeps it. */
function handBackTheKeys() {
  let byPointer = false;
  const release = () => document.querySelector("dialog[open]") || document.activeElement.blur();
  document.addEventListener("pointerdown", () => (byPointer = true), true);
  document.addEventListener("keydown", ({ key }) => key === "Tab" && (byPointer = false), true);
  document.addEventListener("click", ({ target }) => byPointer && target.closest("button, [type=radio], [type=checkbox]") && release());
  document.addEventListener("change", ({ target }) => byPointer && target.matches("select") && release());
  document.addEventListener("close", () => byPointer && release(), true);
  element("stage").addEventListener("pointerenter", () => element("smoothness").blur());
}

function keyName({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  // AltGr, which some keyboards need for brackets, arrives as Ctrl with Alt.
  const command = (ctrlKey && !altKey) || metaKey;
  const shift = shiftKey && (command || key === "Enter");
  // Alt with an arrow is the browser's Back and Forward.
  const alt = altKey && key.startsWith("Arrow");
  return `${command ? "ctrl+" : ""}${alt ? "alt+" : ""}${shift ? "shift+" : ""}${key.toLowerCase()}`;
}
