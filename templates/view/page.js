// Picks out the tensor or variable under the pointer, in the picture and in the list beside it.
"use strict";

const byId = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const peBoxes = all(".array .pe");
let pickedDataflow = null;

function pickDataflow(number) {
  pickedDataflow = number;
  for (const part of all("[data-flow]")) {
    part.classList.toggle("picked", part.dataset.flow === number);
    part.classList.toggle("dimmed", number !== null && part.dataset.flow !== number);
  }
}

for (const part of all("[data-flow]")) {
  part.onmouseenter = () => pickDataflow(part.dataset.flow);
  part.onmouseleave = () => pickDataflow(null);
}
for (const item of all(".flows li")) [item.onfocus, item.onblur] = [item.onmouseenter, item.onmouseleave];
