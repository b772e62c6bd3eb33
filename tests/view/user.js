// Presses the page's keys and buttons, and writes down what it then shows.
const seen = { errors: [] };
addEventListener("error", (event) => seen.errors.push(event.message));

// Frames come when this script says so, which keeps real time out of the test.
let nextFrame = null;
window.requestAnimationFrame = (callback) => ((nextFrame = callback), 1);
window.cancelAnimationFrame = () => (nextFrame = null);

function use() {
  const one = (selector) => document.querySelector(selector);
  const every = (selector) => [...document.querySelectorAll(selector)];
  const cycle = () => Number(one("#clock").textContent.replaceAll(",", "").match(/\d+/)[0]);
  const press = (key, shiftKey = false) =>
    document.body.dispatchEvent(new KeyboardEvent("keydown", { key, shiftKey, bubbles: true }));
  const frames = (from) => [0, 50, 100].forEach((clock) => nextFrame?.(from + clock));
  Object.assign(seen, { step: film.step, cycles: film.cycles });

  seen.clock = [
    () => press("Home"),
    () => one("#forward").click(),
    () => press("ArrowRight"),
    () => press("ArrowRight", true),
    () => press("ArrowLeft"),
    () => one("#back").click(),
    () => one("#back").click(),
    () => press("End"),
    () => press("ArrowRight"),
  ].map((action) => (action(), cycle()));

  press("Home");
  press(" ");
  frames(0);
  [seen.labels, seen.played] = [[one("#play").textContent], cycle()];
  one("#play").click();
  frames(150);
  seen.labels.push(one("#play").textContent);
  seen.paused = cycle();

  const [tiles, places, statuses] = [new Set(), new Set(), new Set()];
  for (let time = 0; time < film.cycles; time += 10) {
    one("#seek").value = time;
    one("#seek").dispatchEvent(new Event("input"));
    for (const tile of every("#tiles text")) {
      tiles.add(tile.textContent);
      places.add(`${tile.getAttribute("x")},${tile.getAttribute("y")}`);
    }
    for (const line of every(".status")) statuses.add(line.textContent);
  }
  Object.assign(seen, { tiles: [...tiles], tilePlaces: places.size, statuses: [...statuses] });

  const canvas = one("#timeline");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  seen.busyPixels = data.filter((red, n) => n % 4 === 0 && data[n + 1] > red + 80).length;
  const point = (type, time) => {
    const { left, bottom } = canvas.getBoundingClientRect();
    const where = { clientX: left + timeline.x(time), clientY: bottom - 10 };
    canvas.dispatchEvent(new MouseEvent(type, where));
  };
  point("mousemove", 20);
  seen.pointed = one("#pointed").textContent;
  point("click", film.cycles / 2);
  seen.clicked = cycle();
  const whole = canvas.toDataURL();
  press("+");
  seen.zoomChanged = canvas.toDataURL() !== whole;

  seen.potrfShown = every(".array .pe").map((box) => {
    box.dispatchEvent(new MouseEvent("click"));
    return every("article h3").some((h) => h.textContent.includes("potrf") && h.offsetHeight > 0);
  });
  one(".flows li").dispatchEvent(new MouseEvent("mouseenter"));
  seen.undimmedFlows = [...new Set(every(".wire:not(.dimmed)").map((wire) => wire.dataset.flow))];
  seen.overflow = document.documentElement.scrollWidth - document.documentElement.clientWidth;
}

addEventListener("DOMContentLoaded", () => {
  try {
    use();
  } catch (error) {
    seen.errors.push(error.stack);
  }
  const report = Object.assign(document.createElement("output"), { id: "seen" });
  report.textContent = JSON.stringify(seen);
  document.body.append(report);
});
