// The settings, the figures of the result, the message line and the dialog after a save.

import { element } from "./dom.js";
import { Refusal } from "./server.js";

const FACT_FIELDS = { beforeEnergy: "before-energy", energy: "energy", status: "status", time: "time" };
const UNREACHABLE = "segcrf paint is not answering. Is it still running in the terminal?";

const twoDigits = (number) => Number(number.toPrecision(2));

export function setUpPanel({ name, size, solvers }, edit) {
  document.title = `${name} · segcrf paint`;
  element("name").textContent = name;
  element("size").textContent = size;
  element("solver").append(...solvers.map((solver) => new Option(solver)));
  element("solver").onchange = ({ target }) => edit({ type: "solver", solver: target.value });
  setUpSmoothness((smoothness) => edit({ type: "smoothness", smoothness }));

  const [brush, brushValue] = [element("brush-size"), element("brush-size-value")];
  brush.oninput = () => (brushValue.value = brush.value);
  brush.oninput();

  element("help").onclick = () => element("shortcuts").showModal();
  element("copy").onclick = async () => {
    await navigator.clipboard.writeText(element("command").textContent);
    element("copy").textContent = "Copied";
  };
}

function setUpSmoothness(set) {
  const [field, slider] = [element("smoothness"), element("smoothness-slider")];
  field.onchange = () => field.reportValidity() && set(field.value ? field.valueAsNumber : null);
  const slid = () => twoDigits(10 ** slider.valueAsNumber);
  slider.oninput = () => (field.value = slid());
  slider.onchange = () => set(slid());
  element("smoothness-auto").onclick = () => set(null);
}

export function showSettings({ solver, smoothness, canUndo, canRedo }) {
  element("undo").disabled = !canUndo;
  element("redo").disabled = !canRedo;
  setUnlessInUse("solver", solver);
  setUnlessInUse("smoothness", smoothness ?? "");
  element("smoothness-auto").ariaPressed = String(smoothness === null);
  if (smoothness !== null) placeSlider(smoothness);
}

export function showFacts(facts) {
  for (const [fact, id] of Object.entries(FACT_FIELDS)) element(id).textContent = facts[fact] ?? "";
  const solved = "energy" in facts;
  element("save").disabled = !solved;
  element("smoothness").placeholder = solved ? twoDigits(facts.smoothness) : "";
  if (solved) placeSlider(facts.smoothness);
  showMessage(facts.warning || facts.advice || "", { alert: Boolean(facts.warning) });
}

export function showError(error) {
  showMessage(error instanceof Refusal ? error.message : UNREACHABLE, { alert: true });
}

export function showSaved({ files, command, reopen }) {
  const item = (textContent) => Object.assign(document.createElement("li"), { textContent });
  element("saved-files").replaceChildren(...files.map(item));
  element("command").textContent = command;
  element("reopen").textContent = reopen;
  element("copy").textContent = "Copy the command";
  element("saved").showModal();
}

function showMessage(text, { alert }) {
  element("message").textContent = text;
  element("message").classList.toggle("alert", alert);
}

function placeSlider(smoothness) {
  const least = Number(element("smoothness-slider").min);
  setUnlessInUse("smoothness-slider", Math.max(Math.log10(smoothness), least));
}

/** The reply to an earlier edit must not wipe what the user is typing or dragging. */
function setUnlessInUse(id, value) {
  if (element(id) !== document.activeElement) element(id).value = value;
}
