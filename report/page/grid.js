// The grid of kernels and frames, and what it shares with the plot.
"use strict";

const ROW_HEIGHT = 17;
const AXIS_HEIGHT = 20;
const GRID_DECADES = 6;
const SOURCE_WORDS = { own: "makes the error", inputs: "may only inherit", earlier: "only shares a page" };

const ramp = (hue) => (share) => `hsl(${hue} 65% ${30 + 36 * clamp(share, 0, 1)}%)`;

/** What a cell can be, from best to worst. A colour is fixed, or a function of the error's size from 0 to 1. */
const KINDS = {
  matched: { words: "identical", colour: "#27493c" },
  tolerated: { words: "within policy", colour: ramp(212) },
  waived: { words: "outside policy, but no output", colour: ramp(32) },
  unchecked: { words: "unchecked", colour: "#8a93a3" },
  earlier: { words: "only shares a page with an error", colour: "#3d4452", label: "shares a page" },
  unmeasured: { words: "mismatch of no measured size", colour: "#e3a1b4", label: "mismatch" },
  differed: { words: `mismatch, 1e-${GRID_DECADES} to 1 of peak`, colour: heatStyle },
  nonFinite: { words: "NaN or infinite", colour: "#00ffff", label: "non-finite" },
  faulted: { words: "faulted", colour: "#ff2f2f" },
};
const KIND_ORDER = Object.values(KINDS);
/** How opaque a cell is that may only inherit its error. */
const INHERITED_ALPHA = 0.35;

/** Of a cell or a finding. */
function statusWords({ status, waived }) {
  return waived ? KINDS.waived.words : status === "differed" ? "mismatch" : KINDS[status].words;
}

function kindOf({ status, waived, source, nonFinite, error }) {
  if (status !== "differed" && !waived) return KINDS[status];
  if (source === "earlier") return KINDS.earlier;
  if (nonFinite) return KINDS.nonFinite;
  return waived ? KINDS.waived : error ? KINDS.differed : KINDS.unmeasured;
}

/** From the values in data.js. All but `steps` are of the worst step in the cell. */
function readCell([row, frame, status, step, steps, error, ofPeak, nonFinite, worst, source, waived]) {
  const cell = { row, frame, status, step, steps, error, ofPeak, nonFinite, worst, source, waived };
  return { ...cell, kind: kindOf(cell), inherits: source === "inputs" && (status === "differed" || waived) };
}

const bySeverity = (one, other) =>
  KIND_ORDER.indexOf(one.kind) - KIND_ORDER.indexOf(other.kind) ||
  other.inherits - one.inherits ||
  one.ofPeak - other.ofPeak;

const shareOf = (cell) => 1 + Math.log10(cell.ofPeak) / GRID_DECADES;

function describeCell(grid, cell) {
  const span = grid.frames_per_column;
  const frames = span > 1 ? `frames ${cell.frame} to ${cell.frame + span - 1}` : `frame ${cell.frame}`;
  const among = cell.steps > 1 && cell.status !== "matched" ? `, the worst of ${cell.steps}` : "";
  const lines = [grid.rows[cell.row], `${frames}, step ${cell.step}${among}: ${statusWords(cell)}`];
  return [...lines, SOURCE_WORDS[cell.source], cell.worst].filter(Boolean).join("\n");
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

    const kinds = new Set(cells.map((cell) => cell.kind));
    for (const { words, colour } of KIND_ORDER.filter((kind) => kinds.has(kind))) {
      const stops = typeof colour === "function" && [0, 1 / 3, 2 / 3, 1].map(colour);
      byId("legend").append(
        stops ? legendEntry(`linear-gradient(90deg, ${stops})`, words, "ramp") : legendEntry(colour, words),
      );
    }
    if (cells.some((cell) => cell.inherits))
      byId("legend").append(legendEntry(`rgb(${heat(0.7)},${INHERITED_ALPHA})`, "dimmed: may only inherit"));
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

  drawCell(context, cell, top) {
    const [left, width] = this.span(cell);
    const { colour, label, words } = cell.kind;
    const hasRamp = typeof colour === "function";
    if (cell.inherits) context.clearRect(left, top + 1, width, ROW_HEIGHT - 2);
    context.globalAlpha = cell.inherits ? INHERITED_ALPHA : 1;
    context.fillStyle = hasRamp ? colour(shareOf(cell)) : colour;
    context.fillRect(left, top + 1, width, ROW_HEIGHT - 2);
    context.globalAlpha = 1;
    if (width < 56 || cell.status === "matched") return;
    // Words as well as colour, where there is room.
    const isDark = cell.inherits || cell.kind === KINDS.earlier || (hasRamp && shareOf(cell) < 1 / 3);
    context.fillStyle = isDark ? theme("text") : "#000";
    const text = label ?? (hasRamp && cell.error ? brief(cell.error) : words);
    context.fillText(text, left + width / 2, top + ROW_HEIGHT / 2 + 1, width - 4);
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
      for (const cell of this.rows[row]) this.drawCell(context, cell, top);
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
