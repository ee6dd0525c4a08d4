// The classes, which all images share, and the dialog that renames, recolours or removes one.

import { element } from "./dom.js";
import { rowList } from "./rows.js";
import { getJson, run } from "./server.js";

const toHex = (color) => `#${color.map((level) => level.toString(16).padStart(2, "0")).join("")}`;
const fromHex = (text) => text.match(/\w\w/g).map((pair) => parseInt(pair, 16));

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
  element("add-class").onclick = () => {
    const id = unusedId(editor.work);
    editor.edit({ type: "add-class", class: id });
    editor.chooseClass(id);
    openDialog(editor, id);
  };
}

/** A removed class keeps its id, since an undo can bring it back. */
function unusedId({ classes, removedClasses }) {
  const taken = new Set([0, ...classes.map(({ id }) => id), ...removedClasses]);
  return Object.keys(run.colors).map(Number).find((id) => !taken.has(id));
}

function openDialog(editor, id) {
  const [dialog, name, color, remove] = ["class-dialog", "class-name", "class-color", "remove-class"].map(element);
  const current = editor.work?.classes.find((each) => each.id === id);
  if (!current) return;
  name.value = current.name;
  color.value = toHex(current.color);
  element("class-removal").textContent = "";
  dialog.querySelector("form").onsubmit = () =>
    editor.edit({ type: "change-class", class: id, name: name.value.trim(), color: fromHex(color.value) });

  const removeNow = () => {
    editor.edit({ type: "remove-class", class: id });
    dialog.close();
  };
  remove.textContent = "Remove";
  remove.disabled = editor.work.classes.length === 1;
  remove.onclick = async () => {
    const { images } = await getJson("uses", { class: id });
    if (images === 0) return removeNow();
    const where = images === 1 ? "1 image" : `${images.toLocaleString("en")} images`;
    element("class-removal").textContent = `This also removes its objects and strokes from ${where}. A copy of the hints is kept.`;
    remove.textContent = "Remove them all";
    remove.onclick = removeNow;
  };
  dialog.showModal();
  name.select();
}
