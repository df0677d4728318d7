// Golden, actual and heat map of one difference, with zoom, pan, and the values under the cursor.
"use strict";

const LARGEST_ZOOM = 128;
const MOST_READOUT_ROWS = 16;
const MODES = ["side", "flip", "wipe", "heat"];

class Viewer {
  /** `onChange(gesture)` is called whenever the user has changed state(); see Address.remember(). */
  constructor(onChange) {
    this.onChange = onChange;
    this.canvas = byId("pixels");
    this.surface = null;
    this.view = null; // The last that had pixels.
    this.divider = 0.5;
    this.redraw = oncePerFrame(() => this.draw());
    this.restore(new URLSearchParams());
    this.listenToControls();
    this.listenToPointer();
    this.listenToKeys();
    new ResizeObserver(this.redraw).observe(this.canvas);
  }

  /** All that stays from step to step, as parameters of the address. Null is the default. */
  state() {
    const point = ({ x, y }) => [x, y].map((value) => Number(value.toFixed(2)));
    return {
      view: this.mode === "side" ? null : this.mode,
      side: this.flipped ? "actual" : null,
      zoom: this.fitted ? null : Number(this.zoom.toPrecision(6)),
      centre: this.fitted ? null : point(this.centre),
      pixel: this.pinned && point(this.pinned),
      channel: this.channel,
      exposure: Number(byId("exposure").value) || null,
    };
  }

  /** Call show() next. */
  restore(parameters) {
    const point = (name) => {
      const [x, y] = numbersIn(parameters, name, 2) ?? [];
      return x === undefined ? null : { x, y };
    };
    const [zoom, channel, exposure] = ["zoom", "channel", "exposure"].map(
      (name) => numbersIn(parameters, name, 1)?.[0] ?? null,
    );
    this.view = null;
    this.setMode(MODES.find((mode) => mode === parameters.get("view")) ?? "side");
    this.flipped = this.mode === "flip" && parameters.get("side") === "actual";
    this.fitted = !(zoom > 0);
    this.zoom = Math.min(zoom, LARGEST_ZOOM);
    this.centre = point("centre");
    this.pinned = point("pixel");
    this.channel = Number.isInteger(channel) && channel >= 0 ? channel : null;
    byId("exposure").value = exposure ?? 0;
  }

  /** `view` is null where there are no pixels to show. */
  show(view) {
    byId("viewer").hidden = !view;
    if (this.surface?.view !== view) this.surface = view && new Surface(view, this.redraw);
    if (!view) return;
    const last = this.view ?? view;
    this.view = view;
    // In an image of another size, the same part of the picture stays in the middle.
    if (last.width !== view.width || last.rows !== view.rows) {
      const { x, y } = this.centre ?? { x: 0, y: 0 };
      this.centre = { x: (x * view.width) / last.width, y: (y * view.rows) / last.rows };
      this.pinned = null;
    }
    this.pinned &&= this.inside(this.pinned);
    const { x, y } = this.pinned ?? { x: view.width / 2 - 0.5, y: view.rows / 2 - 0.5 };
    if (!this.fitted) this.moveTo(this.centre ?? { x: x + 0.5, y: y + 0.5 }, this.zoom);

    const names = Array.from({ length: view.channels }, (_, channel) => this.channelName(channel));
    const together = view.channels > 1 ? [new Option(view.channels > 4 ? "All" : names.join(""), "")] : [];
    byId("channel").replaceChildren(...together, ...names.map((name, channel) => new Option(name, channel)));
    if (this.channel !== null && this.channel < view.channels) byId("channel").value = this.channel;
    byId("files").replaceChildren(
      ...view.files.map((file) => make("a", { href: file, download: file }, file)),
    );
    this.listBadPixels();
    this.hovered = this.badPixels[0] ?? { x: 0, y: 0 };
    this.redraw();
  }

  /** The NaNs and infinities, and then the largest errors. */
  listBadPixels() {
    const { non_finite: nonFinite, non_finite_count: count, worst } = this.view;
    this.badPixels = [...nonFinite, ...worst].map(([x, y, error]) => ({ x, y, error }));
    const buttons = this.badPixels.map((pixel, nth) =>
      make(
        "button",
        { onclick: () => this.change(() => this.goToBadPixel(nth)) },
        make("span", {}, this.placeOf(pixel)),
        make("span", {}, nth < nonFinite.length ? "non-finite" : brief(pixel.error)),
      ),
    );
    byId("bad-pixels").replaceChildren(...buttons);
    const listed = nonFinite.length < count ? `${nonFinite.length} of ${count}` : count;
    byId("bad-pixels-count").textContent = count ? `${listed} non-finite` : "the worst first";
  }

