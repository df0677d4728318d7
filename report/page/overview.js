// The grid of kernels and frames, and the plot of error growth.
"use strict";

const ROW_HEIGHT = 17;
const AXIS_HEIGHT = 20;
const GRID_DECADES = 6;
const SEVERITY = ["matched", "tolerated", "unchecked", "differed", "faulted"];
const STATUS_WORDS = {
  matched: "identical",
  tolerated: "within policy",
  unchecked: "unchecked",
  differed: "mismatch",
  faulted: "faulted",
};
const CELL_COLOURS = {
  matched: "#27493c",
  unchecked: "#8a93a3",
  faulted: "#ff2f2f",
  unmeasured: "#e3a1b4",
  nonFinite: "#00ffff",
};
const SERIES_COLOURS = ["#ff8c5a", "#6cb2ff", "#c792ea", "#4cc38a", "#f0d264"];

const toleratedStyle = (share) => `hsl(212 70% ${32 + 36 * clamp(share, 0, 1)}%)`;

/** In the order in which data.js lists a cell's values. */
const CELL_FIELDS = ["row", "frame", "status", "step", "steps", "error", "ofPeak", "nonFinite", "worst"];
const readCell = (values) => Object.fromEntries(CELL_FIELDS.map((name, nth) => [name, values[nth]]));

const bySeverity = (one, other) =>
  SEVERITY.indexOf(one.status) - SEVERITY.indexOf(other.status) || one.ofPeak - other.ofPeak;

function cellColour(cell) {
  const share = 1 + Math.log10(cell.ofPeak) / GRID_DECADES;
  if (cell.status === "tolerated") return toleratedStyle(share);
  if (cell.status !== "differed") return CELL_COLOURS[cell.status];
  if (cell.nonFinite) return CELL_COLOURS.nonFinite;
  return cell.error ? heatStyle(share) : CELL_COLOURS.unmeasured;
}

function describeCell(grid, cell) {
  const span = grid.frames_per_column;
  const frames = span > 1 ? `frames ${cell.frame} to ${cell.frame + span - 1}` : `frame ${cell.frame}`;
  return `${grid.rows[cell.row]}\n${frames}, step ${cell.step}: ${STATUS_WORDS[cell.status]}\n${cell.worst}`.trim();
}

/** Round numbers from `first` to `last`, at most about `most` of them. */
function ticks(first, last, most) {
  const rough = Math.max(1, (last - first + 1) / Math.max(most, 1));
  const decade = 10 ** Math.floor(Math.log10(rough));
  const step = decade * [1, 2, 5, 10].find((factor) => factor * decade >= rough);
  const start = Math.ceil(first / step) * step;
  return Array.from({ length: Math.floor((last - start) / step) + 1 }, (_, index) => start + index * step);
}

function elided(context, text, width) {
  if (context.measureText(text).width <= width) return text;
  let kept = text.slice(0, 80);
  while (kept && context.measureText(`${kept}…`).width > width) kept = kept.slice(0, -1);
  return `${kept}…`;
}

/** A canvas on which the mouse finds cells. Subclasses have draw() and cellAt(x, y). */
class Chart {
  constructor(id, grid, cells, onChoose) {
    this.canvas = byId(id);
    this.grid = grid;
    this.first = cells.reduce((frame, cell) => Math.min(frame, cell.frame), Infinity);
    this.last = cells.reduce((frame, cell) => Math.max(frame, cell.frame), 0);
    this.redraw = oncePerFrame(() => this.draw());
    new ResizeObserver(this.redraw).observe(this.canvas);
    this.canvas.onmousemove = (event) => {
      const cell = this.cellAt(event.offsetX, event.offsetY);
      this.canvas.style.cursor = cell && cell.status !== "matched" ? "pointer" : "";
      showTooltip(event, cell && describeCell(grid, cell));
    };
    this.canvas.onmouseleave = (event) => showTooltip(event, null);
    this.canvas.onclick = (event) => {
      const cell = this.cellAt(event.offsetX, event.offsetY);
      if (cell && cell.status !== "matched") onChoose(cell);
    };
  }
}

