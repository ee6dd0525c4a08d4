// Zoom and pan: image pixel (x, y) lies at (left + x * scale, top + y * scale) on the stage.

const FIT_MARGIN = 14;
const LARGEST_SCALE = 48;
// However far the picture is pushed, this many pixels of it stay in sight.
const ALWAYS_IN_SIGHT = 60;

export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  scale = 1;
  left = 0;
  top = 0;
  width = 1;
  height = 1;
  #fitted = true;
  #stage;
  #onChange;

  constructor(stage, onChange) {
    this.#stage = stage;
    this.#onChange = onChange;
    new ResizeObserver(() => (this.#fitted ? this.fit() : this.panBy(0, 0))).observe(stage);
  }

  /** Take another image. One of the same size keeps the zoom, as suits the frames of a series. */
  show({ width, height }) {
    if (width === this.width && height === this.height) return this.#onChange();
    Object.assign(this, { width, height });
    this.fit();
  }

  fit() {
    this.scale = this.#fittingScale();
    this.left = Math.round((this.#stage.clientWidth - this.width * this.scale) / 2);
    this.top = Math.round((this.#stage.clientHeight - this.height * this.scale) / 2);
    this.#fitted = true;
    this.#onChange();
  }

  /** Zoom about a point of the stage, which stays where it is. */
  zoomBy(factor, [x, y] = [this.#stage.clientWidth / 2, this.#stage.clientHeight / 2]) {
    const fitting = this.#fittingScale();
    const scale = clamp(this.scale * factor, fitting / 2, Math.max(LARGEST_SCALE, fitting));
    const growth = scale / this.scale - 1;
    this.scale = scale;
    this.panBy((this.left - x) * growth, (this.top - y) * growth);
  }

  panBy(dx, dy) {
    const inSight = (start, length, room) =>
      clamp(start, ALWAYS_IN_SIGHT - length * this.scale, room - ALWAYS_IN_SIGHT);
    this.left = inSight(this.left + dx, this.width, this.#stage.clientWidth);
    this.top = inSight(this.top + dy, this.height, this.#stage.clientHeight);
    this.#fitted = false;
    this.#onChange();
  }

  toImage([x, y]) {
    return [(x - this.left) / this.scale, (y - this.top) / this.scale];
  }

  toStage([x, y]) {
    return [this.left + x * this.scale, this.top + y * this.scale];
  }

  /** The image's pixel under a point of the stage, or null if there is none. */
  pixelAt(point) {
    const [x, y] = this.toImage(point).map(Math.floor);
    return x >= 0 && y >= 0 && x < this.width && y < this.height ? [x, y] : null;
  }

  #fittingScale() {
    const room = (length) => Math.max(1, length - 2 * FIT_MARGIN);
    const { clientWidth, clientHeight } = this.#stage;
    return Math.min(room(clientWidth) / this.width, room(clientHeight) / this.height);
  }
}