  /** The place in the list of the pixel that is pinned, or -1. */
  pinnedBadPixel() {
    return this.badPixels.findIndex(({ x, y }) => x === this.pinned?.x && y === this.pinned.y);
  }

  /** It wraps around at both ends. */
  goToBadPixel(nth) {
    if (!this.badPixels.length) return;
    const index = (nth + this.badPixels.length) % this.badPixels.length;
    this.goTo(this.badPixels[index], this.fitted ? Math.max(this.zoom, 24) : Math.max(this.zoom, 4));
    reveal(byId("bad-pixels").children[index]);
  }

  placeOf({ x, y }) {
    const { wrapped, width, height, rows } = this.view;
    if (wrapped) return `element ${y * width + x}`;
    return `(${x}, ${y % height}${rows > height ? `, ${Math.floor(y / height)}` : ""})`;
  }

  channelName(channel) {
    return this.view.channels > 1 && this.view.channels <= 4 ? "RGBA"[channel] : String(channel);
  }

  look() {
    const chosen = byId("channel").value;
    const shown = chosen === "" ? [...Array(this.view.channels).keys()] : [Number(chosen)];
    const judged = new Set(chosen === "" && this.view.judged.length ? this.view.judged : shown);
    return { shown, judged, channels: shown.slice(0, 3), exposure: Number(byId("exposure").value) };
  }

  paneWidth() {
    return this.mode === "side" ? (this.canvas.clientWidth - 2 * PANE_GAP) / 3 : this.canvas.clientWidth;
  }

  /** Any less, and even the coarsest level would lose samples. */
  leastZoom() {
    return smallestSample() / 2 ** (this.view.levels - 1);
  }

  fittingZoom() {
    const { width, rows } = this.view;
    const zoom = Math.min((this.paneWidth() - 12) / width, (this.canvas.clientHeight - 36) / rows);
    return clamp(zoom, this.leastZoom(), LARGEST_ZOOM);
  }

  /** A fitted image follows the size of its pane. */
  keepFitted() {
    if (!this.fitted) return;
    this.zoom = this.fittingZoom();
    this.centre = { x: this.view.width / 2, y: this.view.rows / 2 - 12 / this.zoom };
  }

  inside({ x, y }) {
    return { x: clamp(Math.floor(x), 0, this.view.width - 1), y: clamp(Math.floor(y), 0, this.view.rows - 1) };
  }

  moveTo(centre, zoom = this.zoom) {
    this.centre = { x: clamp(centre.x, 0, this.view.width), y: clamp(centre.y, 0, this.view.rows) };
    this.zoom = Math.max(zoom, this.leastZoom());
    this.fitted = false;
  }

  /** The point `about` of the image stays where it is on the screen. */
  zoomBy(factor, about = this.centre) {
    const least = Math.max(Math.min(this.fittingZoom() / 2, this.zoom), this.leastZoom());
    const zoom = clamp(this.zoom * factor, least, LARGEST_ZOOM);
    const move = (axis) => about[axis] + ((this.centre[axis] - about[axis]) * this.zoom) / zoom;
    this.moveTo({ x: move("x"), y: move("y") }, zoom);
  }

  goTo(pixel, zoom) {
    this.pinned = this.inside(pixel);
    this.moveTo({ x: this.pinned.x + 0.5, y: this.pinned.y + 0.5 }, zoom);
  }

  setMode(mode) {
    this.flipped = mode === "flip" && this.mode === "flip" && !this.flipped;
    this.mode = mode;
    this.canvas.style.height = mode === "side" ? "" : "min(480px, 70vh)";
    markPressed(byId("modes"), document.querySelector(`[data-mode=${mode}]`));
  }

  /** Everything that the user does goes through here. */
  change(action, gesture = null) {
    this.keepFitted();
    action();
    this.redraw();
    this.onChange(gesture);
  }

  /** The point of the image under a mouse event, whichever pane that is in. */
  pointAt(event) {
    const width = this.paneWidth();
    const box = this.canvas.getBoundingClientRect();
    return {
      x: this.centre.x + (((event.clientX - box.left) % (width + PANE_GAP)) - width / 2) / this.zoom,
      y: this.centre.y + (event.clientY - box.top - box.height / 2) / this.zoom,
    };
  }

