
// Tells, beside the pointer, what the PE or the part of the timeline under it is doing.
let pointer = null;

function describe(row, [start, end, number]) {
  const { kind, cause, name } = playback.states[number];
  const why = kind === "busy" ? "" : ` (${`${cause} ${name}`.trim()})`;
  return `${row.name}: ${kind} from cycle ${thousands(start)} to ${thousands(end)}${why}`;
}

function textUnder({ target, offsetX, offsetY }) {
  const pe = playback.pes[peBoxes.indexOf(target.closest(".pe"))];
  if (pe) return describe(pe, intervalNow(pe));
  const [row, isOnPlot] = [timeline.rowAt(offsetY), timeline.isOnPlot(offsetX)];
  target.style.cursor = isOnPlot ? "crosshair" : row?.isPe ? "pointer" : "";
  const interval = row && isOnPlot && timeline.intervalDrawnAt(row, offsetX, offsetY);
  return interval ? describe(row, interval) : "";
}

function updateTooltip() {
  const tooltip = byId("tooltip");
  tooltip.textContent = pointer ? textUnder(pointer) : "";
  tooltip.hidden = !tooltip.textContent;
  if (tooltip.hidden) return;
  const { clientWidth, clientHeight } = document.documentElement;
  const { width, height } = tooltip.getBoundingClientRect();
  const fitsBelow = pointer.clientY + 16 + height <= clientHeight;
  tooltip.style.left = `${Math.max(4, Math.min(pointer.clientX + 12, clientWidth - width - 4))}px`;
  tooltip.style.top = `${pointer.clientY + (fitsBelow ? 16 : -12 - height)}px`;
}

function movePointer(to) {
  pointer = to;
  updateTooltip();
}

for (const part of [byId("timeline"), ...peBoxes]) {
  part.onmousemove = ({ target, offsetX, offsetY, clientX, clientY }) =>
    movePointer({ target, offsetX, offsetY, clientX, clientY });
  part.onmouseleave = () => movePointer(null);
}
addEventListener("scroll", () => movePointer(null), { capture: true });