/** Draws only the rows in view. Where columns are thinner than a pixel, the worst is on top. */
class GridChart extends Chart {
  constructor(grid, cells, onChoose) {
    super("grid", grid, cells, onChoose);
    this.rows = grid.rows.map(() => []);
    for (const cell of [...cells].sort(bySeverity)) this.rows[cell.row].push(cell);
    this.scroller = byId("grid-scroller");
    const height = AXIS_HEIGHT + grid.rows.length * ROW_HEIGHT;
    byId("grid-space").style.height = `${height}px`;
    this.canvas.style.height = `${this.scroller.clientHeight}px`;
    this.scroller.onscroll = this.redraw;

    const entry = (background, text, className = "") => {
      const swatch = make("i", { className });
      swatch.style.background = background;
      return make("span", {}, swatch, text);
    };
    const ramp = (style) => `linear-gradient(90deg, ${[0, 1 / 3, 2 / 3, 1].map(style)})`;
    const has = (status) => cells.some((cell) => cell.status === status);
    const hasMismatch = (sized) =>
      cells.some((cell) => cell.status === "differed" && !cell.nonFinite && cell.error > 0 === sized);
    byId("legend").append(
      ...[
        entry(CELL_COLOURS.matched, "identical"),
        has("tolerated") && entry(ramp(toleratedStyle), "within policy", "ramp"),
        hasMismatch(true) && entry(ramp(heatStyle), `mismatch, 1e-${GRID_DECADES} to 1 of peak`, "ramp"),
        hasMismatch(false) && entry(CELL_COLOURS.unmeasured, "mismatch of no measured size"),
        cells.some((cell) => cell.nonFinite) && entry(CELL_COLOURS.nonFinite, "NaN or infinite"),
        has("faulted") && entry(CELL_COLOURS.faulted, "faulted"),
        has("unchecked") && entry(CELL_COLOURS.unchecked, "unchecked"),
      ].filter(Boolean),
    );
  }

  select(step) {
    this.selected = step;
    const row = this.rows.findIndex((cells) => cells.some((cell) => cell.step === step));
    const below = row * ROW_HEIGHT - this.scroller.scrollTop;
    if (row >= 0 && (below < 0 || below > this.scroller.clientHeight - AXIS_HEIGHT - ROW_HEIGHT)) {
      this.scroller.scrollTop = (row - 3) * ROW_HEIGHT;
    }
    this.redraw();
  }

  span(cell) {
    const width = this.frameWidth * this.grid.frames_per_column;
    const left = this.left + (cell.frame - this.first) * this.frameWidth;
    return [left, width > 6 ? width - 2 : Math.max(width + 1, cell.status === "matched" ? 1 : 3)];
  }

  cellAt(x, y) {
    const cells =
      y < AXIS_HEIGHT
        ? null
        : this.rows[Math.floor((y - AXIS_HEIGHT + this.scroller.scrollTop) / ROW_HEIGHT)];
    return cells?.findLast((cell) => {
      const [left, width] = this.span(cell);
      return x >= left - 1 && x <= left + width + 1;
    });
  }

  draw() {
    const { context, width, height } = prepare(this.canvas);
    const scrolled = this.scroller.scrollTop;
    const frames = this.last - this.first + this.grid.frames_per_column;
    this.left = Math.min(170, width / 3);
    this.frameWidth = (width - this.left - 3) / frames;
    const end = Math.min(this.rows.length, Math.ceil((scrolled + height) / ROW_HEIGHT));
    for (let row = Math.floor(scrolled / ROW_HEIGHT); row < end; ++row) {
      const top = AXIS_HEIGHT + row * ROW_HEIGHT - scrolled;
      context.textAlign = "left";
      context.fillStyle = theme(this.rows[row].at(-1).status === "matched" ? "quiet" : "text");
      context.fillText(elided(context, this.grid.rows[row], this.left - 8), 0, top + ROW_HEIGHT / 2);
      context.textAlign = "center";
      for (const cell of this.rows[row]) {
        const [left, wide] = this.span(cell);
        context.fillStyle = cellColour(cell);
        context.fillRect(left, top + 1, wide, ROW_HEIGHT - 2);
        if (wide < 56 || cell.status === "matched") continue;
        // Words as well as colour, where there is room.
        const small =
          cell.ofPeak < 1e-4 &&
          !cell.nonFinite &&
          (cell.status === "tolerated" || (cell.status === "differed" && cell.error > 0));
        context.fillStyle = small ? "#fff" : "#000";
        const words = cell.nonFinite
          ? "non-finite"
          : cell.error
            ? brief(cell.error)
            : STATUS_WORDS[cell.status];
        context.fillText(words, left + wide / 2, top + ROW_HEIGHT / 2 + 1, wide);
      }
      const chosen = this.rows[row].find((cell) => cell.step === this.selected);
      if (chosen) {
        const [left, wide] = this.span(chosen);
        Object.assign(context, { strokeStyle: "#fff", lineWidth: 2 });
        context.strokeRect(left, top + 1, wide, ROW_HEIGHT - 2);
      }
    }
    context.clearRect(0, 0, width, AXIS_HEIGHT);
    context.fillStyle = theme("quiet");
    context.textAlign = "left";
    context.fillText("frame", 0, AXIS_HEIGHT / 2);
    context.textAlign = "center";
    for (const frame of ticks(this.first, this.last, (width - this.left) / 48)) {
      const x = this.left + (frame - this.first + 0.5) * this.frameWidth;
      context.fillText(frame, Math.min(x, width - context.measureText(frame).width / 2), AXIS_HEIGHT / 2);
    }
  }
}