  /** Null beside the image. */
  pixelAt(event) {
    const point = this.pointAt(event);
    const pixel = this.inside(point);
    return pixel.x === Math.floor(point.x) && pixel.y === Math.floor(point.y) ? pixel : null;
  }

  listenToControls() {
    const on = (button, action) => (button.onclick = () => this.change(action));
    for (const button of byId("modes").children) on(button, () => this.setMode(button.dataset.mode));
    on(byId("zoom-in"), () => this.zoomBy(2));
    on(byId("zoom-out"), () => this.zoomBy(0.5));
    on(byId("fit"), () => (this.fitted = true));
    on(byId("worst"), () => this.goToBadPixel(0));
    on(byId("next-pixel"), () => this.goToBadPixel(this.pinnedBadPixel() + 1));

    // These two would keep the arrow keys, which only someone who works them by the keyboard wants.
    const [channel, exposure] = [byId("channel"), byId("exposure")];
    let byKeyboard = false;
    for (const control of [channel, exposure]) {
      control.addEventListener("keydown", () => (byKeyboard = true));
      control.addEventListener("pointerdown", () => (byKeyboard = false));
      control.addEventListener("change", () => byKeyboard || this.canvas.focus({ preventScroll: true }));
    }
    channel.onchange = () => this.change(() => (this.channel = channel.value ? Number(channel.value) : null));
    exposure.oninput = () => this.change(() => {}, "exposure");
  }

