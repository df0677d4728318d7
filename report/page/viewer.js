// Golden, actual and heat map of one difference, with zoom, pan, and the values under the cursor.
"use strict";

const PANE_GAP = 6;
const LARGEST_ZOOM = 128;
const MOST_READOUT_ROWS = 16;
const SIDE_TITLES = { golden: "Golden", actual: "Actual", heat: "Error" };

class Viewer {
  constructor() {
    this.canvas = byId("pixels");
    this.surface = null;
    this.mode = "side";
    this.flipped = false;
    this.divider = 0.5;
    this.redraw = oncePerFrame(() => this.draw());
    this.listenToControls();
    this.listenToPointer();
    this.listenToKeys();
    new ResizeObserver(() => (this.fitted ? this.fit() : this.redraw())).observe(this.canvas);
  }

  /** `view` is null where there are no pixels to show. */
  show(view) {
    byId("viewer").hidden = !view;
    this.surface = view && new Surface(view, this.redraw);
    if (!view) return;
    this.view = view;
    const names = Array.from({ length: view.channels }, (_, channel) => this.channelName(channel));
    const together = view.channels > 1 ? [new Option(view.channels > 4 ? "All" : names.join(""), "")] : [];
    byId("channel").replaceChildren(...together, ...names.map((name, channel) => new Option(name, channel)));
    byId("exposure").value = 0;
    byId("files").replaceChildren(
      ...view.files.map((file) => make("a", { href: file, download: file }, file)),
    );
    this.cursor = { ...view.worst };
    this.setMode(this.mode);
    this.fit();
  }

  channelName(channel) {
    return this.view.channels > 1 && this.view.channels <= 4 ? "RGBA"[channel] : String(channel);
  }

  look() {
    const chosen = byId("channel").value;
    const shown = chosen === "" ? [...Array(this.view.channels).keys()] : [Number(chosen)];
    const judged = chosen === "" && this.view.judged.length ? this.view.judged : shown;
    return { judged, channels: shown.slice(0, 3), exposure: Number(byId("exposure").value) };
  }

  paneWidth() {
    return this.mode === "side" ? (this.canvas.clientWidth - 2 * PANE_GAP) / 3 : this.canvas.clientWidth;
  }

  fittingZoom() {
    const { width, rows } = this.view;
    return Math.min(LARGEST_ZOOM, (this.paneWidth() - 12) / width, (this.canvas.clientHeight - 36) / rows);
  }

  fit() {
    if (!this.surface) return;
    this.zoom = this.fittingZoom();
    this.centre = { x: this.view.width / 2, y: this.view.rows / 2 - 12 / this.zoom };
    this.fitted = true;
    this.redraw();
  }

  moveTo(centre, zoom = this.zoom) {
    this.centre = { x: clamp(centre.x, 0, this.view.width), y: clamp(centre.y, 0, this.view.rows) };
    this.zoom = zoom;
    this.fitted = false;
    this.redraw();
  }

  /** The point `about` of the image stays where it is on the screen. */
  zoomBy(factor, about = this.centre) {
    const zoom = clamp(this.zoom * factor, this.fittingZoom() / 2, LARGEST_ZOOM);
    const move = (axis) => about[axis] + ((this.centre[axis] - about[axis]) * this.zoom) / zoom;
    this.moveTo({ x: move("x"), y: move("y") }, zoom);
  }

  goTo(pixel, zoom) {
    this.cursor = { x: clamp(pixel.x, 0, this.view.width - 1), y: clamp(pixel.y, 0, this.view.rows - 1) };
    this.moveTo({ x: this.cursor.x + 0.5, y: this.cursor.y + 0.5 }, zoom);
  }

