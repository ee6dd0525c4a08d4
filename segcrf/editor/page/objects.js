// The objects of the image, and the controls of the selected one.

import { choose, element, onlyOnChange } from "./dom.js";
import { rowList } from "./rows.js";
import { ON } from "./work.js";

export function setUpObjects(editor, stage) {
  const show = rowList("objects", "object-row", {
    onChoose: (key) => editor.select(key),
    onButton: (key) => editor.edit({ type: "remove", layer: key }),
  });
  const showChoices = onlyOnChange((classes) =>
    element("object-class").replaceChildren(...classes.map(({ id, name }) => new Option(name, id))));
  const resetSide = onlyOnChange(() => choose("side", ON));

  editor.on("work", () => {
    const { work, selected } = editor;
    show(work ? rows(work, stage.labels) : [], selected?.key);
    resetSide(selected?.key);
    element("selected").hidden = !selected;
    if (!selected) return;
    showChoices(work.classes);
    element("object-class").value = selected.class;
    element("remove-box").hidden = !selected.box;
  });
  element("new-object").onclick = () => {
    editor.select(null, { wantsNewObject: true });
    if (!element("stage").matches("[data-tool=box], [data-tool=polygon]")) choose("tool", "click");
  };
  element("remove-box").onclick = () => editor.editLayer(editor.selected, { type: "box", box: null });
  element("object-class").onchange = ({ target }) =>
    editor.editLayer(editor.selected, { type: "reclass", class: Number(target.value) });
}

function rows({ layers, classes }, labels) {
  const counts = new Map();
  return layers.flatMap((layer) => {
    const own = classes.find(({ id }) => id === layer.class);
    if (!own) return [];
    counts.set(own.id, (counts.get(own.id) ?? 0) + 1);
    const note = labels?.share(({ key }) => key === layer.key);
    return { value: layer.key, color: own.color, name: `${own.name} #${counts.get(own.id)}`, note };
  });
}
