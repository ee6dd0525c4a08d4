// Fetches segmentations, and passes on only those newer than the one on show.

import { request } from "./server.js";

// The oldest request is left to finish, so the overlay keeps moving under a stream of strokes.
// Those between it and the newest are dropped, or they would use up the browser's connections.
const MOST_OPEN_REQUESTS = 2;
// A draft is newer than the last answer, and older than its own.
const DRAFT = 0.5;

export class AnswerFeed {
  #listeners;
  #open = [];
  #asked = 0;
  #shown = 0;

  constructor(listeners) {
    this.#listeners = listeners;
  }

  get busy() {
    return this.#shown < this.#asked;
  }

  /** Ask for the answer to an image's current hints, with all that `view` needs to show it. */
  async refresh(image, view) {
    const number = ++this.#asked;
    const controller = new AbortController();
    if (this.#open.length === MOST_OPEN_REQUESTS) this.#open.pop().abort();
    this.#open.push(controller);
    const get = (path, query) => request(path, { image, objects: true, ...query }, { signal: controller.signal });
    const getLabels = async (query) => {
      const response = await get(view === "before" ? "labels/before" : "labels/after", query);
      const facts = JSON.parse(response.headers.get("Segcrf-Facts"));
      return { view, facts, runs: new Uint32Array(await response.arrayBuffer()) };
    };
    try {
      let answer = await getLabels(view === "after" ? { draft: true } : {});
      if (answer.facts.isDraft) {
        if (this.#claim(number - DRAFT)) this.#listeners.onAnswer(answer);
        answer = await getLabels();
      }
      if (view === "cutout" && answer.runs.length > 0) {
        answer.cutout = await createImageBitmap(await (await get("cutout")).blob());
      }
      if (this.#claim(number)) this.#listeners.onAnswer(answer);
    } catch (error) {
      if (!controller.signal.aborted && this.#claim(number)) this.#listeners.onError(error);
    } finally {
      this.#open = this.#open.filter((other) => other !== controller);
    }
  }

  /** Drop the answers that are on their way: they are for an image that is no longer shown. */
  cancel() {
    for (const controller of this.#open) controller.abort();
    this.#shown = ++this.#asked;
  }

  #claim(number) {
    if (number < this.#shown) return false;
    this.#shown = number;
    return true;
  }
}
