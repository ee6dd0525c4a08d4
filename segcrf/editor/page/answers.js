// Fetches segmentations, and passes on only those newer than the one on show.

import { request } from "./server.js";

// The oldest request is left to finish, so the overlay keeps moving under a stream of strokes.
// Those between it and the newest are dropped, or they would use up the browser's connections.
const MOST_OPEN_REQUESTS = 2;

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

  /** Ask for the labels of the server's current hints; `layer` is "before" or "after". */
  async refresh(layer) {
    const number = ++this.#asked;
    const controller = new AbortController();
    if (this.#open.length === MOST_OPEN_REQUESTS) this.#open.pop().abort();
    this.#open.push(controller);
    try {
      const response = await request(`labels/${layer}`, { signal: controller.signal });
      const facts = JSON.parse(response.headers.get("Segcrf-Facts"));
      const runs = new Uint32Array(await response.arrayBuffer());
      if (this.#claim(number)) this.#listeners.onAnswer({ layer, facts, runs });
    } catch (error) {
      if (!controller.signal.aborted && this.#claim(number)) this.#listeners.onError(error);
    } finally {
      this.#open = this.#open.filter((other) => other !== controller);
    }
  }

  #claim(number) {
    if (number < this.#shown) return false;
    this.#shown = number;
    return true;
  }
}
