// A list of rows in the side panel, each with a radio button, a swatch, a name and one button.

import { element, fromTemplate, ignoringDoubleClicks, onlyOnChange } from "./dom.js";

/** Return a function that shows `rows`, each { value, color, name, note }, with one checked. */
export function rowList(id, template, { onChoose, onButton }) {
  const list = element(id);
  const build = onlyOnChange((rows) => list.replaceChildren(...rows.map(([value, color, name]) => {
    const row = fromTemplate(template);
    const [[input, swatch, text], button] = [row.firstElementChild.children, row.lastElementChild];
    input.onclick = () => onChoose(value);
    swatch.style.background = `rgb(${color})`;
    text.textContent = input.ariaLabel = name;
    button.ariaLabel = `${button.title}: ${name}`;
    button.onclick = ignoringDoubleClicks(() => onButton(value));
    return row;
  })));
  const reveal = onlyOnChange(() => {
    const row = list.querySelector(":checked")?.closest(".row");
    if (!row) return;
    // scrollIntoView would move the whole panel too.
    const [outer, inner] = [list.getBoundingClientRect(), row.getBoundingClientRect()];
    list.scrollTop += Math.min(0, inner.top - outer.top) + Math.max(0, inner.bottom - outer.bottom);
  });
  return (rows, checked) => {
    build(rows.map(({ value, color, name }) => [value, color, name]));
    for (const [index, { value, note }] of rows.entries()) {
      list.children[index].querySelector("input").checked = value === checked;
      list.children[index].querySelector("small").textContent = note ?? "";
    }
    reveal(checked);
  };
}
