// The folder's thumbnails and progress. Only those in sight exist, so any number opens at once.

import { element, fromTemplate, ignoringDoubleClicks } from "./dom.js";
import { address, getJson, run } from "./server.js";
import { clamp } from "./viewport.js";

const PITCH = 104;
const STATE_NAMES = { new: "not started", started: "started", done: "done", unreadable: "can't be opened" };

const figure = (number) => number.toLocaleString("en");
const isOpen = (state) => ["new", "started"].includes(state);
const fileName = (name) => name.split("/").at(-1);

/** The folders of an image's path in which it differs from the other images of its name. */
function tellingFolders(name) {
  const namesakes = run.names.filter((other) => fileName(other) === fileName(name)).map((other) => other.split("/"));
  const differs = (folder, depth) => namesakes.some((parts) => parts[depth] !== folder);
  return name.split("/").slice(0, -1).filter(differs).join("/");
}

export class Gallery {
  #editor;
  #strip = element("thumbnails");
  #states = run.names.map(() => "new");
  #tiles = new Map();
  #isFetching = false;
  #current = null;
  #version = null;

  constructor(editor) {
    this.#editor = editor;
    document.querySelector("footer").hidden = element("done").hidden = run.names.length === 1;
    this.#strip.firstElementChild.style.width = `${PITCH * run.names.length + 8}px`;
    this.#strip.onscroll = () => this.#show();
    this.#strip.addEventListener("wheel", ({ deltaY }) => (this.#strip.scrollLeft += deltaY), { passive: true });
    new ResizeObserver(() => this.#show()).observe(this.#strip);
    element("previous").onclick = () => editor.open(editor.image - 1);
    element("next").onclick = () => editor.open(editor.image + 1);
    element("done").onclick = ignoringDoubleClicks(() => this.#toggleDone());
    editor.on("hints", ({ image, state }) => this.#setState(image, state));
    editor.on("image", ({ setup }) => this.#setState(editor.image, setup?.hints.state ?? this.#states[editor.image]));
    editor.on("work", () => this.#follow());
  }

  /** Fetch every image's state, if the server says that any has changed. */
  async showStatus({ statesVersion }) {
    if (statesVersion === this.#version || run.names.length === 1) return;
    this.#version = statesVersion;
    this.#states = (await getJson("states")).states;
    this.#show();
  }

  #toggleDone() {
    const { image, isReady } = this.#editor;
    if (!isReady) return;
    const done = this.#states[image] !== "done";
    this.#editor.finish();
    this.#editor.edit({ type: "done", done });
    if (!done) return;
    this.#setState(image, "done");
    const later = this.#states.map((_, step) => (image + step) % this.#states.length);
    const next = later.find((index) => isOpen(this.#states[index]));
    if (next !== undefined) this.#editor.open(next);
  }

  #setState(image, state) {
    if (this.#states[image] === state) return;
    this.#states[image] = state;
    this.#show();
  }

  #follow() {
    const { image } = this.#editor;
    if (image === this.#current) return;
    this.#current = image;
    // The neighbours stay in sight too.
    const [least, most] = [(image + 2) * PITCH - this.#strip.clientWidth + 8, (image - 1) * PITCH];
    this.#strip.scrollLeft = clamp(this.#strip.scrollLeft, least, most);
    this.#show();
  }

  #show() {
    const [count, { scrollLeft, clientWidth }] = [run.names.length, this.#strip];
    const isDone = this.#states[this.#current] === "done";
    element("place").textContent = `${figure(this.#current + 1)} of ${figure(count)}`;
    const done = this.#states.filter((state) => state === "done").length;
    element("done-count").textContent = done > 0 && !this.#states.some(isOpen) ? "All done" : `${figure(done)} done`;
    element("previous").disabled = this.#current === 0;
    element("next").disabled = this.#current === count - 1;
    element("done").textContent = isDone ? "Reopen" : "Done";
    element("done").ariaPressed = String(isDone);

    const [first, end] = [Math.floor(scrollLeft / PITCH), Math.min(count, Math.ceil((scrollLeft + clientWidth) / PITCH))];
    for (const [index, tile] of this.#tiles) {
      if (index >= first && index < end) continue;
      tile.remove();
      this.#tiles.delete(index);
    }
    for (let index = first; index < end; index++) {
      const tile = this.#tiles.get(index) ?? this.#addTile(index);
      tile.dataset.state = this.#states[index];
      tile.title = tile.ariaLabel = `${run.names[index]}: ${STATE_NAMES[this.#states[index]]}`;
      tile.ariaCurrent = String(index === this.#current);
    }
    this.#fetchPictures();
  }

  #addTile(index) {
    const tile = fromTemplate("thumbnail");
    tile.style.left = `${index * PITCH}px`;
    tile.querySelector("span").textContent = fileName(run.names[index]);
    tile.querySelector("b").textContent = tellingFolders(run.names[index]);
    tile.onclick = () => this.#editor.open(index);
    this.#strip.firstElementChild.append(tile);
    this.#tiles.set(index, tile);
    return tile;
  }

  /** One at a time, which leaves the browser's few connections free for edits. */
  async #fetchPictures() {
    if (this.#isFetching) return;
    this.#isFetching = true;
    const unfetched = () => [...this.#tiles].find(([, tile]) => !tile.firstElementChild.src);
    for (let next = unfetched(); next; next = unfetched()) {
      const [image, { firstElementChild: picture }] = next;
      picture.src = address("thumbnail", { image });
      await new Promise((settled) => (picture.onload = picture.onerror = settled));
    }
    this.#isFetching = false;
  }
}
