// The classes, which all images share, and the dialog that renames, recolours or removes one.

import { element, ignoringDoubleClicks } from "./dom.js";
import { rowList } from "./rows.js";
import { run } from "./server.js";

const toHex = (color) => `#${color.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
const fromHex = (text) => text.match(/\w\w/g).map((pair) => parseInt(pair, 16));
const plain = (name) => name.trim().toLowerCase();

export function setUpClasses(editor, stage) {
  const show = rowList("classes", "class-row", {
    onChoose: (id) => editor.chooseClass(id),
    onButton: (id) => openDialog(editor, id),
  });
  let classes = [];
  editor.on("work", () => {
    element("add-class").disabled = !editor.work || unusedId(editor.work) === undefined;
    classes = editor.work?.classes ?? classes; // they stay listed beside an image that can't be opened
    const row = ({ id, name, color }) =>
      ({ value: id, name, color, note: stage.labels?.share((region) => region.id === id) });
    show(classes.map(row), editor.currentClass);
  });
  element("add-class").onclick = () => openDialog(editor, null);
}

/** A removed class keeps its id, since an undo can bring it back. */
function unusedId({ classes, removedClasses }) {
  const taken = new Set([0, ...classes.map(({ id }) => id), ...removedClasses]);
  return Object.keys(run.colors).map(Number).find((id) => !taken.has(id));
}

/** Change the class of this id, or with null add one. Nothing happens before OK. */
function openDialog(editor, id) {
  if (!editor.isReady) return;
  const [dialog, name, color, remove] = ["class-dialog", "class-name", "class-color", "remove-class"].map(element);
  const offered = unusedId(editor.work);
  const shown = editor.work.classes.find((each) => each.id === id) ?? { name: `Class ${offered}`, color: run.colors[offered] };
  element("class-title").textContent = id === null ? "New class" : "Class";
  name.value = shown.name;
  color.value = toHex(shown.color);
  name.oninput = () => {
    const isTaken = editor.work.classes.some((each) => each.id !== id && plain(each.name) === plain(name.value));
    name.setCustomValidity(isTaken ? "Another class has this name" : "");
  };
  name.oninput();
  dialog.querySelector("form").onsubmit = () => {
    const target = id ?? unusedId(editor.work); // another tab may have taken the one offered
    editor.edit({ type: "change-class", class: target, name: name.value.trim(), color: fromHex(color.value) });
    if (id === null) editor.chooseClass(target);
  };
  remove.hidden = id === null || editor.work.classes.length === 1;
  remove.onclick = ignoringDoubleClicks(() => askToRemove(editor, shown).catch((error) => editor.fail(error)));
  dialog.showModal();
  name.select();
}

async function askToRemove(editor, { id, name }) {
  const removeNow = () => {
    editor.edit({ type: "remove-class", class: id });
    element("removal-dialog").close();
  };
  const { images } = await editor.postWhenSent("uses", { class: id });
  element("class-dialog").close();
  if (images === 0) return removeNow();
  const where = images === 1 ? "1 image" : `${images.toLocaleString("en")} images`;
  element("removal-title").textContent = `Remove “${name}”?`;
  element("class-removal").textContent = `This also removes its objects, strokes and learnt labels from ${where}. Undo brings them back, and a copy of the hints is kept.`;
  element("confirm-removal").onclick = ignoringDoubleClicks(removeNow);
  element("removal-dialog").showModal();
}
