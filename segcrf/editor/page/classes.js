// The list of classes to paint with, and the share of the image that each has.

import { choose, chosen, element } from "./dom.js";
import { BACKGROUND } from "./stage.js";

const OBJECT = 1;

export class ClassList {
  #colors;
  #ids;
  #boxed = false;
  #shares = new Map();

  constructor(colors, openedIds) {
    this.#colors = colors;
    this.#ids = new Set(openedIds.length > 1 ? openedIds : [OBJECT, BACKGROUND, ...openedIds]);
    element("add-class").addEventListener("click", () => this.#add());
    this.#build();
  }

  get current() {
    return Number(chosen("label"));
  }

  /** Beside a box, the only classes are the object and its background. */
  showHints({ strokes, box }) {
    const known = this.#ids.size;
    for (const { label } of strokes) if (label !== 0) this.#ids.add(label);
    if (this.#ids.size === known && this.#boxed === (box !== null)) return;
    this.#boxed = box !== null;
    this.#build();
  }

  showAreas(labels) {
    this.#shares.clear();
    for (const [label, area] of labels?.areas ?? []) {
      const id = this.#boxed && label === 0 ? BACKGROUND : label;
      this.#shares.set(id, `${((100 * area) / labels.labels.length).toFixed(1)}%`);
    }
    this.#writeShares();
  }

  #add() {
    const id = this.#unusedId();
    this.#ids.add(id);
    this.#build();
    choose("label", id);
    element("classes").querySelector(":checked").scrollIntoView({ block: "nearest" });
  }

  #unusedId() {
    return Object.keys(this.#colors).map(Number).find((id) => id > 0 && !this.#ids.has(id));
  }

  #build() {
    const ids = this.#boxed ? [OBJECT, BACKGROUND] : [...this.#ids].sort((a, b) => a - b);
    const current = ids.includes(this.current) ? this.current : ids[0];
    element("classes").replaceChildren(...ids.map((id) => this.#row(id, id === current)));
    element("add-class").hidden = this.#boxed || this.#unusedId() === undefined;
    element("remove-box").hidden = !this.#boxed;
    this.#writeShares();
  }

  #row(id, checked) {
    const row = element("class-row").content.firstElementChild.cloneNode(true);
    const [input, swatch, name] = row.children;
    Object.assign(input, { value: id, checked });
    swatch.style.background = `rgb(${this.#colors[id]})`;
    name.textContent = this.#boxed ? (id === OBJECT ? "Object" : "Background") : `Class ${id}`;
    return row;
  }

  #writeShares() {
    for (const { children: [input, , , share] } of element("classes").children) {
      share.textContent = this.#shares.get(Number(input.value)) ?? "";
    }
  }
}
