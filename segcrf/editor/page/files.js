// Saving this image's files, the jobs on the whole folder, and the dialogs that say what was written.

import { element, showList } from "./dom.js";
import { run } from "./server.js";

const jobButtons = () => document.querySelectorAll("[data-job]");

export function setUpFiles(editor) {
  element("save").onclick = async () => {
    element("save").textContent = "Saving…";
    await editor.postWhenSent("save").then(showSaved, (error) => editor.fail(error));
    element("save").textContent = "Save";
  };
  element("apply").hidden = run.names.length === 1;
  for (const button of jobButtons()) {
    button.onclick = async () => {
      try {
        showJob(await editor.postWhenSent(button.id));
        element("job").showModal();
      } catch (error) {
        editor.fail(error);
      }
    };
  }
  element("copy").onclick = async () => {
    await navigator.clipboard.writeText(element("command").textContent);
    element("copy").textContent = "Copied";
  };
  // A save waits for an answer that is on its way.
  editor.on("work", () => (element("save").disabled = !editor.work?.layers.length));
}

/** A job runs on while its dialog is closed, and the dialog returns to say how it ended. */
export function showJob({ title, isRunning, written, total, summary, problems }) {
  if (!isRunning && document.querySelector("[data-job][aria-busy=true]") && !document.querySelector("dialog[open]")) {
    element("job").showModal();
  }
  for (const button of jobButtons()) button.ariaBusy = String(isRunning && button.dataset.job === title);
  Object.assign(element("job-progress"), { hidden: !isRunning, max: total || 1, value: written });
  element("job-title").textContent = title;
  if (element("job-summary").textContent !== summary) element("job-summary").textContent = summary;
  if (element("job-problems").children.length !== problems.length) showList("job-problems", problems);
}

function showSaved({ files, notices, command, reopen }) {
  showList("saved-files", files);
  showList("saved-notices", notices);
  element("command").textContent = command;
  element("reopen").textContent = reopen;
  element("copy").textContent = "Copy the command";
  element("saved").showModal();
}
