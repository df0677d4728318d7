// The plot of error growth: a line for each kernel with an error. One frame is drawn by step.
"use strict";

const SERIES_COLOURS = "#ff8c5a #6cb2ff #c792ea #4cc38a #f0d264 #ff6b9d #e4e7ec #a8d84f #8c85ff #c49a6c".split(" ");
/** NaNs and infinities have no size, so they get a band of their own above the scale. */
const BAND_HEIGHT = 18;

const seriesColour = (index) => SERIES_COLOURS[index] ?? `hsl(${index * 137.5} 70% ${50 + (index % 3) * 12}%)`;

class GrowthChart extends Chart {
  constructor(grid, cells, onChoose) {
    super("plot", grid, cells, onChoose);
    this.axis = this.first === this.last ? "step" : "frame";
    this.points = cells
      .filter((cell) => (cell.error > 0 || cell.nonFinite) && cell.source !== "earlier")
      .sort((one, other) => one.step - other.step);
    if (this.axis === "step" && this.points.length)
      [this.first, this.last] = [this.points[0].step, this.points.at(-1).step];
    this.series = new Map(); // By row, the first to go wrong first.
    for (const cell of this.points) {
      if (!this.series.has(cell.row)) this.series.set(cell.row, { index: this.series.size, cells: [] });
      this.series.get(cell.row).cells.push(cell);
    }
    const powers = this.points.filter((cell) => !cell.nonFinite).map((cell) => Math.log10(cell.error));
    this.hasScale = powers.length > 0;
    this.hasBand = powers.length < this.points.length;
    this.low = Math.floor(powers.reduce((one, other) => Math.min(one, other), Infinity));
    this.high = Math.ceil(powers.reduce((one, other) => Math.max(one, other), this.low + 1));
    this.anyDifference = cells.some((cell) => cell.status !== "matched");

    for (const [row, series] of this.series) {
      const highlight = (wanted) => () => {
        this.highlighted = wanted;
        this.redraw();
      };
      byId("series").append(
        Object.assign(legendEntry(seriesColour(series.index), grid.rows[row]), {
          onmouseenter: highlight(series),
          onmouseleave: highlight(null),
          onclick: () => onChoose(series.cells[0]),
        }),
      );
    }
  }

  across(value) {
    const { left, right } = this.box;
    return left + ((value - this.first + 0.5) / (this.last - this.first + 1)) * (right - left);
  }

  down(power) {
    const { top, bottom } = this.box;
    return bottom - ((power - this.low) / (this.high - this.low)) * (bottom - top);
  }

  /** The kernels of one frame stand side by side, so that equal errors do not hide each other. */
  place(cell) {
    const room = this.axis === "frame" ? (0.7 * (this.across(1) - this.across(0))) / this.series.size : 0;
    const shift = (this.series.get(cell.row).index - (this.series.size - 1) / 2) * Math.min(room, 6);
    const y = cell.nonFinite ? BAND_HEIGHT / 2 : this.down(Math.log10(cell.error));
    return [this.across(cell[this.axis]) + shift, y];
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
    if (this.hasBand) {
      context.fillStyle = `${KINDS.nonFinite.colour}20`;
      context.fillRect(left, 0, right - left, BAND_HEIGHT);
      context.fillStyle = KINDS.nonFinite.colour;
      context.fillText("NaN, ∞", left - 4, BAND_HEIGHT / 2);
    }
    for (const power of this.hasScale ? ticks(this.low, this.high, (bottom - top) / 24) : []) {
      context.fillStyle = theme("line");
      context.fillRect(left, this.down(power), right - left, 1);
      context.fillStyle = theme("quiet");
      context.fillText(Math.abs(power) > 3 ? `1e${power}` : brief(10 ** power), left - 6, this.down(power));
    }
    context.fillStyle = theme("quiet");
    context.fillText(this.axis, left - 6, bottom + 15);
    context.textAlign = "center";
    for (const value of ticks(this.first, this.last, (right - left) / 48))
      context.fillText(value, this.across(value), bottom + 15);
  }

  /** The series from the topmost down. One that runs under others is wider, and shows on both sides of them. */
  lines() {
    const covering = new Map();
    return [...this.series.values()].map((series) => {
      const places = series.cells.map((cell) => this.place(cell));
      const stretches = places
        .slice(1)
        .map(([, y], nth) => `${series.cells[nth][this.axis]} ${places[nth][1] >> 1} ${y >> 1}`);
      const depth = stretches.reduce((least, key) => Math.min(least, covering.get(key) ?? 0), 3);
      for (const key of stretches) covering.set(key, (covering.get(key) ?? 0) + 1);
      return { series, places, width: 1.5 + 3 * (stretches.length ? depth : 0) };
    });
  }

  draw() {
    const { context, width, height } = prepare(this.canvas);
    if (!this.points.length) {
      Object.assign(context, { fillStyle: theme("quiet"), textAlign: "center" });
      context.fillText(this.anyDifference ? "No error has a size." : "Nothing differs.", width / 2, height / 2);
      return;
    }
    this.box = { left: 52, right: width - 16, top: this.hasBand ? BAND_HEIGHT + 16 : 8, bottom: height - 24 };
    this.drawAxes(context);
    const lines = this.lines().reverse();
    const choose = (series) => {
      context.strokeStyle = context.fillStyle = seriesColour(series.index);
      context.globalAlpha = (this.highlighted ?? series) === series ? 1 : 0.12;
    };
    const joins = (series, nth) => {
      const [cell, other] = [series.cells[nth], series.cells[nth - 1]];
      return other !== undefined && !cell.nonFinite === !other.nonFinite;
    };
    for (const { series, places, width: lineWidth } of lines) {
      choose(series);
      Object.assign(context, { lineWidth, lineJoin: "round" }).beginPath();
      places.forEach((place, nth) => (joins(series, nth) ? context.lineTo(...place) : context.moveTo(...place)));
      context.stroke();
    }
    for (const { series, places } of lines) {
      choose(series);
      places.forEach(([x, y], nth) => {
        if (places.length <= 100 || !joins(series, nth)) context.fillRect(x - 2.5, y - 2.5, 5, 5);
      });
    }
  }
}
