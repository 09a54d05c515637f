// Makes a list of buttons one stop for the Tab key, within which the arrow keys move.

/**
 * @param {HTMLButtonElement[]} buttons
 * @param {number} [current] The one that Tab stops at until another has had the focus.
 */
export function rove(buttons, current = 0) {
  let stop = buttons[current] ?? buttons[0];
  buttons.forEach((button, index) => {
    button.tabIndex = button === stop ? 0 : -1;
    button.addEventListener("focus", () => {
      stop.tabIndex = -1;
      stop = button;
      stop.tabIndex = 0;
    });
    button.addEventListener("keydown", (event) => {
      const last = buttons.length - 1;
      const target = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: last }[event.key];
      if (target === undefined) return;
      event.preventDefault();
      buttons[target]?.focus();
    });
  });
}
