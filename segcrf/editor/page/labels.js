// A label for each pixel of the image, drawn at the screen's resolution. That costs the same for
// any size of image, and keeps outlines crisp at any zoom.

export class LabelMap {
  /**
   * `runs` holds an (end, code) pair for each run, row after row. A code's low half is the class.
   * Its high half is 0, or the number from 1 of an object's layer, whose key is in `keys`.
   */
  constructor(runs, keys, { width, height }) {
    this.width = width;
    this.height = height;
    this.labels = new Uint16Array(width * height);
    /** For each label: { id, key, area }, where `id` is its class and `key` its object's, if any. */
    this.regions = [];
    const labelOf = new Map();
    for (let index = 0, start = 0; index < runs.length; index += 2) {
      const [end, code] = [runs[index], runs[index + 1]];
      if (!labelOf.has(code)) {
        labelOf.set(code, this.regions.length);
        this.regions.push({ id: code & 0xffff, key: keys[(code >>> 16) - 1], area: 0 });
      }
      const label = labelOf.get(code);
      this.labels.fill(label, start, end);
      this.regions[label].area += end - start;
      start = end;
    }
  }

  regionAt([x, y]) {
    return this.regions[this.labels[y * this.width + x]];
  }

  /** The share of the image that the regions passing `test` cover, as text. */
  share(test) {
    const area = this.regions.filter(test).reduce((sum, region) => sum + region.area, 0);
    return area > 0 ? `${Math.max(0.1, (100 * area) / this.labels.length).toFixed(1)}%` : "";
  }

  /**
   * Draw on a canvas with `density` pixels to each CSS pixel.
   * `style(region)` gives { fill, outline }, each [red, green, blue, alpha].
   */
  draw(context, viewport, density, style) {
    const [scale, { width, height }] = [viewport.scale * density, context.canvas];
    const columns = visible(this.width, viewport.left * density, scale, width);
    const rows = visible(this.height, viewport.top * density, scale, height);
    if (columns.sources.length === 0 || rows.sources.length === 0) return;
    const picture = context.createImageData(columns.sources.length, rows.sources.length);
    const pixels = new Uint32Array(picture.data.buffer);
    const [fills, outlines] = ["fill", "outline"].map((part) => this.#palette(style, part));
    const rowStarts = rows.sources.map((row) => row * this.width);
    paint(pixels, this.labels, rowStarts, columns.sources, fills, outlines);
    context.putImageData(picture, columns.first, rows.first);
  }

  #palette(style, part) {
    const bytes = Uint8Array.from(this.regions.flatMap((region) => style(region)[part]));
    return new Uint32Array(bytes.buffer);
  }
}

/** Along one axis: the first canvas pixel on the image, and the image pixel under each one. */
function visible(count, offset, scale, room) {
  const first = Math.max(0, Math.round(offset));
  const length = Math.max(0, Math.min(room, Math.round(offset + count * scale)) - first);
  const source = (_, index) => Math.min(count - 1, (first + index + 0.5 - offset) / scale);
  return { first, sources: Int32Array.from({ length }, source) };
}

function paint(pixels, labels, rowStarts, columns, fills, outlines) {
  const width = columns.length;
  const above = new Uint16Array(width);
  for (let y = 0, at = 0; y < rowStarts.length; y++) {
    const start = rowStarts[y];
    let previous = labels[start + columns[0]];
    for (let x = 0; x < width; x++, at++) {
      const label = labels[start + columns[x]];
      pixels[at] = fills[label];
      // Where two regions meet, each gets its own outline colour.
      if (label !== previous) {
        pixels[at - 1] = outlines[previous];
        pixels[at] = outlines[label];
      }
      if (y > 0 && label !== above[x]) {
        pixels[at - width] = outlines[above[x]];
        pixels[at] = outlines[label];
      }
      above[x] = previous = label;
    }
  }
}
