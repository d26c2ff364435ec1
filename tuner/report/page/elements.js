// Makes elements. Strings only ever become text nodes, so no text of a user's can become markup.

const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes))
    if (value !== undefined) node.setAttribute(name, value);
  for (const child of children.flat()) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("roofline").namespaceURI, tag), attributes, children);

const wholeFormat = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});
const shortFormat = new Intl.NumberFormat(
  "en-US", {minimumSignificantDigits: 3, maximumSignificantDigits: 3});

const whole = (value) => Number.isFinite(value) ? wholeFormat.format(value) : "";
const figure = (value) => value > 0 && value < 100 ? shortFormat.format(value) : whole(value);
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

// A figure that follows from a record's time, marked if that time is an estimate.
function timed(record, text) {
  if (!record || !text) return "";
  return record.measured ? text : html("span", {class: "estimated"}, `≈ ${text}`);
}
