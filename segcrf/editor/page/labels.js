// A label for each pixel of the image, drawn at the screen's resolution. That costs the same for
// any size of image, and keeps outlines crisp at any zoom.

export class LabelMap {
  /** `runs` holds an (end, label) pair for each run of equal labels, row after row. */
  constructor(runs, { width, height }) {
    this.width = width;
    this.height = height;
    this.labels = new Uint16Array(width * height);
    this.areas = new Map();
    for (let index = 0, start = 0; index < runs.length; index += 2) {
      const [end, label] = [runs[index], runs[index + 1]];
      this.labels.fill(label, start, end);
      this.areas.set(label, (this.areas.get(label) ?? 0) + end - start);
      start = end;
    }
  }

  /**
   * Draw on a canvas with `density` pixels to each CSS pixel.
   * `style(label)` gives { fill, outline }, each [red, green, blue, alpha].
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
    const bytes = new Uint8Array(4 * (Math.max(...this.areas.keys()) + 1));
    for (const label of this.areas.keys()) bytes.set(style(label)[part], 4 * label);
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
