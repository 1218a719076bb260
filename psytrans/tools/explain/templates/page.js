"use strict";
// The address names one thing on the page. Whatever stands for the same source lines is chosen too.

const files = document.getElementById("files");
/** For each pane, what to bring into view; a hidden pane cannot scroll until it is shown. */
const waiting = new Map();

const linesOf = (element) =>
  element.matches(".source *")
    ? [element.dataset.n]
    : (element.dataset.lines || "").split(" ").filter(Boolean);

function reveal(element) {
  const file = element.closest("main"), tab = element.closest(".tab");
  for (const other of document.querySelectorAll("main")) other.hidden = other !== file;
  if (files) files.value = file.id;
  if (!tab) return;
  for (const other of file.querySelectorAll(".tab")) other.hidden = other !== tab;
  for (const link of file.querySelectorAll("[role=tab]"))
    link.setAttribute("aria-selected", link.hash === "#" + tab.id);
  element.closest("details")?.setAttribute("open", "");
}

function counterparts(element) {
  const file = element.closest("main"), lines = linesOf(element);
  if (!element.matches(".source *"))
    return lines.map((line) => document.getElementById(`${file.id}-s${line}`)).filter(Boolean);
  // A statement that was laid out anew is known by its first line only.
  for (let row = element; row; row = row.previousElementSibling) {
    const found = [...file.querySelectorAll(`[data-lines~="${row.dataset.n}"]`)];
    const before = row.previousElementSibling?.textContent ?? "";
    if (found.length || !(/&\s*(!.*)?$/.test(before) || /^ {5}[^ 0]/.test(row.textContent))) return found;
  }
  return [];
}

/** `level` is the height on the screen at which the counterparts should appear. */
function choose(element, level) {
  reveal(element);
  if (!element.matches("main, .tab")) {
    for (const old of document.querySelectorAll(".chosen")) old.classList.remove("chosen");
    waiting.clear();
    for (const each of [element, ...counterparts(element)]) {
      each.classList.add("chosen");
      const pane = each.closest(".pane");
      if (!waiting.has(pane)) waiting.set(pane, each);
    }
    if (level !== undefined) waiting.delete(element.closest(".pane"));
  }
  for (const [pane, each] of waiting) {
    if (!pane.offsetParent) continue;
    const frame = pane.getBoundingClientRect();
    const isLevel = level > frame.top && level < frame.bottom - 20 && pane.matches(".code");
    pane.scrollTop += each.getBoundingClientRect().top - (isLevel ? level : frame.top + frame.height / 4);
    waiting.delete(pane);
  }
}

function follow() {
  const element = document.getElementById(location.hash.slice(1));
  if (element?.closest("main")) choose(element);
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href]"), row = event.target.closest(".lines > div");
  if (event.ctrlKey || event.metaKey) return;
  if (link) {
    event.preventDefault();
    history.pushState(null, "", link.getAttribute("href"));
    follow();
  } else if (row && getSelection().isCollapsed) {
    history.replaceState(null, "", "#" + row.id);
    choose(row, row.getBoundingClientRect().top);
  }
});
files?.addEventListener("change", () => (location.hash = files.value));
addEventListener("hashchange", follow);
addEventListener("load", follow);
