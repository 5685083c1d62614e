// DOM helpers. Text enters the page only as text nodes and attributes, never as markup.

const $ = (id) => document.getElementById(id);
const pageData = JSON.parse($("data").textContent);
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");
const THEME_PROPERTIES = [
  "card",
  "text",
  "muted",
  "border",
  "circuit",
  "float",
  "level",
  "error",
  "marker",
  "mono",
];
const URL_UPDATE_DELAY_MS = 120;

/** Set `attributes` on `element`, append `children`, and return the element. */
function populateElement(element, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

const createHtml = (tag, attributes = {}, ...children) =>
  populateElement(document.createElement(tag), attributes, children);

const createSvg = (tag, attributes = {}, ...children) =>
  populateElement(
    document.createElementNS("http://www.w3.org/2000/svg", tag),
    attributes,
    children,
  );

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** Set the text only if it differs, which avoids a layout and preserves the user's selection. */
function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

/** Return the current colors and the monospace font, for canvases, which CSS does not style. */
function readTheme() {
  const style = getComputedStyle(document.documentElement);
  const readEntry = (name) => [name, style.getPropertyValue(`--${name}`).trim()];
  return Object.fromEntries(THEME_PROPERTIES.map(readEntry));
}

/** Call `draw` now, and on each change of window size or color scheme until `signal` aborts. */
function drawResponsively(draw, signal) {
  addEventListener("resize", () => draw(), { signal });
  darkSchemeQuery.addEventListener("change", () => draw(), { signal });
  draw();
}

function showNotes(notes) {
  $("notes").replaceChildren(...notes.map((note) => createHtml("li", {}, note)));
}

/** Page state in the URL fragment, which a reload or a link restores. */
const urlState = {
  parameters: new URLSearchParams(location.hash.slice(1)),
  timer: null,

  getNumber(name, defaultValue) {
    const value = Number(this.parameters.get(name) ?? NaN);
    return Number.isFinite(value) ? value : defaultValue;
  },

  /** Set parameters by name. An array repeats its parameter, and null or "" removes it. */
  setValues(values) {
    for (const [name, value] of Object.entries(values)) {
      this.parameters.delete(name);
      for (const item of [value ?? []].flat()) if (item !== "") this.parameters.append(name, item);
    }
    // Throttled, because browsers rate-limit replaceState. A notebook's iframe has no URL.
    if (location.protocol === "about:") return;
    this.timer ??= setTimeout(() => {
      this.timer = null;
      history.replaceState(null, "", `${location.href.split("#")[0]}#${this.parameters}`);
    }, URL_UPDATE_DELAY_MS);
  },

  /** Call `listener` whenever the user navigates to another fragment, until `signal` aborts. */
  subscribe(listener, signal) {
    addEventListener("hashchange", () => listener(), { signal });
  },
};

// This listener is registered first, so subscribers read the new parameters.
addEventListener("hashchange", ({ newURL }) => {
  urlState.parameters = new URLSearchParams(new URL(newURL).hash.slice(1));
});
