// The state of this tab: which image it shows, its hints, and what is selected.

import { AnswerFeed } from "./answers.js";
import { chosen } from "./dom.js";
import { EditQueue } from "./edits.js";
import { LabelMap } from "./labels.js";
import { address, getJson, postJson, Refusal } from "./server.js";
import { withEdits } from "./work.js";

/**
 * Tells its listeners of each change: "finishing" (the user is turning to something else), "image"
 * (another is shown), "hints" (the server confirmed an edit), "work" (the hints on show or the
 * selection), "answer" (new labels) and "error".
 */
export class Editor extends EventTarget {
  /** The number of the image that is shown, or on its way. */
  image = null;
  /** The hints, with the edits that are on their way; null if no image is open. */
  work = null;
  currentClass = null;
  wantsNewObject = false;
  /** While the server can't be reached, no edit is taken, and none is shown that it lacks. */
  isCutOff = false;
  #hints = null;
  #size = null;
  #selectedKey = null;
  #loading = null;
  #revisions = new Map();
  #edits = new EditQueue({
    onHints: (hints) => this.#onHints(hints),
    onError: (error) => this.fail(error),
    revisionOf: (image) => this.#revisions.get(image),
  });
  #answers = new AnswerFeed({
    onAnswer: (answer) => this.#onAnswer(answer),
    onError: (error) => this.fail(error),
  });

  on(type, listener) {
    this.addEventListener(type, ({ detail }) => listener(detail));
  }

  get isReady() {
    return this.work !== null && this.#loading === null && !this.isCutOff;
  }

  get isBusy() {
    return this.#loading !== null || this.#answers.busy || this.hasUnsentEdits;
  }

  get hasUnsentEdits() {
    return this.#edits.waiting.length > 0;
  }

  /** The selected object's layer, if there is one. */
  get selected() {
    return this.work?.layers.find(({ key, class: id }) => key === this.#selectedKey && id !== null);
  }

  /** Show another image. While one loads, only the last that was asked for follows it. */
  open(image) {
    if (this.isCutOff) return;
    this.finish();
    this.image = image;
    this.#answers.cancel();
    this.#loading ??= this.#loadNewest();
    this.#tell("work");
  }

  /** End what is being drawn. */
  finish() {
    this.#tell("finishing");
  }

  select(key, { wantsNewObject = false } = {}) {
    this.finish();
    this.#selectedKey = key;
    this.wantsNewObject = wantsNewObject;
    this.#tell("work");
  }

  /** Choosing a class never changes an object: it is the class of what is marked next. */
  chooseClass(id) {
    this.finish();
    this.currentClass = id;
    this.select(null, { wantsNewObject: true });
  }

  /** Have the controls show a change that is not yet an edit. */
  announce() {
    this.#tell("work");
  }

  newObject() {
    this.#selectedKey = crypto.randomUUID().slice(0, 8);
    this.wantsNewObject = false;
    return { key: this.#selectedKey, class: this.currentClass };
  }

  editLayer(layer, edit) {
    this.edit({ layer: layer.key, class: layer.class, ...edit });
  }

  edit(edit) {
    if (!this.isReady) return;
    this.#edits.add({ ...edit, image: this.image });
    this.#showWork();
  }

  /** Post to `path` about the hints that this tab shows, once the server has them all. */
  async postWhenSent(path, fields) {
    this.finish();
    await this.#edits.flush();
    return postJson(path, { ...fields, image: this.image, revision: this.#revisions.get(this.image) });
  }

  refresh() {
    if (this.isReady) this.#answers.refresh(this.image, chosen("view"));
    this.#tell("work");
  }

  /** Send what is still unsent, and take up what another tab has changed. */
  async catchUp({ image, revision, classes }) {
    if (this.isCutOff) {
      this.isCutOff = false;
      this.#showWork();
      this.work ? this.refresh() : this.open(this.image);
    }
    await this.#edits.flush();
    const hints = this.#hints;
    if (!this.isReady || image !== hints.image) return;
    if (revision > hints.revision || JSON.stringify(classes) !== JSON.stringify(hints.classes)) {
      const newest = (await getJson("setup", { image })).hints;
      if (this.#hints === hints) this.#onHints(newest);
    }
  }

  fail(error) {
    this.isCutOff ||= !(error instanceof Refusal) || error.earlierRun === true;
    if (error.hints) this.#onHints(error.hints);
    this.#showWork();
    this.#tell("error", error);
  }

  async #loadNewest() {
    await this.#edits.flush();
    let [image, loaded] = [];
    while (image !== this.image) loaded = await load((image = this.image));
    this.#loading = null;
    this.#size = loaded.setup;
    this.#hints = loaded.setup?.hints ?? null;
    const layers = this.#hints?.layers ?? [];
    this.#selectedKey = layers.length === 1 ? layers[0].key : null;
    this.wantsNewObject = false;
    this.#tell("image", loaded);
    if (this.#hints) this.#revisions.set(image, this.#hints.revision);
    this.#showWork();
    this.refresh();
  }

  #onHints(hints) {
    this.#revisions.set(hints.image, hints.revision);
    this.#tell("hints", hints);
    if (hints.image === this.#hints?.image) {
      this.#hints = hints;
      if (this.isReady) this.#answers.refresh(this.image, chosen("view"));
    }
    this.#showWork();
  }

  #onAnswer({ runs, ...answer }) {
    const labels = runs.length > 0 ? new LabelMap(runs, answer.facts.layers, this.#size) : null;
    this.#tell("answer", { labels, ...answer });
    this.#tell("work");
  }

  #showWork() {
    this.work = this.#hints && withEdits(this.#hints, this.isCutOff ? [] : this.#edits.waiting);
    const ids = this.work?.classes.map(({ id }) => id);
    if (ids && !ids.includes(this.currentClass)) this.currentClass = ids[0];
    this.#tell("work");
  }

  #tell(type, detail) {
    this.dispatchEvent(new CustomEvent(type, { detail }));
  }
}

/** Return { setup, photo }, or the { error } that keeps the image from opening. */
async function load(image) {
  try {
    const setup = await postJson("visit", { image });
    const photo = Object.assign(new Image(), { src: address("photo", { image }) });
    await new Promise((onload, onerror) => Object.assign(photo, { onload, onerror }));
    return { setup, photo };
  } catch (error) {
    return { error };
  }
}