/** A line for each kernel with an error, the first few to go wrong in colour. One frame is drawn by step. */
class GrowthChart extends Chart {
  constructor(grid, cells, onChoose) {
    super("plot", grid, cells, onChoose);
    this.axis = this.first === this.last ? "step" : "frame";
    this.points = cells
      .filter((cell) => cell.error > 0 || cell.nonFinite)
      .sort((one, other) => one.step - other.step);
    if (this.axis === "step" && this.points.length)
      [this.first, this.last] = [this.points[0].step, this.points.at(-1).step];
    this.series = new Map();
    for (const cell of this.points) {
      if (!this.series.has(cell.row)) this.series.set(cell.row, []);
      this.series.get(cell.row).push(cell);
    }
    const powers = this.points.filter((cell) => cell.error > 0).map((cell) => Math.log10(cell.error));
    this.low = powers.length ? Math.floor(powers.reduce((one, other) => Math.min(one, other))) : 0;
    this.high = Math.ceil(powers.reduce((one, other) => Math.max(one, other), this.low + 1));
    this.anyDifference = cells.some((cell) => cell.status !== "matched");
  }

  place(cell) {
    const { left, right, top, bottom } = this.box;
    const share = cell.nonFinite ? 1 : (Math.log10(cell.error) - this.low) / (this.high - this.low);
    return [
      left + ((cell[this.axis] - this.first + 0.5) / (this.last - this.first + 1)) * (right - left),
      bottom - share * (bottom - top),
    ];
  }

  cellAt(x, y) {
    let [nearest, least] = [null, 12];
    for (const cell of this.box ? this.points : []) {
      const [across, down] = this.place(cell);
      const distance = Math.hypot(across - x, down - y);
      if (distance < least) [nearest, least] = [cell, distance];
    }
    return nearest;
  }

  drawAxes(context) {
    const { left, right, top, bottom } = this.box;
    context.textAlign = "right";
    for (const power of ticks(this.low, this.high, (bottom - top) / 24)) {
      const y = bottom - ((power - this.low) / (this.high - this.low)) * (bottom - top);
      context.fillStyle = theme("line");
      context.fillRect(left, y, right - left, 1);
      context.fillStyle = theme("quiet");
      context.fillText(Math.abs(power) > 3 ? `1e${power}` : brief(10 ** power), left - 6, y);
    }
    context.fillText(this.axis, left - 6, bottom + 15);
    context.textAlign = "center";
    for (const value of ticks(this.first, this.last, (right - left) / 48)) {
      context.fillText(value, this.place({ [this.axis]: value })[0], bottom + 15);
    }
  }

  draw() {
    const { context, width, height } = prepare(this.canvas);
    if (!this.points.length) {
      Object.assign(context, { fillStyle: theme("quiet"), textAlign: "center" });
      context.fillText(
        this.anyDifference ? "No error has a size." : "Nothing differs.",
        width / 2,
        height / 2,
      );
      return;
    }
    const named = Math.min(this.series.size, SERIES_COLOURS.length);
    const perLine = Math.max(1, Math.floor(width / 150));
    this.box = { left: 46, right: width - 16, top: 8, bottom: height - 28 - 16 * Math.ceil(named / perLine) };
    this.drawAxes(context);
    context.textAlign = "left";
    [...this.series]
      .map(([row, cells], index) => ({ row, cells, index }))
      .reverse()
      .forEach(({ row, cells, index }) => {
        const colour = SERIES_COLOURS[index] ?? "#6b7587";
        Object.assign(context, {
          strokeStyle: colour,
          fillStyle: colour,
          lineWidth: cells.length > 200 ? 1 : 1.5,
        });
        if (index < named) {
          context.fillText(
            elided(context, `● ${this.grid.rows[row]}`, 142),
            (index % perLine) * 150,
            this.box.bottom + 35 + 16 * Math.floor(index / perLine),
          );
        }
        context.beginPath();
        for (const cell of cells) context.lineTo(...this.place(cell));
        context.stroke();
        for (const cell of cells.filter((cell) => cell.nonFinite || cells.length <= 100)) {
          const [x, y] = this.place(cell);
          context.fillStyle = cell.nonFinite ? CELL_COLOURS.nonFinite : colour;
          context.fillRect(x - 2.5, y - 2.5, 5, 5);
        }
      });
  }
}
