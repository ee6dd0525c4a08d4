// Turns mouse, pen and touch events into drags, pinches and zooms.

const ZOOM_PER_WHEEL_PIXEL = 0.002;
// A touchpad's pinch arrives as small wheel steps with Ctrl held.
const ZOOM_PER_PINCH_PIXEL = 0.01;
const PIXELS_PER_WHEEL_LINE = 30;

/**
 * `startDrag(point, event)` returns a drag of drags.js; `hover(point)` gets null on leaving.
 * Returns a function that cancels the current drag.
 */
export function followPointers(surface, viewport, { startDrag, hover }) {
  const pressed = new Map();
  let drag = null;

  const pointOf = (event) => {
    const { left, top } = surface.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };

  surface.addEventListener("pointerdown", (event) => {
    surface.setPointerCapture(event.pointerId);
    pressed.set(event.pointerId, pointOf(event));
    // A second finger means that the first one began a pinch, not a stroke.
    drag?.cancel();
    drag = pressed.size === 1 ? startDrag(pointOf(event), event) : null;
  });

  surface.addEventListener("pointermove", (event) => {
    const point = pointOf(event);
    hover(event.pointerType === "touch" ? null : point);
    if (!pressed.has(event.pointerId)) return;
    const earlier = [...pressed.values()];
    pressed.set(event.pointerId, point);
    if (pressed.size === 2) pinch(viewport, earlier, [...pressed.values()]);
    // A busy page gets one event for several moves, and a curve needs them all.
    for (const step of [...(event.getCoalescedEvents?.() ?? []), event]) drag?.move(pointOf(step));
  });

  for (const [type, ending] of [["pointerup", "finish"], ["pointercancel", "cancel"]]) {
    surface.addEventListener(type, (event) => {
      if (!pressed.delete(event.pointerId)) return;
      drag?.[ending](event);
      drag = null;
    });
  }

  surface.addEventListener("pointerleave", () => hover(null));
  surface.addEventListener("contextmenu", (event) => event.preventDefault());
  surface.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? PIXELS_PER_WHEEL_LINE : 1);
    const rate = event.ctrlKey ? ZOOM_PER_PINCH_PIXEL : ZOOM_PER_WHEEL_PIXEL;
    viewport.zoomBy(Math.exp(-pixels * rate), pointOf(event));
  }, { passive: false });

  return () => {
    drag?.cancel();
    drag = null;
  };
}

function pinch(viewport, earlier, later) {
  const middle = ([a, b]) => [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2];
  const spread = ([a, b]) => Math.max(1, Math.hypot(a[0] - b[0], a[1] - b[1]));
  const [from, to] = [middle(earlier), middle(later)];
  viewport.zoomBy(spread(later) / spread(earlier), from);
  viewport.panBy(to[0] - from[0], to[1] - from[1]);
}
