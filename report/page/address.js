// What the page shows is kept in its address, as #step=56&view=heat, for links, reloads, Back and Forward.
"use strict";

/** Browsers refuse more than about ten changes of the address in a second. */
const ADDRESS_DELAY = 100;

class Address {
  /** `read()` gives the page's state as an object, and `restore(URLSearchParams)` sets it. */
  constructor(read, restore) {
    this.read = read;
    this.gesture = null;
    this.waiting = null;
    addEventListener("hashchange", () => {
      this.gesture = this.waiting = null;
      restore(Address.parameters());
    });
  }

  static parameters() {
    return new URLSearchParams(location.hash.slice(1));
  }

  /** Call it after each change. Changes that follow each other with one `gesture` are one step of history. */
  remember(gesture = null) {
    const known = Object.entries(this.read()).filter(([, value]) => value !== null);
    const hash = `#${known.map((entry) => entry.join("=")).join("&")}`;
    if (gesture !== null && gesture === this.gesture) {
      if (this.waiting === null) setTimeout(() => this.catchUp(), ADDRESS_DELAY);
      this.waiting = hash;
      return;
    }
    this.catchUp();
    if (hash === location.hash) return;
    history.pushState(null, "", hash);
    this.gesture = gesture;
  }

  catchUp() {
    if (this.waiting !== null) history.replaceState(null, "", this.waiting);
    this.waiting = null;
  }
}

/** The `count` numbers of a parameter such as 3,4; null unless it is just that. */
function numbersIn(parameters, name, count) {
  const numbers = (parameters.get(name) ?? "").split(",").map(parseFloat);
  return numbers.length === count && numbers.every(Number.isFinite) ? numbers : null;
}
