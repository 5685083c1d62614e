// Keyboard, pointer and focus handling.

/** Return whether the focused `control` handles `key` itself. */
function isKeyReserved(control, key) {
  if (control.matches("[type=search], [type=text]")) return true;
  if (control.matches("select")) return key === "ArrowUp" || key === "ArrowDown";
  if (control.matches("[type=number]")) return /^([\d.+-]|Arrow.*|Home|End)$/.test(key);
  return key === " " && control.matches("button:not([aria-pressed=true]), summary");
}

/**
 * Bind `actions` by key name. A shortcut blurs a focused number input, which commits its value.
 *
 * An event for which `isEnabled` returns false keeps the browser's default action.
 */
function bindKeys(actions, signal, isEnabled = () => true) {
  const handleKeyDown = (event) => {
    const action = actions[event.key.length === 1 ? event.key.toLowerCase() : event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (isKeyReserved(event.target, event.key) || !isEnabled(event)) return;
    event.preventDefault();
    if (event.target.matches("[type=number]")) event.target.blur();
    action(event);
  };
  addEventListener("keydown", handleKeyDown, { signal });
}

/** Call `callback` with each number that is committed in `input`. */
function bindNumberInput(input, callback) {
  input.onchange = () => input.value && callback(input.valueAsNumber);
}

/** Call `callback` with the pointer's x offset in `element`, on a press and during a drag. */
function bindScrubbing(element, callback) {
  const reportOffset = (event) => callback(event.clientX - element.getBoundingClientRect().left);
  element.onpointermove = (event) =>
    element.hasPointerCapture(event.pointerId) && reportOffset(event);
  element.onpointerdown = (event) => {
    element.setPointerCapture(event.pointerId);
    reportOffset(event);
  };
}

// Enter and Escape blur an input, which re-enables the page's shortcuts.
addEventListener("keydown", ({ key, target }) => {
  if (["Enter", "Escape"].includes(key) && target.matches("input")) target.blur();
});

// Blur a button after a pointer click. Otherwise Space would activate it again.
addEventListener("click", ({ detail, target }) => {
  if (detail) target.closest("button, summary")?.blur();
});

/** Scroll `element` out from under the sticky toolbars. */
function scrollBelowToolbars(element) {
  if (element.closest(".sticky")) return;
  const isBeforeElement = (toolbar) =>
    toolbar.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING;
  for (const toolbar of [...document.querySelectorAll(".sticky")].filter(isBeforeElement)) {
    const overlap = toolbar.getBoundingClientRect().bottom - element.getBoundingClientRect().top;
    if (overlap > 0) scrollBy(0, -overlap - 4);
  }
}

addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) requestAnimationFrame(() => scrollBelowToolbars(target));
});
