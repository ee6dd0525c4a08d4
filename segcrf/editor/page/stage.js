// Draws the layers over the photo: the labels, the strokes, the box and the brush's outline.

import { element } from "./dom.js";
import { Viewport } from "./viewport.js";

export const BACKGROUND = 2;
const TINT_ALPHA = { before: 150, after: 107 };
// A finer canvas than this looks no better, and takes longer to fill.
const HIGHEST_DENSITY = 2;
const PIXELATED_FROM_SCALE = 3;

export class Stage {
  #overlay = element("overlay").getContext("2d");
  #strokes = element("strokes").getContext("2d");
  #density = 1;
  #colors;
  #opened;
  #hints = { strokes: [], box: null, showsOpened: false };
  #labels = null;
  #layer = "after";
  #draft = null;
  #redrawPlanned = false;

  /** `opened` is the LabelMap of the scribbles that the editor was started with, or null. */
  constructor(setup, opened) {
    this.#colors = setup.colors;
    this.#opened = opened;
    this.viewport = new Viewport(element("stage"), setup, () => this.#planRedraw());
    this.viewport.fit();
  }

  showLabels(labels, layer) {
    this.#labels = labels;
    this.#layer = layer;
    element("stage").classList.toggle("labelled", labels !== null);
    this.#drawLabels();
  }

  showHints(hints) {
    // Usually these only confirm a stroke that is on the canvas already.
    const isDrawn = appearance(hints) === appearance(this.#hints);
    this.#hints = hints;
    if (!isDrawn) this.#drawHints();
  }

  /** Show the stroke or box that is being drawn. It only grows, so nothing needs wiping. */
  showDraft(draft) {
    this.#draft = draft;
    if (draft.type === "box") this.#placeBox(draft.box);
    else this.#drawStroke({ ...draft, points: draft.points.slice(-2) });
  }

  endDraft({ kept }) {
    const draft = this.#draft;
    this.#draft = null;
    if (!kept) this.#drawHints();
    else if (draft.type === "box") this.showHints({ ...this.#hints, box: draft.box });
    else this.#hints = { ...this.#hints, strokes: [...this.#hints.strokes, draft] };
  }

  /** Show the brush's outline at a point of the stage, or hide it if that is null. */
  showCursor(point, size) {
    element("cursor").hidden = point === null;
    if (point) place(element("cursor"), point[0] - size / 2, point[1] - size / 2, size, size);
  }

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
    const { left, top, scale } = this.viewport;
    element("photo").style.transform = `translate(${left}px, ${top}px) scale(${scale})`;
    element("photo").classList.toggle("enlarged", scale >= PIXELATED_FROM_SCALE);
    element("zoom-fit").textContent = `${Math.round(scale * 100)}%`;
    this.#density = Math.min(devicePixelRatio, HIGHEST_DENSITY);
    for (const { canvas } of [this.#overlay, this.#strokes]) {
      canvas.width = canvas.clientWidth * this.#density;
      canvas.height = canvas.clientHeight * this.#density;
    }
  }

  #drawLabels() {
    this.#overlay.reset();
    this.#labels?.draw(this.#overlay, this.viewport, this.#density, (label) => {
      const fill = [...this.#colors[label], TINT_ALPHA[this.#layer]];
      const pale = [...this.#colors[label].map((level) => (level + 255) / 2), 255];
      // Outlines would bury the speckles that "before" is there to show.
      return { fill, outline: this.#layer === "before" ? fill : pale };
    });
  }

  #drawHints() {
    this.#strokes.reset();
    if (this.#hints.showsOpened) {
      this.#opened.draw(this.#strokes, this.viewport, this.#density, (label) => {
        const fill = [...this.#strokeColor(label), label === 0 ? 0 : 255];
        return { fill, outline: fill };
      });
    }
    this.#clipToImage();
    for (const stroke of this.#hints.strokes) this.#drawStroke(stroke);
    if (this.#draft?.type === "stroke") this.#drawStroke(this.#draft);
    this.#placeBox(this.#draft?.box ?? this.#hints.box);
  }

  #clipToImage() {
    const { left, top, scale, width, height } = this.viewport;
    this.#strokes.scale(this.#density, this.#density);
    this.#strokes.transform(scale, 0, 0, scale, left, top);
    this.#strokes.rect(0, 0, width, height);
    this.#strokes.clip();
  }

  #drawStroke({ label, size, points }) {
    const pen = this.#strokes;
    pen.globalCompositeOperation = label === 0 ? "destination-out" : "source-over";
    pen.strokeStyle = `rgb(${this.#strokeColor(label)})`;
    pen.lineWidth = size;
    pen.lineCap = pen.lineJoin = "round";
    pen.beginPath();
    // Starting a hair off the first point makes a single tap a dot.
    pen.moveTo(points[0][0] - 0.01, points[0][1]);
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
  }

  #strokeColor(label) {
    return this.#colors[this.#hints.box ? Math.min(label, BACKGROUND) : label];
  }

  #placeBox(box) {
    element("box").hidden = !box;
    if (!box) return;
    const { left, top, scale } = this.viewport;
    const [x0, y0, x1, y1] = box.map((edge) => edge * scale);
    place(element("box"), left + x0, top + y0, x1 - x0, y1 - y0);
  }
}

function appearance({ strokes, box, showsOpened }) {
  const lines = strokes.map(({ label, size, points }) => [label, size, points]);
  return JSON.stringify([lines, box, showsOpened]);
}

function place({ style }, x, y, width, height) {
  style.translate = `${x}px ${y}px`;
  style.width = `${width}px`;
  style.height = `${height}px`;
}
