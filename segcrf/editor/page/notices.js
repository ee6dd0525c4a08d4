// What the page says: advice above the picture, and an alarm for as long as work is not on disk.

import { chosen, element, isTouch, onChoice } from "./dom.js";
import { Refusal } from "./server.js";
import { ON, paintedLayer } from "./work.js";

const UNREACHABLE = "segcrf paint is not answering, so nothing can be marked until it does. Is it still running in the terminal?";
const COMPILING = "Getting the solvers ready: up to a minute, the first time on a machine. You can start marking";
const ENCODING = "The network is encoding this image. Go on marking: until it is ready, new outlines are drafts without it";
const MOUSE_WORDS = { Click: "Click", shiftClick: "Shift-click", otherClick: "right-click", shift: "hold Shift", enter: "Enter", close: "press Enter" };
const TOUCH_WORDS = { Click: "Tap", shiftClick: "swap “Marks”", otherClick: "touch and hold", shift: "swap “Marks”", enter: "“New object”", close: "then the first again" };
// Long enough to read why something was refused.
const REFUSAL_MS = 6000;

export class Notices {
  #editor;
  #pen;
  #facts = {};
  #problem = "";
  #refusal = { text: "", until: 0 };
  #alarm = "";

  constructor(editor, pen) {
    this.#editor = editor;
    this.#pen = pen;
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
    else if (error.earlierRun) this.#alarm = error.message;
    else this.#flash(error.message);
    this.#show();
  }

  #flash(text) {
    this.#refusal = { text, until: performance.now() + REFUSAL_MS };
  }

  #show() {
    const { work, isCutOff } = this.#editor;
    const refusal = performance.now() < this.#refusal.until ? this.#refusal.text : "";
    const warning = this.#problem || refusal || this.#facts.warning;
    setText("message", warning || (isCutOff ? "" : work ? this.#advice() : "Loading"));
    element("message").classList.toggle("alert", Boolean(warning));
    setText("alarm", this.#alarm);
    setText("kept", this.#keeping());
  }

  #keeping() {
    const { work, hasUnsentEdits, isCutOff } = this.#editor;
    if (this.#alarm) return isCutOff ? "" : "Not saved";
    if (this.#pen.isDrawing) return "Polygon not closed";
    return hasUnsentEdits ? "Saving…" : work?.isOnDisk ? "Hints saved" : "";
  }

  #advice() {
    const [{ work, selected, currentClass, wantsNewObject }, tool] = [this.#editor, chosen("tool")];
    const name = work.classes.find(({ id }) => id === currentClass)?.name;
    const words = isTouch() ? TOUCH_WORDS : MOUSE_WORDS;
    if (selected?.polygon && ["click", "box", "polygon"].includes(tool)) {
      return `Drag a corner or a side to reshape it, or ${words.otherClick} a corner to remove it. The brush adds and takes away exactly`;
    }
    if (tool === "polygon") return `${words.Click} the corners of an object of class “${name}” and ${words.close}, or trace it in one drag`;
    if (selected?.isProposal && work.network && ["click", "box"].includes(tool)) {
      return `The main object is proposed. ${words.Click} to add, ${words.shiftClick} to take away, or drag a box around the right one`;
    }
    if (selected) {
      const [does, otherwise] = chosen("side") === String(ON) ? ["add to", "take away"] : ["take away from", "add"];
      const how = {
        click: `${words.Click} to ${does} the object, or ${words.shiftClick} to ${otherwise}`,
        brush: `Paint to ${does} the object, or ${words.shift} to ${otherwise}`,
        eraser: "Erasing the strokes and clicks of the selected object",
      }[tool];
      if (how) return this.#facts.missing?.[selected.key] ?? `${how}. ${words.enter} starts the next object`;
    }
    if (tool === "brush") {
      const painted = paintedLayer(work.layers);
      if (painted?.hasModel) return `These labels were learnt from your strokes. Paint “${name}” where it is missing`;
      return this.#facts.missing?.[painted?.key] ?? `Painting “${name}”. With strokes of two or more classes, every pixel gets a class`;
    }
    if (tool === "eraser") return "Erasing the strokes of painted classes. To erase an object's, select it first";
    if (tool === "pan") return `Drag to move the picture, or ${words.Click.toLowerCase()} an object to select it`;
    if (tool === "box") return `Drag a box around an object of class “${name}”`;
    const hasObjects = work.layers.some((layer) => layer.class !== null);
    const other = hasObjects && !wantsNewObject ? `${words.Click} a marked one to correct it` : "Or paint classes with the brush";
    return `${words.Click} an object of class “${name}”, or drag a box around it. ${other}`;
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
