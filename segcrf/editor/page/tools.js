// What a drag does with each tool. A drag has move(point), finish() and cancel(), and its points
// are on the stage, in CSS pixels.

import { clamp } from "./viewport.js";

// A drag shorter than this is a slip of the hand, not a box.
const SMALLEST_BOX = 4;

export function strokeDrag(stage, start, { label, brushSize }, commit) {
  // The brush keeps its size on the screen, so zooming in gives a finer one. An odd width has
  // a centre pixel.
  const size = 2 * Math.floor(brushSize / stage.viewport.scale / 2) + 1;
  const draft = { type: "stroke", label, size, points: [] };
  // The finest brush shows exactly which pixels it marks; wider ones look smooth.
  const snap = size === 1 ? (at) => Math.floor(at) + 0.5 : (at) => Math.floor(10 * at) / 10;
  const move = (point) => {
    const place = stage.viewport.toImage(point).map(snap);
    if (String(place) === String(draft.points.at(-1))) return;
    draft.points.push(place);
    stage.showDraft(draft);
  };
  move(start);
  return drafting(stage, move, () => draft, commit);
}

export function boxDrag(stage, start, commit) {
  const { viewport } = stage;
  const corner = (point) => {
    const [x, y] = viewport.toImage(point).map(Math.round);
    return [clamp(x, 0, viewport.width), clamp(y, 0, viewport.height)];
  };
  const [x0, y0] = corner(start);
  let edit = null;
  const move = (point) => {
    const [x1, y1] = corner(point);
    const box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    const shorterSide = Math.min(box[2] - box[0], box[3] - box[1]) * viewport.scale;
    edit = shorterSide >= SMALLEST_BOX ? { type: "box", box } : null;
    stage.showDraft({ type: "box", box });
  };
  return drafting(stage, move, () => edit, commit);
}

export function panDrag(viewport, start) {
  let last = start;
  const move = (point) => {
    viewport.panBy(point[0] - last[0], point[1] - last[1]);
    last = point;
  };
  return { move, finish() {}, cancel() {} };
}

function drafting(stage, move, currentEdit, commit) {
  const finish = () => {
    const edit = currentEdit();
    stage.endDraft({ kept: edit !== null });
    if (edit) commit(edit);
  };
  return { move, finish, cancel: () => stage.endDraft({ kept: false }) };
}
