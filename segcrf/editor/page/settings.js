// The settings, and the figures of the result.

import { element } from "./dom.js";
import { run } from "./server.js";
import { followSlider } from "./sliders.js";

const FACT_FIELDS = { beforeEnergy: "before-energy", energy: "energy", status: "status", time: "time" };

const twoDigits = (number) => Number(number.toPrecision(2));

export function setUpSettings(editor) {
  element("solver").append(...run.solvers.map((solver) => new Option(solver)));
  element("solver").onchange = ({ target }) => editor.edit({ type: "solver", solver: target.value });
  element("network").onchange = ({ target }) => editor.edit({ type: "network", network: target.checked });
  setUpSmoothness((smoothness) => editor.edit({ type: "smoothness", smoothness }));

  const brush = element("brush-size");
  brush.oninput = () => (element("brush-size-value").value = brush.value);
  brush.oninput();
  document.querySelectorAll(".slider input").forEach(followSlider);

  editor.on("work", () => editor.work && !editor.hasUnsentEdits && showSettings(editor.work));
  editor.on("image", () => showFacts({}));
  editor.on("answer", ({ facts }) => facts.isDraft || showFacts(facts));
}

function setUpSmoothness(set) {
  const [field, slider] = [element("smoothness"), element("smoothness-slider")];
  // Much of the world writes a decimal comma, which a field of type "number" would drop.
  field.onchange = () => field.validity.valid && set(field.value.trim() ? Number(field.value.replace(",", ".")) : null);
  const slid = () => twoDigits(10 ** slider.valueAsNumber);
  slider.oninput = () => (field.value = slid());
  slider.onchange = () => set(slid());
  element("smoothness-auto").onclick = () => set(null);
}

function showSettings({ solver, smoothness, network }) {
  setUnlessInUse("solver", solver);
  setUnlessInUse("smoothness", smoothness ?? "");
  element("smoothness-auto").ariaPressed = String(smoothness === null);
  if (smoothness !== null) placeSlider(smoothness);
  element("network").checked = network;
  if (network || run.network) element("network-field").hidden = false;
}

function showFacts(facts) {
  for (const [fact, id] of Object.entries(FACT_FIELDS)) element(id).textContent = facts[fact] ?? "";
  // Objects choose their own, and then there is no one figure to show.
  const isKnown = typeof facts.smoothness === "number";
  element("smoothness").placeholder = isKnown ? twoDigits(facts.smoothness) : "";
  if (isKnown) placeSlider(facts.smoothness);
}

function placeSlider(smoothness) {
  const least = Number(element("smoothness-slider").min);
  setUnlessInUse("smoothness-slider", Math.max(Math.log10(smoothness), least));
}

/** The reply to an earlier edit must not wipe what the user is typing or dragging. */
function setUnlessInUse(id, value) {
  if (!element(id).closest(".field").querySelector("input:focus, select:focus, [data-held]")) element(id).value = value;
}
