export class Cache {
  #entries = new Map();

  constructor(capacity) {
    this.capacity = capacity;
  }

  has(id) {
    return this.#entries.has(id);
  }

  get(id) {
    return this.#entries.get(id);
  }

  set(id, value) {
    if (this.#entries.size >= this.capacity) {
      this.#entries.delete(this.#entries.keys().next().value);
    }
    this.#entries.set(id, value);
  }
}
