// One interval at a time. Each click is saved at once.
import { find, given, html, isWaiting, post, say } from "./common.js";

const { intervals, flows, classes } = given;
const video = find("video");
let number, undone;

async function save() {
  const { counts, done } = intervals[number];
  show();
  if (!(await post(`intervals/${number}`, { counts, done })) || isWaiting()) return;
  const left = intervals.filter((interval) => !interval.done).length;
  say(left ? `Saved. ${left} of ${intervals.length} intervals are left.` : "All counted. Make the report again to see the errors.");
}

function add(flow, kind, step) {
  const { counts } = intervals[number];
  const cell = counts.find((cell) => cell.flow === flow && cell.kind === kind);
  if ((cell?.count ?? 0) + step < 0) return false;
  if (cell) cell.count += step;
  else counts.push({ flow, kind, count: step });
  save();
  return true;
}

const cells = flows.flatMap((flow) => {
  const row = classes.map((kind) => {
    const press = (event) => {
      event.preventDefault();
      const step = event.shiftKey || event.type === "contextmenu" ? -1 : 1;
      if (add(flow, kind, step)) undone.push([flow, kind, -step]);
    };
    return { flow, kind, button: html("button", { ariaLabel: `${flow}, ${kind}`, onclick: press, oncontextmenu: press }) };
  });
  find("#tally tbody").append(html("tr", {}, html("th", {}, flow), ...row.map(({ button }) => html("td", {}, button))));
  return row;
});
const tabs = intervals.map((_, i) => html("button", { onclick: () => open(i) }));
find("#intervals").append(...tabs);

function show() {
  const { counts, done } = intervals[number];
  for (const { flow, kind, button } of cells) {
    const count = counts.find((cell) => cell.flow === flow && cell.kind === kind)?.count ?? 0;
    Object.assign(button, { textContent: count, className: count ? "some" : "" });
  }
  tabs.forEach((tab, i) => Object.assign(tab, { textContent: `${i + 1}${intervals[i].done ? " ✓" : ""}`, ariaPressed: i === number }));
  find("#done").textContent = done ? "Reopen this interval" : "This interval is counted";
}

function showPhase() {
  const { lead_s, length_s } = intervals[number], into_s = video.currentTime - lead_s;
  const isCounting = into_s >= 0 && into_s < length_s;
  find("#phase").classList.toggle("counting", isCounting);
  find("#phase").textContent = video.error ? "This interval's video cannot be read."
    : !video.readyState ? "Preparing the video…"
    : isCounting ? `Count all who cross their entry line now. ${Math.ceil(length_s - into_s)} s left.`
    : into_s < 0 ? `Counting starts in ${Math.ceil(-into_s)} s.`
    : "Time is up. Follow those who had entered, and count no others.";
  requestAnimationFrame(showPhase);
}

function open(next) {
  [number, undone] = [next, []];
  video.src = `clips/${number}.mp4`;
  find("#when").textContent = intervals[number].label;
  show();
}

// The next clip is made while this one plays.
video.onloadeddata = () => number + 1 < intervals.length && fetch(`clips/${number + 1}.mp4`, { method: "HEAD" }).catch(() => {});
find("#undo").onclick = () => undone.length && add(...undone.pop());
find("#done").onclick = () => {
  const isDone = (intervals[number].done = !intervals[number].done);
  save();
  const next = intervals.findIndex((interval) => !interval.done);
  if (isDone && next >= 0) open(next);
};
find("#speed").onchange = (event) => (video.playbackRate = video.defaultPlaybackRate = Number(event.target.value));
const KEYS = {
  // Playing is called off by a pause, or by the next clip, that comes before the first frame.
  " ": () => (video.paused ? video.play().catch(() => {}) : video.pause()),
  ArrowLeft: () => (video.currentTime -= 2),
  ArrowRight: () => (video.currentTime += 2),
};
// Space must not press the counter that was clicked last.
for (const type of ["keydown", "keyup"]) {
  addEventListener(type, (event) => {
    if (!KEYS[event.key] || event.target === video) return;
    event.preventDefault();
    if (type === "keydown") KEYS[event.key]();
  });
}
addEventListener("beforeunload", (event) => isWaiting() && event.preventDefault());
open(Math.max(0, intervals.findIndex((interval) => !interval.done)));
showPhase();
