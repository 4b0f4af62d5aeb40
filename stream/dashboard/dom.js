/** Builds elements, and patches the page to match them. A string child is always text, never markup. */

const HANDLERS = ["onclick", "onchange", "oninput", "onsubmit"];

const present = (value) => value !== null && value !== undefined && value !== false;

const nodesOf = (children) =>
  [children]
    .flat(Infinity)
    .filter(present)
    .map((child) => (child instanceof Node ? child : new Text(child)));

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (HANDLERS.includes(name)) node[name] = value;
    else if (present(value)) node.setAttribute(name, value === true ? "" : value);
  }
  node.append(...nodesOf(children));
  return node;
}

export const el = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

/** Keeps the nodes that are already there, so that focus, selection and scrolling outlive a refresh. */
export function patch(parent, ...children) {
  const spare = Map.groupBy(parent.childNodes, identity);
  const pairs = nodesOf(children).map((fresh) => [spare.get(identity(fresh))?.shift(), fresh]);
  for (const unused of [...spare.values()].flat()) unused.remove();
  let next = parent.firstChild;
  for (const [kept, fresh] of pairs) {
    // Moving a node would blur it, so the others move round the one that has the focus.
    if (kept && (kept === next || kept.contains(document.activeElement))) next = kept.nextSibling;
    else parent.insertBefore(kept ?? fresh, next);
    if (kept) update(kept, fresh);
  }
}

function update(kept, fresh) {
  if (kept instanceof Text) {
    if (kept.data !== fresh.data) kept.data = fresh.data;
    return;
  }
  // What is being typed is left alone until the wanted value itself changes.
  const wanted = fresh.value;
  const revalued = kept.matches("select") || kept.getAttribute("value") !== fresh.getAttribute("value");
  for (const name of kept.getAttributeNames()) if (!fresh.hasAttribute(name)) kept.removeAttribute(name);
  for (const { name, value } of fresh.attributes) {
    if (kept.getAttribute(name) !== value) kept.setAttribute(name, value);
  }
  for (const name of HANDLERS) kept[name] = fresh[name];
  if (fresh.adopt) fresh.adopt(kept);
  else patch(kept, [...fresh.childNodes]);
  if (revalued && kept.value !== wanted) kept.value = wanted;
}
