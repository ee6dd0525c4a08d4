// Draws the strokes, clicks and polygon of one layer.

import { ON } from "./work.js";

export const CLICK_RADIUS = 7;
// However far the picture is zoomed out, a marked pixel fills this many on the screen.
const SMALLEST_MARK = 1.5;
const CORNER_RADIUS = 3.5;

/** `colorOf(label)` gives a CSS colour. `pen` is scaled to CSS pixels. */
export function drawMarks(pen, viewport, layer, colorOf) {
  drawRuns(pen, viewport, layer.marks, colorOf);
  for (const stroke of layer.strokes) drawStroke(pen, viewport, stroke, colorOf);
  for (const [x, y, side] of layer.clicks) drawClick(pen, viewport.toStage([x + 0.5, y + 0.5]), side, colorOf);
}

/** Draw a stroke that the server has not yet turned into pixels. */
export function drawStroke(pen, { left, top, scale, width, height }, { label, size, points }, colorOf) {
  pen.save();
  pen.transform(scale, 0, 0, scale, left, top);
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  pen.globalCompositeOperation = label === 0 ? "destination-out" : "source-over";
  pen.strokeStyle = label === 0 ? "black" : colorOf(label);
  pen.lineWidth = size;
  pen.lineCap = pen.lineJoin = "round";
  pen.beginPath();
  // Starting a hair off the first point makes a single tap a dot.
  pen.moveTo(points[0][0] - 0.01, points[0][1]);
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.stroke();
  pen.restore();
}

/** An open polygon is still being drawn. Its first corner is larger, since a click there closes it. */
export function drawPolygon(pen, viewport, { polygon, isOpen }) {
  const [sides, dots] = [new Path2D(), new Path2D()];
  for (const [index, [x, y]] of polygon.map((corner) => viewport.toStage(corner)).entries()) {
    const radius = isOpen && index === 0 ? 2 * CORNER_RADIUS : CORNER_RADIUS;
    sides.lineTo(x, y);
    dots.moveTo(x + radius, y);
    dots.arc(x, y, radius, 0, 2 * Math.PI);
  }
  if (!isOpen) sides.closePath();
  // White on black shows on any photo.
  for (const [color, lineWidth] of [["#000a", 3.5], ["white", 1.5]]) {
    Object.assign(pen, { strokeStyle: color, fillStyle: color, lineWidth, lineJoin: "round" });
    pen.stroke(sides);
    pen.stroke(dots);
    pen.fill(dots);
  }
}

/** These are the very pixels that are segmented, so no mark can count without being seen. */
function drawRuns(pen, { left, top, scale, width }, runs, colorOf) {
  const stageHeight = pen.canvas.clientHeight;
  for (let index = 0, current = null; index < runs.length; index += 3) {
    const end = runs[index] + runs[index + 1];
    if (runs[index + 2] !== current) pen.fillStyle = colorOf((current = runs[index + 2]));
    for (let at = runs[index]; at < end; at += width - (at % width)) {
      const count = Math.min(end - at, width - (at % width));
      const x = left + (at % width) * scale;
      const y = top + Math.floor(at / width) * scale;
      if (y > -scale && y < stageHeight) pen.fillRect(Math.floor(x), Math.floor(y), reach(x, count * scale), reach(y, scale));
    }
  }
}

/** Whole screen pixels leave no seams between rows. */
function reach(start, length) {
  return Math.ceil(start + Math.max(length, SMALLEST_MARK)) - Math.floor(start);
}

/** A plus or a minus, so that the two sides differ by more than red and green. */
function drawClick(pen, [x, y], side, colorOf) {
  const arm = CLICK_RADIUS / 2;
  pen.beginPath();
  pen.arc(x, y, CLICK_RADIUS, 0, 2 * Math.PI);
  pen.fillStyle = colorOf(side);
  pen.fill();
  pen.moveTo(x - arm, y);
  pen.lineTo(x + arm, y);
  if (side === ON) {
    pen.moveTo(x, y - arm);
    pen.lineTo(x, y + arm);
  }
  pen.strokeStyle = "white";
  pen.lineWidth = 1.5;
  pen.stroke();
}
