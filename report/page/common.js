// What all parts of the page use. Text from a trace only ever enters it as text, never as markup.
"use strict";

const byId = (id) => document.getElementById(id);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** An element with properties and children; a child that is a string becomes a text node. */
function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function tableRow(tag, cells, className = "") {
  return make("tr", { className }, ...cells.map((cell) => make(tag, {}, cell)));
}

function markPressed(container, pressed) {
  for (const button of container.children) button.setAttribute("aria-pressed", button === pressed);
}

/** Scrolls a list, and not the page, so that one of its entries shows. */
function reveal(entry) {
  const { offsetTop, offsetHeight, parentElement: list } = entry;
  list.scrollTop = clamp(list.scrollTop, offsetTop + offsetHeight - list.clientHeight, offsetTop);
}

function legendEntry(background, text, className = "") {
  const swatch = make("i", { className });
  swatch.style.background = background;
  return make("span", { title: text }, swatch, text);
}

/** Three significant digits. */
function brief(number) {
  const size = Math.abs(number);
  if (size === 0 || !Number.isFinite(size)) return String(number);
  return size < 1e-3 || size >= 1e5 ? number.toExponential(2) : String(Number(number.toPrecision(3)));
}

/** Clears a canvas, and returns a context that draws in CSS pixels at the screen's resolution. */
function prepare(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = "12px system-ui, sans-serif";
  context.textBaseline = "middle";
  return { context, width, height };
}

/** A function that calls `draw` before the next frame, once however often it is called. */
function oncePerFrame(draw) {
  let waiting = false;
  return () => {
    if (waiting) return;
    waiting = true;
    requestAnimationFrame(() => {
      waiting = false;
      draw();
    });
  };
}

/** `handle(key, target)` gets each key in lower case, wherever the focus is, and says whether it took it. */
function onKey(handle) {
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (handle(event.key.toLowerCase(), event.target)) event.preventDefault();
  });
}

const HEAT_STOPS = [
  [150, 50, 160],
  [225, 60, 90],
  [255, 140, 50],
  [255, 235, 130],
];

/** Red, green and blue for an error from 0 (the least that is not none) to 1. */
function heat(share) {
  const position = clamp(share, 0, 1) * (HEAT_STOPS.length - 1);
  const index = Math.min(Math.floor(position), HEAT_STOPS.length - 2);
  const [from, to] = [HEAT_STOPS[index], HEAT_STOPS[index + 1]];
  return from.map((value, channel) => Math.round(value + (to[channel] - value) * (position - index)));
}

const heatStyle = (share) => `rgb(${heat(share)})`;

function showTooltip(event, text) {
  const tooltip = byId("tooltip");
  tooltip.hidden = !text;
  if (!text) return;
  tooltip.textContent = text;
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${event.clientY + 16}px`;
}
