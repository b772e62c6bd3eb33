
// Gives the keys to the player while the reader is at it, and otherwise leaves them to the browser.
const player = byId("player");
let isAtPlayer = true;

function actionOf(event) {
  if (!isAtPlayer || event.ctrlKey || event.metaKey || event.altKey) return undefined;
  const stride = event.shiftKey ? 1 : playback.step;
  return {
    " ": toggle,
    ArrowLeft: () => jump(now - stride),
    ArrowRight: () => jump(now + stride),
    Home: () => jump(0),
    End: () => jump(playback.cycles),
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
  }[event.key];
}

document.onkeydown = (event) => {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
};

// Some browsers press the focused button when Space is let go.
document.onkeyup = (event) => {
  if (actionOf(event)) event.preventDefault();
};

// A click, or the focus, shows where the reader is. The header counts as part of the player.
for (const type of ["pointerdown", "focusin"]) {
  document.addEventListener(type, ({ target }) => {
    if (target.closest("main, header, .note")) isAtPlayer = true;
    else if (target.closest("section, footer")) isAtPlayer = false;
  });
}

// After scrolling, the reader is at the player if it reaches the lower half of the window.
document.onscroll = () => {
  const focused = document.activeElement;
  const { top, bottom } = player.getBoundingClientRect();
  const focusIsBelow = focused.closest("#programs") && focused.getBoundingClientRect().top < innerHeight;
  isAtPlayer = (top >= 0 || bottom > innerHeight / 2) && !focusIsBelow;
  // A control that kept the focus would take Space or Home for itself.
  if (!isAtPlayer && player.contains(focused)) focused.blur();
};
