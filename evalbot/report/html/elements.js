// Strings become text nodes. Nothing on this page is ever parsed as HTML.
function el(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

function button(className, onclick, ...children) {
  return Object.assign(el("button", className, ...children), { type: "button", onclick });
}

const byId = (id) => document.getElementById(id);
const counted = (number) => number.toLocaleString("en");

async function unpacked(holder) {
  const bytes = Uint8Array.from(atob(holder.textContent), (letter) => letter.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  return new Response(stream).json();
}

const parcels = [];
async function fromParcel([parcel, place]) {
  parcels[parcel] ??= unpacked(document.getElementsByClassName("parcel")[parcel]);
  return (await parcels[parcel])[place];
}

byId("theme").onclick = () => {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
};
