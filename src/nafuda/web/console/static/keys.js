// Single keys, the same as in the terminal review. A control names its own in data-key; inside an item, the key works
// while that item has the focus.

import { close, isBusy, items } from "./forms.js";

const STEPS = { n: 1, p: -1 };
const ARROWS = { ArrowDown: 1, ArrowUp: -1 };
const enabled = document.getElementById("single-keys");
enabled.checked = localStorage.getItem("nafuda-keys") !== "off";
enabled.addEventListener("change", () => localStorage.setItem("nafuda-keys", enabled.checked ? "on" : "off"));

function inForm(event, form) {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.querySelector(".primary").click();
  else if (event.key === "Escape" && form.closest("[data-holds-form]")) close(form);
  else return;
  event.preventDefault();
}

function step(item, by) {
  const all = items();
  all[item ? all.indexOf(item) + by : 0]?.focus();
}

function controlFor(key, item) {
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const general = [...document.querySelectorAll(selector)].filter((control) => !control.closest("[data-item]"));
  return item?.querySelector(selector) ?? general.at(-1);
}

function onPage(event) {
  const { key, target } = event;
  const item = target.closest("[data-item]");
  const by = STEPS[key] ?? (item === target && ARROWS[key]);
  const search = document.querySelector("input[type=search]");
  if (by) step(item, by);
  else if (key === "/") search ? search.select() : document.querySelector("nav [href$='/search']").click();
  else if (key === "Escape") item?.querySelector("details[open]")?.removeAttribute("open");
  else if (key === "Enter" && target !== item) return;
  else if (controlFor(key, item)) event.repeat || controlFor(key, item).click();
  else return;
  if (key !== "Escape") event.preventDefault();
}

document.addEventListener("keydown", (event) => {
  if (event.isComposing || isBusy()) return;
  const form = event.target.closest("form.editor");
  if (form) return inForm(event, form);
  const isTyping = event.target.matches("input, select, textarea");
  if (enabled.checked && !isTyping && !(event.ctrlKey || event.metaKey || event.altKey)) onPage(event);
});
