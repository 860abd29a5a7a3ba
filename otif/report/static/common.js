export const find = (selector) => document.querySelector(selector);
export const given = JSON.parse(find("#given").textContent);

/** Children that are strings become text, never markup. */
export function html(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function svg(tag, attributes, ...children) {
  const node = document.createElementNS(find("svg").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export function say(text, isWarning = false) {
  Object.assign(find("#status"), { textContent: text, className: isWarning ? "warning" : "muted" });
}

let queue = Promise.resolve(), unanswered = 0;
export const isWaiting = () => unanswered > 0;

/** Requests go one at a time, so the last change is the one that stays. A refusal is shown, and gives null. */
export function post(address, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  unanswered++;
  queue = queue.then(async () => {
    const answer = await fetch(address, request)
      .then((response) => response.json())
      .catch(() => ({ error: "otif no longer answers, so this change is not saved." }));
    unanswered--;
    if (answer.error) say(answer.error, true);
    return answer.error ? null : answer;
  });
  return queue;
}
