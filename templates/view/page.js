// Picks out one flow in the picture, and one PE's processes among the programs.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const peBoxes = all(".array .pe");
let focusedFlow = null;

function dimOthers() {
  for (const part of all(".array [data-flow]")) {
    part.classList.toggle("dimmed", focusedFlow !== null && part.dataset.flow !== focusedFlow);
  }
}

function focusFlow(flow) {
  focusedFlow = flow;
  dimOthers();
}

function choosePe(number) {
  peBoxes.forEach((box, other) => box.classList.toggle("chosen", other === number));
  for (const chooser of all(".chooser")) chooser.value = number;
  for (const process of all("article")) {
    process.hidden = process.dataset.absent.split(" ").includes(String(number));
  }
}

for (const item of all(".flows li")) {
  item.onmouseenter = item.onfocus = () => focusFlow(item.dataset.flow);
  item.onmouseleave = item.onblur = () => focusFlow(null);
}
for (const chooser of all(".chooser")) chooser.onchange = () => choosePe(Number(chooser.value));
peBoxes.forEach((box, number) => (box.onclick = () => choosePe(number)));
