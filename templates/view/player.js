
// Plays the simulated run on the picture of the array.
const film = JSON.parse(byId("film").textContent);
const timeline = new Timeline(byId("timeline"), film);
const tileLayer = svgElement(byId("floor"), "g", { id: "tiles" });
const statusLines = peBoxes.map(addStatusLines);
let now = 0;
let animation = null;

function svgElement(parent, tag, attributes, text = "") {
  const element = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return parent.appendChild(element);
}

function addStatusLines(box) {
  const { x, y, width, height } = box.querySelector(".frame").getBBox();
  const line = (shift) =>
    svgElement(box, "text", { class: "status", x: x + width / 2, y: y + height / 2 + shift });
  return { lines: height > 90 ? [line(-4), line(11)] : [line(3)], room: Math.floor(width / 6.3) };
}

/** The point at a share of the way along a wire. */
function along(points, share) {
  const legs = points.slice(1).map(([x, y], n) => Math.hypot(x - points[n][0], y - points[n][1]));
  let [leg, left] = [0, share * legs.reduce((sum, length) => sum + length)];
  while (leg < legs.length - 1 && left > legs[leg]) left -= legs[leg++];
  const [from, to] = [points[leg], points[leg + 1]];
  return from.map((value, axis) => value + ((to[axis] - value) * left) / (legs[leg] || 1));
}

function showTiles(time) {
  tileLayer.replaceChildren();
  const drawn = [];
  for (const { name, flow, colour, points, tiles } of film.wires) {
    const at = 2 * (reached(tiles.length / 2, (n) => tiles[2 * n], time) - 1);
    if (at < 0) continue;
    const [start, end, next = Infinity] = tiles.slice(at, at + 3);
    // A tile that crosses in a cycle or two takes a step if the wire is free, or no eye would see it.
    const share = (time - start) / Math.max(end - start, Math.min(film.step, next - start));
    if (share >= 1) continue;
    const [x, y] = along(points, share);
    const width = 10 + 7.3 * name.length;
    const covers = (other) => Math.abs(other.x - x) < width && Math.abs(other.y - y) < 15;
    if (drawn.some((other) => other.flow === flow && covers(other))) continue;
    drawn.push({ flow, x, y });
    const tile = svgElement(tileLayer, "g", { class: `tile chip c${colour}`, "data-flow": flow });
    svgElement(tile, "rect", { x: x - width / 2, y: y - 8.5, width, height: 17, rx: 2 });
    svgElement(tile, "text", { x, y: y + 4 }, name);
  }
  if (focusedFlow !== null) dimOthers();
}

function showPe(pe, number, time) {
  const state = film.states[stretchAt(pe, Math.min(time, film.cycles - 1))[2]];
  const box = peBoxes[number];
  box.classList.remove(...Timeline.KINDS);
  box.classList.add("timed", state.kind);
  const { lines, room } = statusLines[number];
  let texts = [state.kind, state.cause];
  if (state.kind === "busy") {
    const point = pe.points[reached(pe.points.length, (n) => pe.points[n][0], time) - 1].slice(1);
    const named = point.map((value, n) => `${film.indices[n]}=${value}`).join(" ");
    texts = [state.kind, named.length <= room ? named : `(${point.join(",")})`];
  } else if (state.cause.length > room && lines.length === 1) {
    texts = [state.kind];
  }
  texts.slice(-lines.length).forEach((text, n) => {
    lines[n].textContent = text.length > room ? `${text.slice(0, room - 1)}…` : text;
  });
}

function goTo(time) {
  now = Math.max(0, Math.min(time, film.cycles));
  byId("seek").value = Math.floor(now);
  byId("clock").textContent = `simulated cycle ${thousands(now)} of ${thousands(film.cycles)}`;
  // Halfway through the cycle, a tile that takes only that one is halfway along its wire.
  showTiles(animation === null ? now + 0.5 : now);
  film.pes.forEach((pe, number) => showPe(pe, number, now));
  timeline.show(now);
}

function pause() {
  cancelAnimationFrame(animation);
  animation = null;
  byId("play").textContent = "Play";
}

function play() {
  if (now >= film.cycles) now = 0;
  let before = null;
  const frame = (clock) => {
    const seconds = Math.min(0.1, (clock - (before ?? clock)) / 1000);
    before = clock;
    animation = requestAnimationFrame(frame);
    goTo(now + seconds * film.step * Number(byId("speed").value));
    if (now >= film.cycles) pause();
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
  timeline.show(now);
}

/** The page opens past the filling of the array, where the most PEs work at once. */
function liveliestTime() {
  const times = Array.from({ length: 60 }, (_, n) => Math.floor(((n + 30) * film.cycles) / 101));
  const busy = times.map((time) => film.pes.filter((pe) => stretchAt(pe, time)[2] === 0).length);
  return times[busy.indexOf(Math.max(...busy))];
}

byId("play").onclick = toggle;
byId("back").onclick = () => jump(now - film.step);
byId("forward").onclick = () => jump(now + film.step);
byId("seek").oninput = (event) => jump(Number(event.target.value));
byId("zoom-in").onclick = () => zoom(2);
byId("zoom-out").onclick = () => zoom(0.5);
byId("timeline").onclick = (event) => jump(timeline.timeAt(event.offsetX));
byId("timeline").onmousemove = (event) => {
  const row = timeline.rowAt(event.offsetY);
  const stretch = row && stretchAt(row, timeline.timeAt(event.offsetX));
  if (!stretch) return;
  const [start, end, number] = stretch;
  const { kind, cause } = film.states[number];
  const when = `from cycle ${thousands(start)} to ${thousands(end)}`;
  byId("pointed").textContent = `${row.name}: ${kind} ${when}${number ? ` (${cause})` : ""}`;
};

document.onkeydown = (event) => {
  const stride = event.shiftKey ? 1 : film.step;
  const action = {
    " ": toggle,
    ArrowLeft: () => jump(now - stride),
    ArrowRight: () => jump(now + stride),
    Home: () => jump(0),
    End: () => jump(film.cycles),
    "+": () => zoom(2),
    "=": () => zoom(2),
    "-": () => zoom(0.5),
  }[event.key];
  const itsOwn = event.target.closest?.(event.key === " " ? "button, select, summary" : "select");
  if (!action || itsOwn || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
};

window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = () => zoom(1);
jump(liveliestTime());
