
// Shows the programs as the chosen PE runs them.
const pePrograms = JSON.parse(byId("pe-programs").textContent);
const generalListings = new Map(all(".in-pes").map((listing) => [listing, [...listing.children]]));

function textElement(tag, number) {
  return Object.assign(document.createElement(tag), { textContent: pePrograms.texts[number] });
}

function showListing(listing, name) {
  const [summary, loops, processes] = generalListings.get(listing);
  const own = name && pePrograms.pes[name][summary.textContent];
  listing.hidden = Boolean(name) && !own;
  if (!own) return listing.replaceChildren(summary, loops, processes);
  const ownProcesses = processes.cloneNode();
  for (const [heading, equation, body] of own.processes) {
    const article = ownProcesses.appendChild(document.createElement("article"));
    article.append(textElement("h3", heading), textElement("p", equation), textElement("pre", body));
  }
  listing.replaceChildren(summary, textElement("pre", own.loops), ownProcesses);
}

/** An empty name chooses no PE. */
function choosePe(name) {
  byId("chooser").value = name;
  for (const box of peBoxes) box.classList.toggle("chosen", box.dataset.name === name);
  for (const listing of generalListings.keys()) showListing(listing, name);
  byId("chosen").textContent = name ? `${name} is chosen.` : "Click a PE to choose it.";
  byId("to-program").hidden = !name;
  byId("chooser").dispatchEvent(new Event("chosen"));
}

const togglePe = (name) => choosePe(name === byId("chooser").value ? "" : name);

byId("chooser").onchange = (event) => choosePe(event.target.value);
byId("to-program").onclick = () => byId("programs").scrollIntoView();
for (const box of peBoxes) box.onclick = () => togglePe(box.dataset.name);
