// The lists beside the picture, and saving. The server checks and counts each change.
import { find, given, html, isWaiting, post, say } from "./common.js";
import { draw, freeName, start } from "./picture.js";

let scene = given.scene, revision = given.revision, saving = Promise.resolve();
let saved = revision ? JSON.stringify(scene) : null;
const history = [JSON.stringify(scene)];
const isSaved = () => JSON.stringify(scene) === saved;

// An edit leaves the fields in place: by now the user may be typing in the next one, or clicking on it.
function edit(node, apply) {
  node.onchange = () => {
    apply(node.value);
    remember();
    showCounts();
  };
  return node;
}

function select(part, key, choices, label) {
  const options = choices.map((choice) => html("option", { value: choice, selected: choice === (part[key] ?? "") }, choice || label));
  return edit(html("select", { ariaLabel: label, title: label }, ...options), (value) => (part[key] = value || null));
}

function renameLine(old, name) {
  for (const end of ["entry", "exit"]) {
    for (const movement of scene.movements) if (movement[end] === old) movement[end] = name;
    for (const option of document.querySelectorAll(`[aria-label=${end}] option`)) {
      if (option.value === old) option.value = option.textContent = name;
    }
  }
}

function nameField(kind, part) {
  const field = edit(html("input", { value: part.name, ariaLabel: "name" }), (name) => {
    // Two lines of one name would mix their movements for good.
    while (scene[kind].some((other) => other !== part && other.name === name)) name += " 2";
    if (kind === "lines") renameLine(part.name, name);
    field.value = part.name = name;
  });
  return field;
}

function remove(kind, part) {
  scene[kind] = scene[kind].filter((other) => other !== part);
  if (kind === "lines") scene.movements = scene.movements.filter((way) => ![way.entry, way.exit].includes(part.name));
  changed();
}

function row(kind, part, i) {
  const cross = html("button", { className: "remove", ariaLabel: "remove", onclick: () => remove(kind, part) }, "×");
  if (kind === "ground") {
    const fields = ["x", "y"].map((label, axis) =>
      edit(html("input", { type: "number", step: "any", value: part.metres[axis], ariaLabel: `${label} in metres` }),
        (value) => (part.metres[axis] = Number(value))));
    return html("div", { className: "row" }, `${i + 1}:  x`, fields[0], "y", fields[1], "m", cross);
  }
  const node = html("div", { className: "row" }, nameField(kind, part), html("output"), cross);
  if (kind === "lines") {
    const flip = () => changed(([part.start, part.end] = [part.end, part.start]));
    node.firstChild.after(html("button", { title: "Swap forward and backward", onclick: flip }, "Flip"));
  }
  if (kind === "movements") {
    const lines = scene.lines.map((line) => line.name);
    node.classList.add("movement");
    node.style.borderColor = colourOf(i);
    node.append(select(part, "entry", lines, "entry"), "→", select(part, "exit", lines, "exit"),
      select(part, "approach", ["", ...given.approaches], "approach"), select(part, "turn", ["", ...given.turns], "turn"));
  }
  return node;
}

const colourOf = (movement) => (movement < 0 ? given.no_colour : given.colours[movement % given.colours.length]);

/** A field hands over its text when it loses the focus. */
const takeTyped = () => document.activeElement.matches("input") && document.activeElement.blur();

function showLists() {
  const controls = () => [...document.querySelectorAll("aside input, aside select, aside button")];
  const focused = controls().indexOf(document.activeElement);
  takeTyped();
  for (const list of document.querySelectorAll("[data-list]")) {
    list.replaceChildren(...scene[list.id].map((part, i) => row(list.id, part, i)));
    list.parentNode.hidden = !list.children.length && !["lines", "movements"].includes(list.id);
  }
  find("#time-zone").value = scene.time_zone ?? "";
  controls()[focused]?.focus();
}

const showSaved = () => isWaiting() || say(isSaved() ? "Saved." : "Not saved yet.");

async function showCounts() {
  draw(scene);
  say("Counting…");
  const asked = JSON.stringify(scene), counts = await post("count", scene);
  if (!counts || asked !== JSON.stringify(scene)) return;
  for (const kind of ["lines", "crosswalks", "movements"]) {
    find(`#${kind}`).querySelectorAll("output").forEach((output, i) => (output.value = counts[kind][i] ?? ""));
  }
  document.querySelectorAll(".trails polyline").forEach((trail, i) => trail.setAttribute("stroke", colourOf(counts.trails[i])));
  find("#unassigned").value = counts.unassigned;
  showSaved();
}

function remember() {
  if (history.at(-1) !== JSON.stringify(scene)) history.push(JSON.stringify(scene));
}

function changed() {
  showLists();
  remember();
  showCounts();
}

function undo() {
  takeTyped();
  if (history.length > 1) history.pop();
  scene = JSON.parse(history.at(-1));
  changed();
}

// Each save needs the revision that the one before it made.
function save() {
  takeTyped();
  saving = saving.then(async () => {
    const sent = JSON.stringify(scene), answer = await post("save", { scene, revision });
    if (!answer) return;
    [saved, revision] = [sent, answer.revision];
    showSaved();
  });
}

// Only what is proposed is taken from the answer: the rest may have been edited while it was on its way.
async function propose() {
  const proposal = await post("propose", scene);
  if (!proposal) return;
  takeTyped();
  for (const key of ["lines", "movements", "frame_size"]) scene[key] = proposal[key];
  changed();
}

// For a camera that does not look north: each approach, and each compass word in a name, moves on by 45 degrees.
function turnCompass() {
  const next = (points, point) => points[(points.indexOf(point) + 1) % points.length];
  const renamed = (name) => name.replace(/\w+/g, (word) => (given.arms.includes(word) ? next(given.arms, word) : word));
  for (const line of scene.lines) line.name = renamed(line.name);
  for (const way of scene.movements) {
    for (const key of ["name", "entry", "exit"]) way[key] = renamed(way[key]);
    way.approach &&= next(given.approaches, way.approach);
  }
  changed();
}

find("#turn-compass").onclick = turnCompass;
find("#save").onclick = save;
find("#undo").onclick = undo;
find("#propose").onclick = propose;
find("#add-movement").onclick = () => {
  const ways = scene.lines.flatMap((entry) => scene.lines.map((exit) => ({ entry: entry.name, exit: exit.name })));
  const free = ways.filter((way) => !scene.movements.some((old) => old.entry === way.entry && old.exit === way.exit));
  const way = free.find((way) => way.entry !== way.exit) ?? free[0];
  if (!way) return say("Draw another line first.", true);
  scene.movements.push({ name: freeName("movement", scene.movements), ...way });
  changed();
};
find("#show-tracks").onchange = (event) => find(".trails").toggleAttribute("hidden", !event.target.checked);
edit(find("#time-zone"), (name) => (scene.time_zone = name.trim() || null));
addEventListener("keydown", (event) => {
  const action = (event.ctrlKey || event.metaKey) && { s: save, z: !event.target.matches("input") && undo }[event.key];
  if (!action) return;
  event.preventDefault();
  action();
});
addEventListener("beforeunload", (event) => {
  takeTyped();
  if (!isSaved()) event.preventDefault();
});
start(scene, changed);
changed();
