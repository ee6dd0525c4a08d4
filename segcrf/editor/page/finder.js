// The dialog that goes to an image by its number or a part of its name.

import { element } from "./dom.js";
import { run } from "./server.js";

const MOST_SHOWN = 8;

export function setUpFinder(editor) {
  const [dialog, field, list] = ["finder", "sought", "found"].map(element);
  const row = (image) => {
    const button = Object.assign(document.createElement("button"), { className: "quiet" });
    button.textContent = `${image + 1} · ${run.names[image]}`;
    button.onclick = () => editor.open(image);
    return button;
  };
  field.oninput = () => list.replaceChildren(...matches(field.value.trim().toLowerCase()).map(row));
  element("find").onclick = () => {
    field.value = "";
    list.replaceChildren();
    dialog.showModal();
  };
}

function matches(sought) {
  const numbered = run.names[sought - 1] === undefined ? [] : [sought - 1];
  const named = run.names.flatMap((name, image) => (sought && name.toLowerCase().includes(sought) ? image : []));
  return [...new Set([...numbered, ...named])].slice(0, MOST_SHOWN);
}
