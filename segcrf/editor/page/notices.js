// What the page says: advice above the picture, and an alarm for as long as work is not on disk.

import { chosen, element, onChoice } from "./dom.js";
import { Refusal } from "./server.js";
import { ON, paintedLayer } from "./work.js";

const UNREACHABLE = "segcrf paint is not answering, so changes are not being saved. Is it still running in the terminal?";
const COMPILING = "Getting the solvers ready: up to a minute, the first time on a machine. You can start marking";
const ENCODING = "The network is encoding this image. Go on marking: until it is ready, new outlines are drafts without it";
// Long enough to read why something was refused.
const REFUSAL_MS = 6000;

export class Notices {
  #editor;
  #facts = {};
  #problem = "";
  #refusal = { text: "", until: 0 };
  #alarm = "";

  constructor(editor) {
    this.#editor = editor;
    editor.on("image", ({ setup, error }) => {
      this.#facts = {};
      this.#problem = error instanceof Refusal ? error.message : "";
      this.#flash(setup?.notice ?? "");
      if (error && !this.#problem) this.#alarm = UNREACHABLE;
    });
    editor.on("answer", ({ facts }) => (this.#facts = facts));
    editor.on("hints", (hints) => this.showStatus(hints));
    editor.on("error", (error) => this.#showError(error));
    editor.on("work", () => this.#show());
    for (const group of ["tool", "side"]) onChoice(group, () => this.#show());
  }

  /** Take in what the server says of its files. That it says anything shows that it is there. */
  showStatus({ saveError }) {
    this.#alarm = saveError ? `Not saved: ${saveError}. Your work is kept while segcrf paint runs, and it keeps trying.` : "";
    this.#show();
  }

  #showError(error) {
    if (!(error instanceof Refusal)) this.#alarm = UNREACHABLE;
    else if (error.earlierRun) this.#alarm = `Not saved: ${error.message}.`;
    else this.#flash(error.message);
    this.#show();
  }

  #flash(text) {
    this.#refusal = { text, until: performance.now() + REFUSAL_MS };
  }

  #show() {
    const { work, hasUnsentEdits } = this.#editor;
    const refusal = performance.now() < this.#refusal.until ? this.#refusal.text : "";
    const warning = this.#problem || refusal || this.#facts.warning;
    setText("message", warning || (work ? this.#advice() : "Loading"));
    element("message").classList.toggle("alert", Boolean(warning));
    setText("alarm", this.#alarm);
    setText("kept", this.#alarm ? "Not saved" : hasUnsentEdits ? "Saving…" : work?.isOnDisk ? "Hints saved" : "");
  }

  #advice() {
    const [{ work, selected, currentClass, wantsNewObject }, tool] = [this.#editor, chosen("tool")];
    const name = work.classes.find(({ id }) => id === currentClass)?.name;
    if (selected?.polygon && ["click", "box", "polygon"].includes(tool)) {
      return "Drag a corner or a side to reshape it, or right-click a corner to remove it. The brush adds and takes away exactly";
    }
    if (tool === "polygon") return `Click the corners of an object of class “${name}” and press Enter, or trace it in one drag`;
    if (selected) {
      const [does, otherwise] = chosen("side") === String(ON) ? ["add to", "take away"] : ["take away from", "add"];
      const how = {
        click: `Click to ${does} the object, or Shift-click to ${otherwise}`,
        brush: `Paint to ${does} the object, or hold Shift to ${otherwise}`,
        eraser: "Erasing the strokes and clicks of the selected object",
      }[tool];
      if (how) return this.#facts.missing?.[selected.key] ?? `${how}. Enter starts the next object`;
    }
    if (tool === "brush") {
      const missing = this.#facts.missing?.[paintedLayer(work.layers)?.key];
      return missing ?? `Painting “${name}”. With strokes of two or more classes, every pixel gets a class`;
    }
    if (tool === "eraser") return "Erasing the strokes of painted classes. To erase an object's, select it first";
    if (tool === "pan") return "Drag to move the picture, or click an object to select it";
    if (tool === "box") return `Drag a box around an object of class “${name}”`;
    const hasObjects = work.layers.some((layer) => layer.class !== null);
    const other = hasObjects && !wantsNewObject ? "Click a marked one to correct it" : "Or paint classes with the brush";
    return `Click an object of class “${name}”, or drag a box around it. ${other}`;
  }
}

/** Say what the labels are waiting for. */
export function showDelay({ isCompiling, isEncoding, networkError }) {
  const text = networkError || (isCompiling && COMPILING) || (isEncoding && ENCODING) || "";
  setText("delay", text);
  element("delay").hidden = !text;
  element("delay").classList.toggle("alert", Boolean(networkError));
}

/** Screen readers announce a live region each time it is written. */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}
