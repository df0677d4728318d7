// Draws a surface on the viewer's canvas: golden, actual and heat map, in one pane or three.
"use strict";

const PANE_GAP = 6;
const SIDE_TITLES = { golden: "Golden", actual: "Actual", heat: "Error" };

/** The size of the smallest sample that the screen can show, in CSS pixels. */
const smallestSample = () => Math.max(1, 1 / devicePixelRatio);

function clipTo(context, ...box) {
  context.save();
  context.beginPath();
  context.rect(...box);
  context.clip();
}

/** One side of a surface. The image's corner lies at `origin`, and it shows between the columns `from` and `to`. */
class Pane {
  constructor(settings) {
    const { surface, side, zoom, origin, from, to, height } = settings;
    Object.assign(this, { surface, side, zoom, origin, from, to, height });
  }

  /** The tiles of a level that are in view; null for each that is on its way. */
  tiles(level) {
    const { size, width, rows } = this.surface.view;
    const indices = (start, low, high, pixels) => {
      const side = size * 2 ** level;
      const first = Math.max(0, Math.floor((low - start) / (side * this.zoom)));
      const end = Math.min(Math.ceil(pixels / side), Math.ceil((high - start) / (side * this.zoom)));
      return Array.from({ length: end - first }, (_, nth) => first + nth);
    };
    const columns = indices(this.origin.x, this.from, this.to, width);
    return indices(this.origin.y, 0, this.height, rows).flatMap((row) =>
      columns.map((column) => this.surface.tile(level, column, row)),
    );
  }

  /** On whole pixels of the screen, so that no sample at its edge is blended away. */
  drawTile(context, tile, look) {
    const { size } = this.surface.view;
    const edge = (axis, samples) =>
      Math.round((this.origin[axis] + samples * this.zoom * 2 ** tile.level) * devicePixelRatio) /
      devicePixelRatio;
    const [left, top] = [edge("x", tile.column * size), edge("y", tile.row * size)];
    const [right, bottom] = [edge("x", tile.column * size + tile.width), edge("y", tile.row * size + tile.height)];
    context.drawImage(this.surface.picture(tile, this.side, look), left, top, right - left, bottom - top);
  }

  draw(context, look) {
    const { zoom, origin, from, to, height } = this;
    const { levels, width, rows } = this.surface.view;
    clipTo(context, from, 0, to - from, height);
    context.fillStyle = theme("page");
    context.fillRect(from, 0, to - from, height);
    context.imageSmoothingEnabled = false;
    // A sample is never smaller than a pixel of the screen, so none is dropped and a lone error shows.
    const tiles = this.tiles(clamp(Math.ceil(Math.log2(smallestSample() / zoom)), 0, levels - 1));
    // The coarsest level stands in for tiles that are on their way.
    const standIns = tiles.includes(null) ? this.tiles(levels - 1) : [];
    for (const tile of [...standIns, ...tiles]) if (tile) this.drawTile(context, tile, look);
    if (zoom >= 12) {
      clipTo(context, origin.x, origin.y, width * zoom, rows * zoom);
      context.fillStyle = "#0005";
      for (let x = from + ((origin.x - from) % zoom); x < to; x += zoom) context.fillRect(x, 0, 1, height);
      for (let y = origin.y % zoom; y < height; y += zoom) context.fillRect(from, y, to - from, 1);
      context.restore();
    }
    context.fillStyle = theme("page");
    context.fillRect(from, 0, context.measureText(SIDE_TITLES[this.side]).width + 16, 22);
    context.fillStyle = theme("text");
    context.fillText(SIDE_TITLES[this.side], from + 8, 12);
    context.restore();
  }

  /** It is faint where it covers other pixels, so that those still show. */
  drawCursor(context, pixel) {
    const size = Math.max(this.zoom, 9);
    const corner = (axis) => this.origin[axis] + (pixel[axis] + 0.5) * this.zoom - size / 2;
    clipTo(context, this.from, 0, this.to - this.from, this.height);
    context.globalAlpha = size > this.zoom ? 0.45 : 1;
    for (const [strokeStyle, grown] of [
      ["#000", 1],
      ["#fff", 0],
    ]) {
      Object.assign(context, { strokeStyle, lineWidth: 1 });
      context.strokeRect(corner("x") - grown, corner("y") - grown, size + 2 * grown, size + 2 * grown);
    }
    context.restore();
  }
}
