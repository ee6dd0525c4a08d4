// Drawing a polygon corner by corner, and reshaping a finished one.

import { choose, chosen, onChoice } from "./dom.js";
import { clickOr, drafting } from "./drags.js";
import { token } from "./server.js";
import { clamp } from "./viewport.js";

// A press this near to a corner or a side, in CSS pixels, is on it.
const REACH = matchMedia("(pointer: coarse)").matches ? 16 : 8;
// A drag leaves a corner each time it has gone this far.
const TRACING_STEP = 12;
const FEWEST_CORNERS = 3;

const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);

/** The polygon that is being drawn. It becomes an object once it is closed, and outlasts a reload. */
export class PolygonPen {
  #stage;
  #editor;
  #corners = [];

  constructor(stage, editor) {
    this.#stage = stage;
    this.#editor = editor;
    onChoice("tool", () => chosen("tool") === "pan" || this.close());
    editor.on("finishing", () => this.close());
    editor.on("image", ({ setup }) => setup && this.#resume());
  }

  get isDrawing() {
    return this.#corners.length > 0;
  }

  /** A click adds a corner, and a drag traces some. One that began the polygon also closes it. */
  startDrag(start) {
    const earlier = this.#corners;
    const move = (point) => {
      if (this.#corners === earlier) this.#add(start);
      if (this.#distanceTo(-1, point) >= TRACING_STEP) this.#add(point);
    };
    const finish = () => earlier.length === 0 && this.#corners.length >= FEWEST_CORNERS && this.close();
    return clickOr({ move, finish, cancel: () => this.#set(earlier) }, start, () => this.#click(start));
  }

  hover(point) {
    if (this.isDrawing) this.#show(point ? [cornerAt(this.#stage.viewport, point)] : []);
  }

  takeBack() {
    this.#set(this.#corners.slice(0, -1));
  }

  cancel() {
    this.#set([]);
  }

  close() {
    const polygon = this.#corners;
    if (!this.isDrawing || !this.#editor.isReady) return;
    if (polygon.length >= FEWEST_CORNERS) this.#editor.editLayer(this.#editor.newObject(), { type: "polygon", polygon });
    this.cancel();
  }

  get #storageKey() {
    return `${token} polygon ${this.#editor.image}`;
  }

  #resume() {
    const stored = JSON.parse(sessionStorage.getItem(this.#storageKey));
    if (!stored?.corners.length) return;
    choose("tool", "polygon");
    this.#editor.chooseClass(stored.class);
    this.#set(stored.corners);
  }

  /** A click on the first corner closes the polygon, and so does a double click. */
  #click(point) {
    const isAtEnd = this.isDrawing && (this.#distanceTo(0, point) <= REACH || this.#distanceTo(-1, point) <= REACH / 2);
    if (!isAtEnd) this.#add(point);
    else if (this.#corners.length >= FEWEST_CORNERS) this.close();
  }

  #distanceTo(index, point) {
    const { viewport } = this.#stage;
    return viewport.scale * distance(this.#corners.at(index), cornerAt(viewport, point));
  }

  #add(point) {
    if (!this.isDrawing) this.#editor.select(null);
    this.#set([...this.#corners, cornerAt(this.#stage.viewport, point)]);
  }

  #set(corners) {
    this.#corners = corners;
    if (this.isDrawing) this.#show([]);
    else this.#stage.endDraft();
    sessionStorage.setItem(this.#storageKey, JSON.stringify({ corners, class: this.#editor.currentClass }));
    this.#editor.announce();
  }

  #show(ahead) {
    this.#stage.showDraft({ type: "polygon", polygon: [...this.#corners, ...ahead], isOpen: true });
  }
}

/** What of a polygon lies under a point: { index, isSide }, where a side ends at corner `index`. */
export function gripAt(viewport, polygon, point) {
  const corners = polygon.map((corner) => viewport.toStage(corner));
  const toCorners = corners.map((corner) => distance(corner, point));
  const toSides = corners.map((corner, index) => distanceToSide(corners.at(index - 1), corner, point));
  for (const distances of [toCorners, toSides]) {
    const least = Math.min(...distances);
    if (least <= REACH) return { index: distances.indexOf(least), isSide: distances === toSides };
  }
  return null;
}

/** Drag a corner, or pull a new one out of a side. */
export function cornerDrag(stage, original, { index, isSide }, commit) {
  let polygon = original;
  const move = (point) => {
    polygon = original.toSpliced(index, isSide ? 0 : 1, cornerAt(stage.viewport, point));
    stage.showDraft({ type: "polygon", polygon });
  };
  return drafting(stage, move, () => commit({ type: "polygon", polygon }));
}

export function withoutCorner(polygon, { index, isSide }) {
  return isSide || polygon.length === FEWEST_CORNERS ? polygon : polygon.toSpliced(index, 1);
}

function cornerAt(viewport, point) {
  const limits = [viewport.width, viewport.height];
  return viewport.toImage(point).map((at, axis) => clamp(Math.round(10 * at) / 10, 0, limits[axis]));
}

function distanceToSide([x0, y0], [x1, y1], [x, y]) {
  const [across, down] = [x1 - x0, y1 - y0];
  const share = clamp(((x - x0) * across + (y - y0) * down) / (across ** 2 + down ** 2 || 1), 0, 1);
  return distance([x0 + share * across, y0 + share * down], [x, y]);
}
