// Connects the parts: a drag becomes an edit, the server's hints come back, then its labels.

import { setUpClasses } from "./classes.js";
import { choose, chosen, element, onChoice } from "./dom.js";
import { Editor } from "./editor.js";
import { setUpFiles, showJob } from "./files.js";
import { setUpFinder } from "./finder.js";
import { Gallery } from "./gallery.js";
import { followPointers } from "./gestures.js";
import { Notices, showDelay } from "./notices.js";
import { setUpObjects } from "./objects.js";
import { getJson, run, token } from "./server.js";
import { setUpSettings } from "./settings.js";
import { listenForShortcuts } from "./shortcuts.js";
import { Stage } from "./stage.js";
import { Tools } from "./tools.js";
import { paintedLayer } from "./work.js";

const ZOOM_STEP = 1.5;
const WATCH_EVERY_MS = 500;

const editor = new Editor();
const stage = new Stage();
const tools = new Tools(stage, editor);

editor.on("image", showImage);
editor.on("answer", ({ labels, ...answer }) => stage.showAnswer(labels, answer));
editor.on("work", showWork);
const notices = new Notices(editor, tools.pen);
const gallery = new Gallery(editor);
setUpClasses(editor, stage);
setUpObjects(editor, stage);
setUpSettings(editor);
setUpFiles(editor);
setUpFinder(editor);
setUpButtons();
// A drag that began on one image must not end on the next.
editor.on("image", followPointers(element("stage"), stage.viewport, tools));
listenForShortcuts({ onSpace: tools.holdSpace, onEscape: () => editor.select(null), pen: tools.pen });

// A reload returns to this tab's image, whichever another tab has visited since.
editor.open(Number(sessionStorage.getItem(`${token} image`) ?? run.image));
watch();

function setUpButtons() {
  element("undo").onclick = () => (tools.pen.isDrawing ? tools.pen.takeBack() : editor.edit({ type: "undo" }));
  element("redo").onclick = () => editor.edit({ type: "redo" });
  element("clear").onclick = () => {
    editor.select(null);
    editor.edit({ type: "clear" });
  };
  element("zoom-in").onclick = () => stage.viewport.zoomBy(ZOOM_STEP);
  element("zoom-out").onclick = () => stage.viewport.zoomBy(1 / ZOOM_STEP);
  element("zoom-fit").onclick = () => stage.viewport.fit();
  element("help").onclick = () => element("shortcuts").showModal();
  for (const button of document.querySelectorAll("[data-closes]")) button.onclick = () => button.closest("dialog").close();
  onChoice("view", () => {
    element("stage").dataset.view = chosen("view");
    editor.refresh();
  });
}

function showImage({ setup, photo }) {
  const name = run.names[editor.image];
  sessionStorage.setItem(`${token} image`, editor.image);
  document.title = `${name} · segcrf paint`;
  element("name").textContent = name;
  element("size").textContent = setup?.size ?? "";
  showDelay(setup ?? {});
  stage.showPhoto(photo ?? null, setup);
  const isOnlyPainted = setup?.hints.layers.length === 1 && paintedLayer(setup.hints.layers);
  if (isOnlyPainted && chosen("tool") === "click") choose("tool", "brush");
}

function showWork() {
  const { work, selected, isBusy, hasUnsentEdits } = editor;
  document.querySelector("main").ariaBusy = String(isBusy);
  element("undo").disabled = !(work?.canUndo || hasUnsentEdits || tools.pen.isDrawing);
  element("redo").disabled = !(work?.canRedo || hasUnsentEdits) || tools.pen.isDrawing;
  for (const part of document.querySelectorAll("nav, aside, footer")) part.inert = editor.isCutOff;
  stage.showLayer(work && (selected ?? paintedLayer(work.layers)), work?.classes ?? []);
}

/** Keep up with what happens without this tab: other tabs, the network, an export, a full disk. */
async function watch() {
  try {
    if (!document.hidden || editor.hasUnsentEdits) {
      const status = await getJson("status", { image: editor.image });
      if (status.image === editor.image) showDelay(status);
      notices.showStatus(status);
      showJob(status.job);
      await editor.catchUp(status);
      await gallery.showStatus(status);
    }
  } catch (error) {
    editor.fail(error);
  }
  setTimeout(watch, WATCH_EVERY_MS);
}
