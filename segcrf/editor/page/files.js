// Saving this image's files and exporting all, and the dialogs that say what was written.

import { element, showList } from "./dom.js";

export function setUpFiles(editor) {
  element("save").onclick = async () => {
    element("save").textContent = "Saving…";
    await editor.postWhenSent("save").then(showSaved, (error) => editor.fail(error));
    element("save").textContent = "Save";
  };
  element("export").onclick = async () => {
    try {
      showExport(await editor.postWhenSent("export"));
      element("exported").showModal();
    } catch (error) {
      editor.fail(error);
    }
  };
  element("copy").onclick = async () => {
    await navigator.clipboard.writeText(element("command").textContent);
    element("copy").textContent = "Copied";
  };
  // A save waits for an answer that is on its way.
  editor.on("work", () => (element("save").disabled = !editor.work?.layers.length));
}

/** An export runs on while its dialog is closed, and the dialog returns to say how it ended. */
export function showExport({ isRunning, written, total, summary, problems }) {
  const progress = element("export-progress");
  if (!isRunning && element("export").ariaBusy === "true" && !document.querySelector("dialog[open]")) {
    element("exported").showModal();
  }
  element("export").ariaBusy = String(isRunning);
  element("export").textContent = isRunning ? "Exporting…" : "Export";
  Object.assign(progress, { hidden: !isRunning, max: total || 1, value: written });
  if (element("export-summary").textContent !== summary) element("export-summary").textContent = summary;
  if (element("export-problems").children.length !== problems.length) showList("export-problems", problems);
}

function showSaved({ files, command, reopen }) {
  showList("saved-files", files);
  element("command").textContent = command;
  element("reopen").textContent = reopen;
  element("copy").textContent = "Copy the command";
  element("saved").showModal();
}
