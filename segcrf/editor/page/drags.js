// The kinds of drag. Each has move(point), finish() and cancel(), and its points are on the stage,
// in CSS pixels.

import { clamp } from "./viewport.js";

// A drag shorter than this is a click, and a box narrower than this a slip of the hand.
const SLIP = 5;
const EDGES = ["left", "top", "right", "bottom"];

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
  return drafting(stage, move, () => commit(draft));
}

export function newBoxDrag(stage, start, commit) {
  const corner = stage.viewport.toImage(start).map(Math.round);
  return boxDrag(stage, start, [...corner, ...corner], ["right", "bottom"], commit);
}

/** Drag some `edges` of a box: one or two to resize it, or all four to move it. */
export function boxDrag(stage, start, original, edges, commit) {
  const { width, height, scale } = stage.viewport;
  const from = stage.viewport.toImage(start);
  let box = original;
  const move = (point) => {
    let shift = stage.viewport.toImage(point).map((at, axis) => Math.round(at - from[axis]));
    if (edges.length === EDGES.length) {
      shift = [width, height].map((room, axis) => clamp(shift[axis], -original[axis], room - original[axis + 2]));
    }
    const [x0, y0, x1, y1] = original.map((edge, side) =>
      clamp(edge + (edges.includes(EDGES[side]) ? shift[side % 2] : 0), 0, side % 2 ? height : width));
    box = [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
    stage.showDraft({ type: "box", box });
  };
  const isWide = () => Math.min(box[2] - box[0], box[3] - box[1]) * scale >= SLIP;
  return drafting(stage, move, () => isWide() && commit({ type: "box", box }));
}

export function panDrag(viewport, start) {
  let last = start;
  const move = (point) => {
    viewport.panBy(point[0] - last[0], point[1] - last[1]);
    last = point;
  };
  return { move, finish() {}, cancel() {} };
}

/** Make `drag` wait until the pointer has left `start`. If it never does, that was a click. */
export function clickOr(drag, start, onClick) {
  let hasLeft = false;
  const move = (point) => {
    hasLeft ||= Math.hypot(point[0] - start[0], point[1] - start[1]) >= SLIP;
    if (hasLeft) drag.move(point);
  };
  return { move, finish: (event) => (hasLeft ? drag.finish() : onClick(event)), cancel: drag.cancel };
}

export function drafting(stage, move, commit) {
  const finish = () => {
    commit();
    stage.endDraft();
  };
  return { move, finish, cancel: () => stage.endDraft() };
}