  setMode(mode) {
    this.flipped = mode === "flip" && this.mode === "flip" && !this.flipped;
    this.mode = mode;
    this.canvas.style.height = mode === "side" ? "" : "480px";
    markPressed(byId("modes"), document.querySelector(`[data-mode=${mode}]`));
    this.redraw();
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

  listenToControls() {
    for (const button of byId("modes").children) button.onclick = () => this.setMode(button.dataset.mode);
    byId("channel").onchange = byId("exposure").oninput = this.redraw;
    byId("zoom-in").onclick = () => this.zoomBy(2);
    byId("zoom-out").onclick = () => this.zoomBy(0.5);
    byId("fit").onclick = () => this.fit();
    byId("worst").onclick = () => this.goTo(this.view.worst, Math.max(this.zoom, 24));
  }

  listenToPointer() {
    const { canvas } = this;
    const onDivider = (event) =>
      this.mode === "wipe" && Math.abs(event.offsetX - this.divider * canvas.clientWidth) < 10;
    let drag = null;
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      drag = {
        x: event.clientX,
        y: event.clientY,
        centre: this.centre,
        divider: onDivider(event),
        moved: false,
      };
    };
    canvas.onpointerup = canvas.onpointercancel = () => {
      if (drag && !drag.moved && this.mode === "flip") this.setMode("flip");
      drag = null;
    };
    canvas.onpointermove = (event) => {
      canvas.style.cursor = onDivider(event) ? "ew-resize" : "";
      if (drag?.divider) {
        this.divider = clamp(event.offsetX / canvas.clientWidth, 0, 1);
      } else if (drag) {
        const [right, down] = [event.clientX - drag.x, event.clientY - drag.y];
        drag.moved ||= Math.hypot(right, down) > 3;
        if (drag.moved)
          this.moveTo({ x: drag.centre.x - right / this.zoom, y: drag.centre.y - down / this.zoom });
      } else {
        const point = this.pointAt(event);
        const [x, y] = [Math.floor(point.x), Math.floor(point.y)];
        if (x >= 0 && y >= 0 && x < this.view.width && y < this.view.rows) this.cursor = { x, y };
      }
      this.redraw();
    };
    const onWheel = (event) => {
      event.preventDefault();
      this.zoomBy(2 ** (-clamp(event.deltaY, -100, 100) / 200), this.pointAt(event));
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
  }

  listenToKeys() {
    const buttons = {
      "+": "#zoom-in",
      "=": "#zoom-in",
      "-": "#zoom-out",
      0: "#fit",
      w: "#worst",
      1: "[data-mode=side]",
      2: "[data-mode=flip]",
      f: "[data-mode=flip]",
      3: "[data-mode=wipe]",
      4: "[data-mode=heat]",
    };
    const arrows = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
    document.onkeydown = (event) => {
      if (!this.surface || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select"))
        return;
      const [button, arrow] = [buttons[event.key.toLowerCase()], arrows[event.key]];
      if (button) document.querySelector(button).click();
      if (arrow && !event.target.matches("input") && this.canvas.matches(":focus, :hover")) {
        event.preventDefault();
        this.goTo({ x: this.cursor.x + arrow[0], y: this.cursor.y + arrow[1] }, this.zoom);
      }
    };
  }

  draw() {
    if (!this.surface) return;
    const { context, width, height } = prepare(this.canvas);
    const look = this.look();
    const pane = (side, left, from, to) => this.drawPane(context, height, look, side, left, from, to);
    if (this.mode === "side") {
      ["golden", "actual", "heat"].forEach((side, index) => {
        const left = index * (this.paneWidth() + PANE_GAP);
        pane(side, left, left, left + this.paneWidth());
      });
    } else if (this.mode === "wipe") {
      const split = Math.round(this.divider * width);
      pane("golden", 0, 0, split);
      pane("actual", 0, split, width);
      context.fillStyle = theme("accent");
      context.fillRect(split - 1, 0, 2, height);
      context.fillRect(split - 5, height / 2 - 16, 10, 32);
    } else {
      pane(this.mode === "heat" ? "heat" : this.flipped ? "actual" : "golden", 0, 0, width);
    }
    this.describe(look);
    this.canvas.setAttribute("aria-busy", this.surface.loading > 0);
  }

  /** Draws a pane that starts at `left`, between the columns `from` and `to` of the canvas. */
  drawPane(context, height, look, side, left, from, to) {
    const { zoom, view } = this;
    const origin = {
      x: left + this.paneWidth() / 2 - this.centre.x * zoom,
      y: height / 2 - this.centre.y * zoom,
    };
    const clip = (...box) => {
      context.save();
      context.beginPath();
      context.rect(...box);
      context.clip();
    };
    clip(from, 0, to - from, height);
    context.fillStyle = theme("page");
    context.fillRect(from, 0, to - from, height);
    clip(origin.x, origin.y, view.width * zoom, view.rows * zoom);
    context.imageSmoothingEnabled = false;
    // A sample is never smaller than a pixel of the screen, so none is dropped and a lone error shows.
    const level = clamp(Math.ceil(-Math.log2(zoom)), 0, view.levels - 1);
    const drawLevel = (drawn) => {
      const scale = zoom * 2 ** drawn;
      const indices = (start, low, high, pixels) => [
        Math.max(0, Math.floor((low - start) / (view.size * scale))),
        Math.min(
          Math.ceil(pixels / (view.size * 2 ** drawn)),
          Math.ceil((high - start) / (view.size * scale)),
        ),
      ];
      const [columns, rows] = [
        indices(origin.x, from, to, view.width),
        indices(origin.y, 0, height, view.rows),
      ];
      for (let row = rows[0]; row < rows[1]; ++row) {
        for (let column = columns[0]; column < columns[1]; ++column) {
          const tile = this.surface.tile(drawn, column, row);
          if (!tile) continue;
          const [x, y] = [origin.x + column * view.size * scale, origin.y + row * view.size * scale];
          context.drawImage(
            this.surface.picture(tile, side, look),
            x,
            y,
            tile.width * scale,
            tile.height * scale,
          );
        }
      }
    };
    // The coarsest level stands in for tiles that are on their way.
    if (level !== view.levels - 1) drawLevel(view.levels - 1);
    drawLevel(level);
    context.fillStyle = "#4a5568e0";
    for (const [x, y, width, high] of side === "heat" ? view.masks : []) {
      for (let top = 0; top < view.rows; top += view.height) {
        context.fillRect(
          origin.x + x * zoom,
          origin.y + (top + y) * zoom,
          Math.min(width, view.width) * zoom,
          clamp(view.height - y, 0, high) * zoom,
        );
      }
    }
    if (zoom >= 12) {
      context.fillStyle = "#0005";
      for (let x = from + ((origin.x - from) % zoom); x < to; x += zoom) context.fillRect(x, 0, 1, height);
      for (let y = origin.y % zoom; y < height; y += zoom) context.fillRect(from, y, to - from, 1);
    }
    context.restore();

    const size = Math.max(zoom, 9);
    const corner = (axis) => origin[axis] + (this.cursor[axis] + 0.5) * zoom - size / 2;
    for (const [colour, lineWidth] of [
      ["#000", 3],
      ["#fff", 1],
    ]) {
      Object.assign(context, { strokeStyle: colour, lineWidth });
      context.strokeRect(corner("x"), corner("y"), size, size);
    }
    context.fillStyle = theme("page");
    context.fillRect(from, 0, context.measureText(SIDE_TITLES[side]).width + 16, 22);
    context.fillStyle = theme("text");
    context.fillText(SIDE_TITLES[side], from + 8, 12);
    context.restore();
  }

  describe(look) {
    const { view } = this;
    const [black, white] = this.surface.range(look).map(brief);
    byId("exposure-text").value = `${look.exposure > 0 ? "+" : ""}${look.exposure} EV`;
    byId("zoom-text").value = this.zoom >= 1 ? `${brief(this.zoom)}×` : `1:${brief(1 / this.zoom)}`;
    byId("scales").textContent =
      `Shown as ${view.format}, black ${black} to white ${white}. Error from purple ` +
      `(${brief(view.largest_error / 10 ** HEAT_DECADES)} or less) to yellow (${brief(view.largest_error)}). ` +
      `Cyan is NaN or infinite${view.masks.length ? ", slate is masked" : ""}.`;

    const { x, y } = this.cursor;
    const index = y * view.width + x;
    const pixel = index < view.pixels ? this.surface.pixel(x, y) : [];
    const slice = view.rows > view.height ? `, ${Math.floor(y / view.height)}` : "";
    const place = view.wrapped
      ? `element ${index}, byte ${view.offset + index * view.pixel_bytes}`
      : `pixel (${x}, ${y % view.height}${slice})`;
    byId("position").textContent = this.surface.failed
      ? "Some pixels did not load: is the folder page/ whole?"
      : index < view.pixels
        ? place
        : "past the end";
    let rows = (pixel ?? []).map((sides, channel) => ({ ...sides, channel }));
    const differs = (row) => row.golden.bits !== row.actual.bits;
    if (rows.length > MOST_READOUT_ROWS) {
      const chosen = (row) => (look.judged.length === 1 ? row.channel === look.judged[0] : differs(row));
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
