// What a press on the picture does, with each tool and button.

import { chosen, element, isTouch, onChoice } from "./dom.js";
import { boxDrag, clickOr, newBoxDrag, panDrag, strokeDrag } from "./drags.js";
import { CLICK_RADIUS } from "./marks.js";
import { cornerDrag, gripAt, PolygonPen, withoutCorner } from "./polygons.js";
import { OFF, ON, paintedLayer } from "./work.js";

const [MAIN_BUTTON, RIGHT_BUTTON] = [0, 2];
// A finger that rests this long does what the right button does.
const LONG_PRESS_MS = 500;

export class Tools {
  #stage;
  #editor;
  #spaceHeld = false;

  constructor(stage, editor) {
    this.#stage = stage;
    this.#editor = editor;
    this.pen = new PolygonPen(stage, editor);
    onChoice("tool", () => this.holdSpace(this.#spaceHeld));
  }

  get #tool() {
    return this.#spaceHeld ? "pan" : chosen("tool");
  }

  /** The space bar turns any tool into Move. */
  holdSpace = (held) => {
    this.#spaceHeld = held;
    element("stage").dataset.tool = this.#tool;
    this.hover(null);
  };

  hover = (point) => {
    const paints = ["brush", "eraser"].includes(this.#tool);
    this.#stage.showCursor(paints ? point : null, element("brush-size").valueAsNumber);
    this.pen.hover(point);
    element("stage").classList.toggle("gripping", Boolean(point && this.#gripAt(point)));
  };

  startDrag = (point, event) => {
    // Leaving a field applies what was typed in it, and hands the keys back to the shortcuts.
    document.activeElement.blur();
    if (!this.#editor.isReady) return null;
    const drag = this.#drag(point, event);
    if (!isTouch() || !["click", "box", "polygon"].includes(this.#tool)) return drag;
    return clickOr(drag, point, (end) => (end.timeStamp - event.timeStamp < LONG_PRESS_MS ? drag.finish() : this.#rightClick(point)));
  };

  #drag(point, event) {
    const [stage, selected] = [this.#stage, this.#editor.selected];
    const side = (chosen("side") === String(OFF)) === event.shiftKey ? ON : OFF;
    const pan = (onClick) => clickOr(panDrag(stage.viewport, point), point, onClick);
    if (event.button !== MAIN_BUTTON) return pan(() => event.button === RIGHT_BUTTON && this.#rightClick(point));
    if (["brush", "eraser"].includes(this.#tool) && !event.ctrlKey && !event.metaKey) return this.#stroke(point, side);

    const commit = (edit) => this.#editor.editLayer(selected, edit);
    const [grip, asksToSelect] = [this.#gripAt(point), event.ctrlKey || event.metaKey];
    if (this.#tool === "polygon" && !asksToSelect) {
      const drawing = this.pen.startDrag(point);
      // A mere click on the last polygon starts its neighbour.
      return grip ? clickOr(cornerDrag(stage, selected.polygon, grip, commit), point, drawing.finish) : drawing;
    }
    const onClick = () => (this.#tool !== "click" || asksToSelect ? this.#select(point) : this.#click(point, side));
    if (grip) return clickOr(cornerDrag(stage, selected.polygon, grip, commit), point, () => {});
    const edges = event.target.closest("[data-edges]")?.dataset.edges.split(" ");
    if (edges && selected?.box) return clickOr(boxDrag(stage, point, selected.box, edges, commit), point, onClick);
    if (!["click", "box"].includes(this.#tool)) return pan(onClick);
    return clickOr(newBoxDrag(stage, point, (edit) => this.#addBox(edit)), point, onClick);
  }

  #stroke(point, side) {
    const { selected, work, currentClass } = this.#editor;
    const layer = selected ?? paintedLayer(work.layers) ?? { key: "painted", class: null };
    const label = this.#tool === "eraser" ? 0 : selected ? side : currentClass;
    const brush = { label, brushSize: element("brush-size").valueAsNumber };
    return strokeDrag(this.#stage, point, brush, (edit) => this.#editor.editLayer(layer, edit));
  }

  /** The corner or side of the selected polygon that a press here would take hold of. */
  #gripAt(point) {
    const polygon = this.#editor.selected?.polygon;
    const canGrip = polygon && ["click", "box", "polygon"].includes(this.#tool) && !this.pen.isDrawing;
    return canGrip ? gripAt(this.#stage.viewport, polygon, point) : null;
  }

  #rightClick(point) {
    const [{ selected }, grip] = [this.#editor, this.#gripAt(point)];
    if (this.pen.isDrawing) this.pen.takeBack();
    else if (grip) this.#editor.editLayer(selected, { type: "polygon", polygon: withoutCorner(selected.polygon, grip) });
    else this.#click(point, OFF);
  }

  #click(point, side) {
    const [editor, { viewport }] = [this.#editor, this.#stage];
    const pixel = viewport.pixelAt(point);
    if (pixel === null) return;
    const under = this.#objectAt(point);
    // A polygon takes no clicks, so this one is meant for another object.
    if (editor.selected?.polygon && side === ON) editor.select(null);
    // An object that is there already is taken up again, unless the user has asked for a new one.
    if (!editor.selected && under && (side === OFF || !editor.wantsNewObject)) {
      editor.select(under);
      if (side === ON) return;
    }
    if (editor.selected?.polygon || (!editor.selected && side === OFF)) return;
    const earlier = editor.selected?.clicks.find(([x, y]) => {
      const [left, top] = viewport.toStage([x + 0.5, y + 0.5]);
      return Math.hypot(left - point[0], top - point[1]) <= CLICK_RADIUS;
    });
    const edit = earlier ? { type: "unclick", click: earlier } : { type: "click", click: [...pixel, side] };
    editor.editLayer(editor.selected ?? editor.newObject(), edit);
  }

  /** A box belongs to the selected object if that has none and was clicked inside it. */
  #addBox(edit) {
    const [{ selected }, [left, top, right, bottom]] = [this.#editor, edit.box];
    const isInside = ([x, y, side]) => side === ON && x >= left && x < right && y >= top && y < bottom;
    const fits = selected && !selected.box && !selected.polygon && (selected.clicks.some(isInside) || !selected.clicks.some(([, , side]) => side === ON));
    this.#editor.editLayer(fits ? selected : this.#editor.newObject(), edit);
  }

  #select(point) {
    this.#editor.select(this.#objectAt(point) ?? null);
  }

  #objectAt(point) {
    const pixel = this.#stage.viewport.pixelAt(point);
    return pixel && this.#stage.labels?.regionAt(pixel).key;
  }
}