  listenToPointer() {
    const { canvas } = this;
    const onDivider = (event) =>
      this.mode === "wipe" && Math.abs(event.offsetX - this.divider * canvas.clientWidth) < 10;
    let drag = null;
    canvas.onpointerdown = (event) => {
      if (event.button !== 0) return;
      canvas.setPointerCapture(event.pointerId);
      drag = { x: event.clientX, y: event.clientY, centre: this.centre, divider: onDivider(event) };
    };
    canvas.onpointercancel = () => (drag = null);
    canvas.onpointerup = (event) => {
      const pixel = this.pixelAt(event);
      const isPinned = pixel && pixel.x === this.pinned?.x && pixel.y === this.pinned.y;
      if (drag && !drag.moved) this.change(() => (this.pinned = isPinned ? null : pixel));
      drag = null;
    };
    canvas.onpointermove = (event) => {
      canvas.style.cursor = onDivider(event) ? "ew-resize" : "";
      const [right, down] = drag ? [event.clientX - drag.x, event.clientY - drag.y] : [0, 0];
      if (drag) drag.moved ||= Math.hypot(right, down) > 3;
      if (!drag) {
        this.hovered = this.pixelAt(event) ?? this.hovered;
      } else if (drag.divider) {
        this.divider = clamp(event.offsetX / canvas.clientWidth, 0, 1);
      } else if (drag.moved) {
        const centre = { x: drag.centre.x - right / this.zoom, y: drag.centre.y - down / this.zoom };
        this.change(() => this.moveTo(centre), drag);
      }
      this.redraw();
    };
    const onWheel = (event) => {
      event.preventDefault();
      const factor = 2 ** (-clamp(event.deltaY, -100, 100) / 200);
      this.change(() => this.zoomBy(factor, this.pointAt(event)), "wheel");
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  listenToKeys() {
    const press = (selector) => () => document.querySelector(selector).click();
    const actions = {
      "+": press("#zoom-in"),
      "=": press("#zoom-in"),
      "-": press("#zoom-out"),
      0: press("#fit"),
      w: press("#worst"),
      n: press("#next-pixel"),
      p: () => this.change(() => this.goToBadPixel(Math.max(this.pinnedBadPixel(), 0) - 1)),
      escape: () => this.change(() => (this.pinned = null)),
      f: press("[data-mode=flip]"),
      ...Object.fromEntries(MODES.map((mode, nth) => [nth + 1, press(`[data-mode=${mode}]`)])),
    };
    const arrows = { arrowleft: [-1, 0], arrowright: [1, 0], arrowup: [0, -1], arrowdown: [0, 1] };
    onKey((key, target) => {
      if (!this.surface) return false;
      if (Object.hasOwn(actions, key)) {
        actions[key]();
        return true;
      }
      // Elsewhere the arrows scroll the page, or work a control.
      const isNear = this.canvas.matches(":hover") || target.closest("#findings-section");
      if (!Object.hasOwn(arrows, key) || !isNear || target.matches("input, select")) return false;
      const [{ x, y }, [right, down]] = [this.pinned ?? this.hovered, arrows[key]];
      this.change(() => this.goTo({ x: x + right, y: y + down }, this.zoom), "arrows");
      return true;
    });
  }

  panes(width, height) {
    const { surface, zoom, centre } = this;
    const paneWidth = this.paneWidth();
    const pane = (side, left, from, to) => {
      const origin = { x: left + paneWidth / 2 - centre.x * zoom, y: height / 2 - centre.y * zoom };
      return new Pane({ surface, side, zoom, origin, from, to, height });
    };
    if (this.mode === "side") {
      return ["golden", "actual", "heat"].map((side, nth) => {
        const left = nth * (paneWidth + PANE_GAP);
        return pane(side, left, left, left + paneWidth);
      });
    }
    const split = Math.round(this.divider * width);
    if (this.mode === "wipe") return [pane("golden", 0, 0, split), pane("actual", 0, split, width)];
    return [pane(this.mode === "heat" ? "heat" : this.flipped ? "actual" : "golden", 0, 0, width)];
  }

  draw() {
    if (!this.surface) return this.canvas.setAttribute("aria-busy", false);
    this.keepFitted();
    const { context, width, height } = prepare(this.canvas);
    const above = prepare(byId("cursor")).context;
    const look = this.look();
    const panes = this.panes(width, height);
    for (const pane of panes) {
      pane.draw(context, look);
      pane.drawCursor(above, this.pinned ?? this.hovered);
    }
    if (this.mode === "wipe") {
      above.fillStyle = theme("accent");
      above.fillRect(panes[1].from - 1, 0, 2, height);
      above.fillRect(panes[1].from - 5, height / 2 - 16, 10, 32);
    }
    this.describe(look);
    this.canvas.setAttribute("aria-busy", this.surface.loading > 0);
  }

  describe(look) {
    const { view } = this;
    const [black, white] = this.surface.range(look).map(brief);
    byId("exposure-text").value = `${look.exposure > 0 ? "+" : ""}${look.exposure} EV`;
    byId("zoom-text").value = this.zoom >= 1 ? `${brief(this.zoom)}×` : `1:${brief(1 / this.zoom)}`;
    const [least, largest] = [view.largest_error / 10 ** HEAT_DECADES, view.largest_error].map(brief);
    byId("scales").textContent =
      `Shown as ${view.format}, black ${black} to white ${white}. ` +
      (view.largest_error ? `Error from purple (${least} or less) to yellow (${largest}). ` : "") +
      `Cyan is NaN or infinite${view.masks.length ? ", slate is masked" : ""}.`;

    byId("pinned").hidden = !this.pinned;
    markPressed(byId("bad-pixels"), byId("bad-pixels").children[this.pinnedBadPixel()]);
    const { x, y } = this.pinned ?? this.hovered;
    const index = y * view.width + x;
    const pixel = index < view.pixels ? this.surface.pixel(x, y) : [];
    const place = view.wrapped
      ? `${this.placeOf({ x, y })}, byte ${view.offset + index * view.pixel_bytes}`
      : `pixel ${this.placeOf({ x, y })}`;
    byId("position").textContent = this.surface.failed
      ? "Some pixels did not load: is the folder page/ whole?"
      : index < view.pixels
        ? place
        : "past the end";
    let rows = (pixel ?? []).map((sides, channel) => ({ ...sides, channel }));
    const differs = (row) => row.golden.bits !== row.actual.bits;
    if (rows.length > MOST_READOUT_ROWS) {
      const chosen = (row) => (look.shown.length === 1 ? row.channel === look.shown[0] : differs(row));
      rows = (rows.some(chosen) ? rows.filter(chosen) : rows).slice(0, MOST_READOUT_ROWS);
    }
    const cells = ({ golden, actual, channel }) => [
      this.channelName(channel),
      golden.text,
      golden.bits,
      actual.text,
      actual.bits,
      golden.bits === actual.bits ? "" : brief(Number(actual.value - golden.value)),
    ];
    byId("readout").replaceChildren(
      tableRow("th", ["channel", "golden", "bits", "actual", "bits", "actual − golden"]),
      ...rows.map((row) => tableRow("td", cells(row), differs(row) ? "mismatch" : "")),
    );
  }
}
