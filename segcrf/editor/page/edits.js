// Sends edits one at a time, in order, without waiting for any segmentation.

import { postJson, Refusal } from "./server.js";

export class EditQueue {
  #session;
  #listeners;
  #sending = null;

  /** Edits that a reload interrupted are sent again. The server knows a repeat by its id. */
  constructor(session, listeners) {
    this.#session = session;
    this.#listeners = listeners;
    this.waiting = JSON.parse(sessionStorage.getItem(this.#session)) ?? [];
  }

  add(edit) {
    this.waiting.push({ ...edit, session: this.#session, id: crypto.randomUUID() });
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
      try {
        const hints = await postJson("edits", this.waiting[0]);
        this.#dropFirst();
        this.#listeners.onHints(hints);
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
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
    sessionStorage.setItem(this.#session, JSON.stringify(this.waiting));
  }
}
