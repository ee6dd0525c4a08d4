// Sends edits one at a time, in order, without waiting for any segmentation.

import { postJson, Refusal, token } from "./server.js";

export class EditQueue {
  #listeners;
  #sending = null;

  /** Edits that a reload interrupted are sent again. The server knows a repeat by its id. */
  constructor(listeners) {
    this.#listeners = listeners;
    this.waiting = JSON.parse(sessionStorage.getItem(token)) ?? [];
  }

  add(edit) {
    this.waiting.push({ ...edit, id: crypto.randomUUID() });
    this.#store();
    this.flush();
  }

  /** Resolves once nothing is waiting, or the server can't be reached. */
  flush() {
    this.#sending ??= this.#sendAll()
      .catch(this.#listeners.onError)
      .finally(() => (this.#sending = null));
    return this.#sending;
  }

  async #sendAll() {
    while (this.waiting.length > 0) {
      const [edit] = this.waiting;
      try {
        const hints = await postJson("edits", { ...edit, revision: this.#listeners.revisionOf(edit.image) });
        this.#dropFirst();
        this.#listeners.onHints(hints);
      } catch (error) {
        if (!(error instanceof Refusal) || error.earlierRun) throw error;
        this.#dropFirst();
        this.#listeners.onError(error);
      }
    }
  }

  #dropFirst() {
    this.waiting.shift();
    this.#store();
  }

  #store() {
    sessionStorage.setItem(token, JSON.stringify(this.waiting));
  }
}
