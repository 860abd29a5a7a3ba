// The frame, on which shapes are drawn and dragged. Places are source pixels.
import { find, given, svg } from "./common.js";

const TOOLS = {
  lines: { clicks: 2, noun: "line", hint: "Click both ends. Draw across the whole road, where wheels touch it." },
  crosswalks: { clicks: 4, noun: "crosswalk", hint: "Click two corners on one kerb, then the two on the far kerb, in order around." },
  zones: { noun: "zone", hint: "Click each corner, then press Enter or click the first again." },
  ignored: { noun: "ignored", hint: "Click each corner of an area where nothing counts, then press Enter or click the first again." },
  ground: { clicks: 1, hint: "Click a mark on the road, then give its place in metres. Speeds need four or more." },
};
const IDLE_HINT = "Drag a corner to move it. Scroll to zoom. A line's arrow points forward.";
const picture = find("#picture");
const [width, height] = given.size;
let scene, changed, tool, draft = [], pointer, dragged;

const cornersOf = (part) => part.corners ?? (part.pixel ? [part.pixel] : [part.start, part.end]);
const onScreen = (pixels) => pixels / picture.getScreenCTM().a;

function placeOf(event) {
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(picture.getScreenCTM().inverse());
  return [[x, width], [y, height]].map(([value, most]) => Math.round(10 * Math.min(Math.max(value, 0), most)) / 10);
}

function* shape(kind, corners, name) {
  const className = `shape ${kind}`;
  yield svg("polygon", { class: className, points: corners.join(" ") });
  const [x, y] = [0, 1].map((axis) => corners.reduce((sum, corner) => sum + corner[axis], 0) / corners.length);
  if (kind === "lines" && corners.length === 2) {
    const degrees = (Math.atan2(corners[1][1] - corners[0][1], corners[1][0] - corners[0][0]) * 180) / Math.PI;
    const transform = `translate(${x} ${y}) rotate(${degrees}) scale(${onScreen(1)})`;
    yield svg("path", { class: className, d: "M-5 0L0 9L5 0", transform });
  }
  for (const corner of corners) {
    const handle = svg("circle", { class: `${className} handle`, cx: corner[0], cy: corner[1], r: onScreen(6) });
    yield Object.assign(handle, { onpointerdown: () => (dragged = corner) });
  }
  yield svg("text", { class: "name", x, y: Math.max(y - onScreen(14), onScreen(14)), "font-size": onScreen(14) }, name);
}

export function draw(shown = scene) {
  scene = shown;
  const shapes = Object.keys(TOOLS).reverse().flatMap((kind) =>
    scene[kind].flatMap((part, i) => [...shape(kind, cornersOf(part), part.name ?? String(i + 1))]));
  if (draft.length) shapes.push(...shape(tool, [...draft, pointer], ""));
  find("#drawn").replaceChildren(...shapes);
}

function choose(kind) {
  [tool, draft] = [kind, []];
  for (const button of document.querySelectorAll("[data-tool]")) button.ariaPressed = button.dataset.tool === kind;
  picture.classList.toggle("drawing", Boolean(kind));
  find("#hint").textContent = TOOLS[kind]?.hint ?? IDLE_HINT;
  draw();
}

export function freeName(noun, parts) {
  let number = 1;
  while (parts.some((part) => part.name === `${noun} ${number}`)) number++;
  return `${noun} ${number}`;
}

function finish() {
  const name = freeName(TOOLS[tool].noun, scene[tool]);
  const parts = { lines: { name, start: draft[0], end: draft[1] }, ground: { pixel: draft[0], metres: [0, 0] } };
  scene[tool].push(parts[tool] ?? { name, corners: draft });
  choose(null);
  changed();
}

function addCorner(place) {
  const isAt = (corner) => corner && Math.hypot(corner[0] - place[0], corner[1] - place[1]) < onScreen(8);
  if (!TOOLS[tool].clicks && draft.length > 2 && isAt(draft[0])) return finish();
  if (!isAt(draft.at(-1))) draft.push(place);
  if (draft.length === TOOLS[tool].clicks) finish();
}

function zoom(event) {
  event.preventDefault();
  const view = picture.viewBox.baseVal, [x, y] = placeOf(event);
  const share = Math.min(Math.max((view.width / width) * (event.deltaY < 0 ? 0.8 : 1.25), 0.1), 1);
  const factor = (share * width) / view.width;
  const start = (at, was, side) => Math.min(Math.max(at - (at - was) * factor, 0), side * (1 - share));
  picture.setAttribute("viewBox", [start(x, view.x, width), start(y, view.y, height), share * width, share * height]);
  draw();
}

export function start(first, onChange) {
  [scene, changed] = [first, onChange];
  for (const button of document.querySelectorAll("[data-tool]")) {
    button.onclick = () => choose(tool === button.dataset.tool ? null : button.dataset.tool);
  }
  picture.onpointerdown = (event) => tool && addCorner((pointer = placeOf(event)));
  picture.onpointerup = (event) => tool === "lines" && draft.length && addCorner(placeOf(event));
  picture.addEventListener("wheel", zoom, { passive: false });
  addEventListener("pointermove", (event) => {
    pointer = placeOf(event);
    if (dragged) Object.assign(dragged, pointer);
    if (dragged || draft.length) draw();
  });
  addEventListener("pointerup", () => {
    if (dragged) changed();
    dragged = null;
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") choose(null);
    if (event.key === "Enter" && draft.length > 2 && !TOOLS[tool].clicks) {
      event.preventDefault(); // The tool's button has the focus.
      finish();
    }
  });
  addEventListener("resize", () => draw());
  choose(null);
}
