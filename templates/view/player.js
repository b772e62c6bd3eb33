
// Plays the simulated run on the picture of the array.
const playback = JSON.parse(byId("playback").textContent);
const timeline = new Timeline(byId("timeline"), playback);
const tileLayer = svgElement(byId("floor"), "g", { id: "tiles" });
const statusLines = peBoxes.map(addStatusLines);
const floorWidth = byId("floor").getBBox().width;
let now = 0;
let animation = null;

function svgElement(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function addStatusLines(box) {
  const { x, width } = box.querySelector(".frame").getBBox();
  const y = Number(box.dataset.statusY);
  const line = (shift) => svgElement(box, "text", { class: "status", x: x + width / 2, y: y + shift });
  return { lines: [line(-2), line(11)], room: Math.floor((width - 4) / 6.3) };
}

/** The x and y at a share of the way along a wire. */
function along(corners, share) {
  const legs = corners.slice(1).map(([x, y], n) => Math.hypot(x - corners[n][0], y - corners[n][1]));
  let [leg, left] = [0, share * legs.reduce((sum, length) => sum + length)];
  while (leg < legs.length - 1 && left > legs[leg]) left -= legs[leg++];
  const [from, to] = [corners[leg], corners[leg + 1]];
  return from.map((value, axis) => value + ((to[axis] - value) * left) / (legs[leg] || 1));
}

function showTiles(time) {
  tileLayer.replaceChildren();
  const drawn = [];
  for (const { label, dataflow, corners, tiles } of playback.wires) {
    const at = 2 * (reached(tiles.length / 2, (n) => tiles[2 * n], time) - 1);
    if (at < 0) continue;
    const [start, end, next = Infinity] = tiles.slice(at, at + 3);
    // A tile that crosses in a cycle or two takes a step if the wire is free, or no eye would see it.
    const share = (time - start) / Math.max(end - start, Math.min(playback.step, next - start));
    if (share >= 1) continue;
    const [wireX, y] = along(corners, share);
    const width = 10 + 7.3 * label.length;
    const x = Math.max(width / 2 - 20, Math.min(wireX, floorWidth + 20 - width / 2));
    const near = (other) => Math.abs(other.x - x) < (width + other.width) / 2 && Math.abs(other.y - y) < 15;
    const covered = drawn.filter(near);
    if (covered.some((other) => other.dataflow === dataflow)) continue;
    const tile = svgElement(tileLayer, "g", { class: `tile tag c${dataflow}`, "data-flow": dataflow });
    if (covered.length) {
      // Its label would hide another, so it is a plain square behind that one.
      svgElement(tile, "rect", { x: wireX - 5, y: y - 5, width: 10, height: 10, rx: 2 });
      tileLayer.prepend(tile);
      continue;
    }
    drawn.push({ dataflow, x, y, width });
    svgElement(tile, "rect", { x: x - width / 2, y: y - 8.5, width, height: 17, rx: 2 });
    svgElement(tile, "text", { x, y: y + 4 }, label);
  }
  if (pickedDataflow !== null) pickDataflow(pickedDataflow);
}

const intervalNow = (pe) => intervalAt(pe, Math.min(now, playback.cycles - 1));

/** Ways to tell a PE's state in two lines, from the fullest to the shortest. */
function statusTexts(pe, { kind, cause, label }) {
  if (label) return [[kind, `${cause} ${label}`], [cause, label]];
  if (kind !== "busy") return [[kind, cause], [kind, ""]];
  const point = pe.points[reached(pe.points.length, (n) => pe.points[n][0], now) - 1].slice(1);
  const named = point.map((value, n) => `${playback.indices[n]}=${value}`);
  const half = Math.ceil(named.length / 2);
  const halves = [named.slice(0, half).join(" "), named.slice(half).join(" ")];
  return [[kind, named.join(" ")], halves, [kind, `(${point.join(",")})`], [kind, ""]];
}

function showPe(pe, number) {
  const state = playback.states[intervalNow(pe)[2]];
  peBoxes[number].classList.remove(...Timeline.KINDS);
  peBoxes[number].classList.add("timed", state.kind);
  const { lines, room } = statusLines[number];
  const choices = statusTexts(pe, state);
  const texts = choices.find((pair) => pair.every((text) => text.length <= room)) ?? choices.at(-1);
  lines.forEach((line, n) => (line.textContent = texts[n]));
}

function goTo(time) {
  now = Math.max(0, Math.min(time, playback.cycles));
  byId("seek").value = Math.floor(now);
  const clock = byId("clock");
  clock.textContent = `${clock.dataset.run} cycle ${thousands(now)} of ${thousands(playback.cycles)}`;
  // Halfway through the cycle, a tile that takes only that one is halfway along its wire.
  showTiles(animation === null ? now + 0.5 : now);
  playback.pes.forEach(showPe);
  timeline.show(now);
  updateTooltip();
}

function pause() {
  cancelAnimationFrame(animation);
  animation = null;
  byId("play").textContent = "Play";
}

function play() {
  if (now >= playback.cycles) now = 0;
  let before = null;
  const frame = (clock) => {
    const seconds = Math.min(0.1, (clock - (before ?? clock)) / 1000);
    before = clock;
    animation = requestAnimationFrame(frame);
    goTo(now + seconds * playback.step * Number(byId("speed").value));
    if (now >= playback.cycles) pause();
  };
  animation = requestAnimationFrame(frame);
  byId("play").textContent = "Pause";
}

function jump(time) {
  pause();
  goTo(Math.floor(time));
}

const toggle = () => (animation === null ? play() : jump(now));

function zoom(factor) {
  timeline.zoom(factor, now);
  goTo(now);
}

/** The page opens past the filling of the array, where the most PEs work at once. */
function liveliestTime() {
  const times = Array.from({ length: 60 }, (_, n) => Math.floor(((n + 30) * playback.cycles) / 101));
  const busy = times.map((time) => playback.pes.filter((pe) => intervalAt(pe, time)[2] === 0).length);
  return times[busy.indexOf(Math.max(...busy))];
}

byId("play").onclick = toggle;
byId("back").onclick = () => jump(now - playback.step);
byId("forward").onclick = () => jump(now + playback.step);
byId("seek").oninput = (event) => jump(Number(event.target.value));
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("timeline").onclick = ({ offsetX, offsetY }) => {
  const row = timeline.rowAt(offsetY);
  if (timeline.isOnPlot(offsetX)) jump(timeline.timeAt(offsetX));
  else if (row?.isPe) togglePe(row.name);
};
byId("chooser").addEventListener("chosen", () => timeline.markRow(byId("chooser").value, now));
window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => zoom(1);

// The clock keeps the width of its longest text, so that the slider stays still under the pointer.
addEventListener("DOMContentLoaded", () => {
  jump(playback.cycles);
  byId("clock").style.setProperty("--longest", `min(55%, ${byId("clock").textContent.length * 0.9}ch)`);
  jump(liveliestTime());
});
