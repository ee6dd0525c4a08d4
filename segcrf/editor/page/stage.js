// Draws the picture: the photo or its cut-out, the labels, one layer's hints and the brush.

import { element, place } from "./dom.js";
import { drawMarks, drawPolygon, drawStroke } from "./marks.js";
import { Viewport } from "./viewport.js";
import { ON } from "./work.js";

const TINT_ALPHA = { before: 150, after: 107 };
const [CLEAR, WHITE] = [[0, 0, 0, 0], [255, 255, 255, 255]];
// A finer canvas than this looks no better, and takes longer to fill.
const HIGHEST_DENSITY = 2;
const PIXELATED_FROM_SCALE = 3;

const pageColor = (name) => getComputedStyle(document.body).getPropertyValue(name);

export class Stage {
  viewport = new Viewport(element("stage"), () => this.#planRedraw());
  /** The LabelMap on show, or null. */
  labels = null;
  #overlay = element("overlay").getContext("2d");
  #pen = element("strokes").getContext("2d");
  #sideColors = { on: pageColor("--on"), off: pageColor("--off") };
  #density = 1;
  #colors = new Map();
  #layer = null;
  #tint = TINT_ALPHA.after;
  #draft = null;
  #redrawPlanned = false;

  /** Show a decoded image element in place of the last photo, or none if it is null. */
  showPhoto(photo, size) {
    element("photo").hidden = element("checkerboard").hidden = photo === null;
    this.showAnswer(null, {});
    if (photo === null) return;
    element("photo").replaceWith(Object.assign(photo, { id: "photo", alt: element("photo").alt, draggable: false }));
    this.viewport.show(size);
    this.#placeLayers();
  }

  showAnswer(labels, { view, cutout }) {
    this.labels = labels;
    this.#tint = TINT_ALPHA[view] ?? TINT_ALPHA.after;
    const isPainted = labels?.regions.some(({ id, key }) => id > 0 && key === undefined);
    element("stage").classList.toggle("painted", Boolean(isPainted));
    element("cutout").hidden = !cutout;
    if (cutout) {
      const canvas = Object.assign(element("cutout"), { width: cutout.width, height: cutout.height });
      canvas.getContext("bitmaprenderer").transferFromImageBitmap(cutout);
    }
    this.#drawLabels();
  }

  /** Show the hints of one layer, if any. An object's layer is the selected one. */
  showLayer(layer, classes) {
    const look = () => JSON.stringify([[...this.#colors], this.#selectedKey]);
    const sketch = () => JSON.stringify([this.#layer?.box, this.#layer?.clicks, this.#layer?.polygon, this.#layer?.strokes.length]);
    const earlier = { look: look(), sketch: sketch(), marks: this.#layer?.marks };
    this.#layer = layer ?? null;
    this.#colors = new Map(classes.map(({ id, color }) => [id, color]));
    if (look() !== earlier.look) this.#drawLabels();
    if (look() !== earlier.look || sketch() !== earlier.sketch || layer?.marks !== earlier.marks) this.#drawHints();
  }

  /** Show the stroke, box or polygon under the hand. A stroke only grows, so nothing needs wiping. */
  showDraft(draft) {
    this.#draft = draft;
    if (draft.type === "box") this.#placeBox(draft.box);
    else if (draft.type === "polygon") this.#drawHints();
    else drawStroke(this.#pen, this.viewport, { ...draft, points: draft.points.slice(-2) }, this.#markColor);
  }

  endDraft() {
    this.#draft = null;
    this.#drawHints();
  }

  /** Show the brush's outline at a point of the stage, or hide it if that is null. */
  showCursor(point, size) {
    element("cursor").hidden = point === null;
    if (point) place(element("cursor"), point[0] - size / 2, point[1] - size / 2, size, size);
  }

  get #selectedKey() {
    return this.#layer?.class ? this.#layer.key : null;
  }

  #markColor = (label) => {
    if (this.#selectedKey === null) return `rgb(${this.#colors.get(label)})`;
    return this.#sideColors[label === ON ? "on" : "off"];
  };

  #planRedraw() {
    if (this.#redrawPlanned) return;
    this.#redrawPlanned = true;
    requestAnimationFrame(() => {
      this.#redrawPlanned = false;
      this.#placeLayers();
      this.#drawLabels();
      this.#drawHints();
    });
  }

  #placeLayers() {
    const { left, top, scale, width, height } = this.viewport;
    for (const id of ["photo", "cutout"]) {
      element(id).style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
    }
    place(element("checkerboard"), left, top, width * scale, height * scale);
    element("stage").classList.toggle("enlarged", scale >= PIXELATED_FROM_SCALE);
    element("zoom-fit").textContent = `${Math.round(scale * 100)}%`;
    this.#density = Math.min(devicePixelRatio, HIGHEST_DENSITY);
    for (const { canvas } of [this.#overlay, this.#pen]) {
      canvas.width = canvas.clientWidth * this.#density;
      canvas.height = canvas.clientHeight * this.#density;
    }
  }

  #drawLabels() {
    this.#overlay.reset();
    this.labels?.draw(this.#overlay, this.viewport, this.#density, ({ id, key }) => {
      const color = this.#colors.get(id);
      if (!color) return { fill: CLEAR, outline: CLEAR };
      const fill = [...color, this.#tint];
      // Outlines would bury the speckles that "before" is there to show.
      if (this.#tint === TINT_ALPHA.before) return { fill, outline: fill };
      const pale = [...color.map((level) => (level + 255) / 2), 255];
      return { fill, outline: key === this.#selectedKey ? WHITE : pale };
    });
  }

  #drawHints() {
    this.#pen.reset();
    this.#pen.scale(this.#density, this.#density);
    if (this.#layer) drawMarks(this.#pen, this.viewport, this.#layer, this.#markColor);
    if (this.#draft?.type === "stroke") drawStroke(this.#pen, this.viewport, this.#draft, this.#markColor);
    const outlined = this.#draft?.polygon ? this.#draft : this.#layer;
    if (outlined?.polygon) drawPolygon(this.#pen, this.viewport, outlined);
    this.#placeBox(this.#draft?.box ?? this.#layer?.box);
  }

  #placeBox(box) {
    element("box").hidden = !box;
    if (!box) return;
    const [[x0, y0], [x1, y1]] = [box.slice(0, 2), box.slice(2)].map((at) => this.viewport.toStage(at));
    place(element("box"), x0, y0, x1 - x0, y1 - y0);
  }
}
