// The pixels of one difference. They lie in a pyramid of tiles, of which only those in view are loaded.
// A page on file:// may not fetch, so each tile is a script that calls lockstepTile(). report/tiles.h
// describes the format.
"use strict";

const TILES_KEPT = 96;
const NON_FINITE_COLOUR = [0, 255, 255];
const MASK_COLOUR = [66, 76, 94];
const HEAT_DECADES = 3;

const tileTexts = new Map();

function lockstepTile(name, base64) {
  tileTexts.set(name, base64);
}

async function loadTile(name) {
  const script = make("script", { src: `page/${name}.js` });
  await new Promise((onload, onerror) => document.head.append(Object.assign(script, { onload, onerror })));
  script.remove();
  const text = atob(tileTexts.get(name));
  tileTexts.delete(name);
  const packed = new Uint8Array(text.length);
  for (let at = 0; at < text.length; ++at) packed[at] = text.charCodeAt(at);
  const stream = new Blob([packed]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** From linear light in 4096 steps to sRGB. */
const SRGB = Uint8ClampedArray.from({ length: 4096 }, (_, index) => {
  const value = index / 4095;
  return 255 * (value <= 0.0031308 ? 12.92 * value : 1.055 * value ** (1 / 2.4) - 0.055);
});
const HEAT = Array.from({ length: 256 }, (_, index) => heat(index / 255));

class Surface {
  /** `onChange` is called when a tile has arrived, or has failed to. */
  constructor(view, onChange) {
    this.view = view;
    this.onChange = onChange;
    this.element = elementOf(view);
    this.tiles = new Map(); // In order of last use.
    this.loading = 0;
    this.failed = false;
  }

  /** The tile if it is here. Otherwise null, and it is on its way. */
  tile(level, column, row) {
    const name = `${this.view.name}-${level}-${column}-${row}`;
    let tile = this.tiles.get(name);
    if (!tile) {
      // Few at a time, so that a quick pan does not queue up tiles that have left the view.
      if (this.loading >= 4) return null;
      const { size, width, rows } = this.view;
      const extent = (pixels, index) => Math.min(size, Math.ceil(pixels / 2 ** level) - index * size);
      tile = { level, column, row, width: extent(width, column), height: extent(rows, row) };
      tile.pictures = new Map();
      this.fill(tile, name);
    }
    this.tiles.delete(name);
    this.tiles.set(name, tile);
    if (this.tiles.size > TILES_KEPT) this.tiles.delete(this.tiles.keys().next().value);
    return tile.golden ? tile : null;
  }

  async fill(tile, name) {
    ++this.loading;
    try {
      const planes = await loadTile(name);
      const count = tile.width * tile.height;
      const stride = this.view.pixel_bytes;
      const [golden, actual] = [new Uint8Array(count * stride), new Uint8Array(count * stride)];
      const differs = planes.length > golden.length;
      for (let plane = 0; plane < stride; ++plane) {
        for (let from = plane * count, to = plane; to < golden.length; ++from, to += stride) {
          golden[to] = planes[from];
          actual[to] = differs ? planes[from] ^ planes[from + golden.length] : planes[from];
        }
      }
      Object.assign(tile, { golden: new DataView(golden.buffer), actual: new DataView(actual.buffer) });
    } catch {
      this.failed = true;
    }
    --this.loading;
    this.onChange();
  }

  /** Each channel of a pixel on both sides, as {value, text, bits}; null until its tile is here. */
  pixel(x, y) {
    const { size, channels, pixel_bytes } = this.view;
    const tile = this.tile(0, Math.floor(x / size), Math.floor(y / size));
    if (!tile) return null;
    const at = ((y % size) * tile.width + (x % size)) * pixel_bytes;
    return Array.from({ length: channels }, (_, channel) => ({
      golden: this.element.exact(tile.golden, at, channel),
      actual: this.element.exact(tile.actual, at, channel),
    }));
  }

  /** A canvas of one side ("golden", "actual" or "heat") of a tile. `look` has channels and exposure. */
  picture(tile, side, look) {
    const key = `${look.channels} ${look.exposure}`;
    const kept = tile.pictures.get(side);
    if (kept?.key === key) return kept.canvas;
    const image = new ImageData(tile.width, tile.height);
    this.paintValues(image.data, side === "actual" ? tile.actual : tile.golden, look);
    if (side === "heat") this.paintErrors(image.data, tile, look);
    const canvas = kept?.canvas ?? make("canvas", { width: tile.width, height: tile.height });
    canvas.getContext("2d").putImageData(image, 0, 0);
    tile.pictures.set(side, { key, canvas });
    return canvas;
  }

  /** The values that are drawn as black and as white. */
  range(look) {
    const gain = 2 ** look.exposure;
    return [this.view.black / gain, this.view.white / gain];
  }

  paintValues(rgba, data, { channels, exposure }) {
    const [black, white] = this.range({ exposure });
    const scale = 1 / (white - black);
    const { value } = this.element;
    const { pixel_bytes, linear_light } = this.view;
    for (let out = 0, at = 0; out < rgba.length; out += 4, at += pixel_bytes) {
      let finite = true;
      for (let nth = 0; nth < channels.length; ++nth) {
        const number = value(data, at, channels[nth]);
        finite &&= Number.isFinite(number);
        const share = (number - black) * scale;
        rgba[out + nth] = linear_light ? SRGB[Math.round(clamp(share, 0, 1) * 4095)] : share * 255;
      }
      if (channels.length === 1) rgba[out + 1] = rgba[out + 2] = rgba[out];
      if (!finite) rgba.set(NON_FINITE_COLOUR, out);
      rgba[out + 3] = 255;
    }
  }

  /** 1 for each sample of the tile whose first pixel is masked. */
  maskOf({ level, column, row, width, height }) {
    const { size, masks, height: sliceRows } = this.view;
    const masked = new Uint8Array(width * height);
    const sample = (x) => clamp(Math.ceil(x / 2 ** level) - column * size, 0, width);
    for (let line = 0; line < height; ++line) {
      const y = ((row * size + line) * 2 ** level) % sliceRows;
      for (const [left, top, wide, high] of masks) {
        if (y >= top && y < top + high)
          masked.fill(1, line * width + sample(left), line * width + sample(left + wide));
      }
    }
    return masked;
  }

  /**
   * Over a dim grey copy of the picture. Any bit that differs and counts is coloured, however small the error.
   * As in a policy, no mask and no rule's choice of channels hides a NaN.
   */
  paintErrors(rgba, tile, { shown, judged }) {
    const { value, same } = this.element;
    const { pixel_bytes, largest_error } = this.view;
    const masked = this.maskOf(tile);
    for (let out = 0, at = 0; out < rgba.length; out += 4, at += pixel_bytes) {
      // Coarser levels have no masked errors, and one of their samples may be masked only in part.
      const isLeftOut = tile.level === 0 && masked[out / 4];
      let error = -1;
      for (const channel of shown) {
        if (same(tile.golden, tile.actual, at, channel)) continue;
        const size = Math.abs(value(tile.golden, at, channel) - value(tile.actual, at, channel));
        if (!Number.isFinite(size)) error = Infinity;
        else if (!isLeftOut && judged.has(channel)) error = Math.max(error, size);
      }
      if (error === Infinity) {
        rgba.set(NON_FINITE_COLOUR, out);
      } else if (error >= 0) {
        const share = error === 0 ? 0 : 1 + Math.log10(error / largest_error) / HEAT_DECADES;
        rgba.set(HEAT[Math.round(clamp(share, 0, 1) * 255)], out);
      } else if (masked[out / 4]) {
        rgba.set(MASK_COLOUR, out);
      } else {
        rgba[out] = rgba[out + 1] = rgba[out + 2] = (rgba[out] + rgba[out + 1] + rgba[out + 2]) / 12;
      }
    }
  }
}
