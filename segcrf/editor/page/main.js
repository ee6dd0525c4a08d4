// Connects the parts: a drag becomes an edit, the server's hints come back, then its labels.

import { AnswerFeed } from "./answers.js";
import { ClassList } from "./classes.js";
import { choose, chosen, element, onChoice } from "./dom.js";
import { EditQueue } from "./edits.js";
import { followPointers } from "./gestures.js";
import { LabelMap } from "./labels.js";
import { setUpPanel, showError, showFacts, showSaved, showSettings } from "./panel.js";
import { getJson, postJson, request } from "./server.js";
import { listenForShortcuts } from "./shortcuts.js";
import { Stage } from "./stage.js";
import { boxDrag, panDrag, strokeDrag } from "./tools.js";

const ZOOM_STEP = 1.5;

const setup = await getJson("setup");
const stage = new Stage(setup, setup.openedIds.length > 0 ? await openedScribbles() : null);
const classes = new ClassList(setup.colors, setup.openedIds);
const edits = new EditQueue(setup.session, { onHints, onError });
const answers = new AnswerFeed({ onAnswer, onError });
let hints = setup.hints;
let spaceHeld = false;

setUpPanel(setup, edit);
setUpButtons();
followPointers(element("stage"), stage.viewport, { startDrag, hover });
listenForShortcuts((held) => {
  spaceHeld = held;
  showTool();
});
onHints(hints);
edits.flush();

async function openedScribbles() {
  return new LabelMap(new Uint32Array(await (await request("opened")).arrayBuffer()), setup);
}

function setUpButtons() {
  for (const type of ["undo", "redo", "clear"]) element(type).onclick = () => edit({ type });
  element("remove-box").onclick = () => edit({ type: "box", box: null });
  element("zoom-in").onclick = () => stage.viewport.zoomBy(ZOOM_STEP);
  element("zoom-out").onclick = () => stage.viewport.zoomBy(1 / ZOOM_STEP);
  element("zoom-fit").onclick = () => stage.viewport.fit();
  element("save").onclick = save;
  onChoice("tool", showTool);
  element("classes").onclick = () => choose("tool", "brush");
  onChoice("layer", refresh);
}

function currentTool() {
  return spaceHeld ? "pan" : chosen("tool");
}

function showTool() {
  element("stage").dataset.tool = currentTool();
  hover(null);
}

function hover(point) {
  const paints = ["brush", "eraser"].includes(currentTool());
  stage.showCursor(paints ? point : null, element("brush-size").valueAsNumber);
}

function startDrag(point, event) {
  // Leaving a field applies what was typed in it, and hands the keys back to the shortcuts.
  document.activeElement.blur();
  const tool = event.button === 0 ? currentTool() : "pan";
  if (tool === "pan") return panDrag(stage.viewport, point);
  if (tool === "box") return boxDrag(stage, point, commitBox);
  const label = tool === "eraser" ? 0 : classes.current;
  return strokeDrag(stage, point, { label, brushSize: element("brush-size").valueAsNumber }, edit);
}

function commitBox(box) {
  edit(box);
  choose("tool", "brush"); // what follows a box is a correction
}

function edit(change) {
  edits.add(change);
  showBusy();
}

function onHints(newest) {
  hints = newest;
  refresh();
  showHints();
}

function showHints() {
  const unsent = edits.waiting.filter(({ type }) => type === "stroke");
  stage.showHints({ ...hints, strokes: [...hints.strokes, ...unsent] });
  classes.showHints(hints);
  showSettings(hints);
}

function refresh() {
  element("stage").classList.toggle("bare", chosen("layer") === "photo");
  answers.refresh(chosen("layer") === "before" ? "before" : "after");
  showBusy();
}

function onAnswer({ layer, facts, runs }) {
  const labels = runs.length > 0 ? new LabelMap(runs, setup) : null;
  stage.showLabels(labels, layer);
  classes.showAreas(labels);
  showFacts(facts);
  showBusy();
}

function onError(error) {
  showHints();
  showError(error);
  showBusy();
}

function showBusy() {
  const busy = answers.busy || edits.waiting.length > 0;
  document.querySelector("main").ariaBusy = String(busy);
  if (busy) element("save").disabled = false; // a save waits for the answer that is on its way
}

async function save() {
  element("save").textContent = "Saving…";
  await edits.flush();
  await postJson("save", {}).then(showSaved, showError);
  element("save").textContent = "Save";
}
