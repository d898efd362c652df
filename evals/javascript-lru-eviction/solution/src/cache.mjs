export class Cache {
  #entries = new Map();

  constructor(capacity) {
    this.capacity = capacity;
  }

  has(id) {
    return this.#entries.has(id);
  }

  get(id) {
    const value = this.#entries.get(id);
    if (this.#entries.delete(id)) this.#entries.set(id, value);
    return value;
  }

  set(id, value) {
    this.#entries.delete(id);
    if (this.#entries.size >= this.capacity) {
      this.#entries.delete(this.#entries.keys().next().value);
    }
    this.#entries.set(id, value);
  }
}
