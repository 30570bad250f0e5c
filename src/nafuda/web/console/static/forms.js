// Forms open where their subject is, and are sent without leaving the page. The server makes all the markup, and
// every link and form works without this file. What it adds is that no draft is lost: not to an action on another
// note, nor to a console that has stopped.

import { isRepeat, markActed } from "./repeats.js";

const UNREACHABLE = "The console did not answer. What you typed is still here; see that it is running, and try again.";
const SIGN_IN = "What you typed is still here; sign in again in another tab, and try again.";
const NOTICE_SECONDS = 12;
let noticeTimer;

const fieldOf = (form) => form.querySelector("textarea, select, input:not([type=hidden])");
const isDraft = (form) => fieldOf(form) && ("typed" in form.dataset || "refused" in form.dataset);
const drafts = () => [...document.querySelectorAll("form.editor")].filter(isDraft);
export const idOf = (form) => form.getAttribute("id") ?? ""; // `form.id` is the field of that name, if there is one
export const items = () => [...document.querySelectorAll("[data-item]")];
export const isBusy = () => document.body.ariaBusy === "true";

export async function fetchPage(url, options) {
  const response = await fetch(url, { headers: { Accept: "text/html" }, ...options });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (page.querySelector("form.sign-in") && !drafts().length) location.reload();
  return { ok: response.ok, url: response.url, page };
}

// One request at a time, so that a key pressed twice does not act on the next note unseen.
async function whileBusy(work) {
  if (isBusy()) return;
  document.body.ariaBusy = "true";
  try {
    await work();
  } catch {
    showError(UNREACHABLE);
  } finally {
    document.body.ariaBusy = null;
  }
}

export function showNotice(...nodes) {
  const notice = document.getElementById("notice");
  notice.replaceChildren(...nodes);
  clearTimeout(noticeTimer);
  if (!notice.querySelector("button, .bad")) noticeTimer = setTimeout(showNotice, NOTICE_SECONDS * 1000);
}

export function showError(text) {
  showNotice(Object.assign(document.createElement("p"), { className: "toast bad", textContent: text }));
}

export function errorMessageIn(page) {
  const problem = page.querySelector("#problem")?.textContent;
  if (page.querySelector("form.sign-in")) return `${problem ?? "You are signed out."} ${SIGN_IN}`;
  return problem ?? page.querySelector("main p")?.textContent ?? UNREACHABLE;
}

// Change the page, and put back each draft that the change took away, where its subject now is.
export function keepingDrafts(change) {
  const kept = drafts().map((form) => [form, form.closest("[data-holds-form]")?.id]);
  change();
  for (const [form, holder] of kept.filter(([form]) => !form.isConnected)) {
    const blank = document.getElementById(idOf(form));
    if (blank) blank.replaceWith(form);
    else if (holder && document.getElementById(holder)) document.getElementById(holder).append(form);
    else document.getElementById("main").prepend(form);
  }
}

// Show another state of the page, with the drafts still on their notes and the focus where it was.
function show({ url, page }, from) {
  const item = from.closest("[data-item]") ?? document.activeElement.closest("[data-item]");
  const position = items().indexOf(item);
  const known = new Set(items().map((each) => each.id));
  keepingDrafts(() => ["masthead", "main"].forEach((id) => document.getElementById(id).replaceWith(page.getElementById(id))));
  document.title = page.title;
  showNotice(...page.getElementById("notice").children);
  if (url !== location.href.split("#")[0]) history.pushState(null, "", url);
  // An edit makes a new note, which goes to the end of its shelf.
  const written = items().find((each) => each.matches(".note") && !known.has(each.id));
  const same = item?.id ? document.getElementById(item.id) : null;
  const next = same ?? written ?? items()[Math.min(position, items().length - 1)];
  (next ?? document.getElementById("main")).focus({ preventScroll: !next });
}

function focusForm(form) {
  const field = fieldOf(form) ?? form.querySelector("[data-cancels]"); // a key that is held must confirm nothing
  field.focus();
  if (field.matches("textarea")) field.setSelectionRange(field.value.length, field.value.length);
  else field.select?.();
  form.scrollIntoView({ block: "nearest" });
}

async function open(link) {
  const holder = link.closest("[data-holds-form]");
  const existing = holder.querySelector("form.editor");
  link.closest("details")?.removeAttribute("open");
  if (existing && !close(existing)) return;
  const { ok, page } = await fetchPage(link.href);
  if (!ok) return showError(errorMessageIn(page));
  focusForm(holder.appendChild(page.querySelector("form.editor")));
}

// Returns whether the form was closed.
export function close(form) {
  const holder = form.closest("[data-holds-form]");
  if (isDraft(form) && !confirm("Discard what you typed?")) return false;
  form.remove();
  (holder?.matches("[data-item]") ? holder : holder?.querySelector("[data-opens]"))?.focus();
  return true;
}

// Show the form that a refused button came back as, in place of an earlier one unless that is a draft.
function placeBeside(button, form) {
  const holder = button.closest("[data-holds-form]") ?? document.createElement("div");
  holder.dataset.holdsForm = "";
  if (!holder.isConnected) document.getElementById("main").prepend(holder);
  for (const old of holder.querySelectorAll("form.editor")) if (!isDraft(old)) old.remove();
  holder.querySelector("details[open]")?.removeAttribute("open");
  holder.append(form);
  showNotice();
}

async function send(form, button) {
  const body = new URLSearchParams(new FormData(form));
  const answer = await fetchPage(button?.getAttribute("formaction") ?? form.action, { method: "POST", body });
  const refusedForm = answer.page.querySelector("form.editor[data-refused]");
  if (answer.ok) {
    delete form.dataset.typed;
    delete form.dataset.refused;
    show(answer, form);
  } else if (refusedForm) {
    refusedForm.setAttribute("id", idOf(form));
    if (form.matches(".single")) placeBeside(form, refusedForm);
    else form.replaceWith(refusedForm);
    focusForm(refusedForm);
  } else {
    const fresh = form.matches(".single") && (await fetchPage(location.href));
    if (fresh.ok) show(fresh, form);
    showError(errorMessageIn(answer.page));
  }
}

document.addEventListener("submit", (event) => {
  if (event.target.method !== "post" || event.target.matches("[data-leaves]")) return;
  event.preventDefault();
  // The key for undo is meant to be pressed again, to go further back.
  if (!isRepeat({ except: "u" })) whileBusy(() => send(event.target, event.submitter).finally(markActed));
});

document.addEventListener("click", (event) => {
  // The second half of a double click would act on whatever has taken the first one's place.
  if (event.detail > 1 && event.target.closest("form button, a[data-opens]")) return event.preventDefault();
  for (const menu of document.querySelectorAll("details[open]:has(.menu)")) menu.open = menu.contains(event.target);
  if (event.target.closest(".toast") && !event.target.closest("button")) showNotice();
  const link = event.target.closest("a[data-opens], a[data-stays], [data-holds-form] a[data-cancels]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.matches("[data-cancels]")) close(link.closest("form"));
  else if (link.matches("[data-opens]")) whileBusy(() => open(link));
  else whileBusy(async () => show(await fetchPage(link.href), items().at(-1)));
});

document.addEventListener("input", ({ target }) => {
  if (!target.form?.matches(".editor")) return;
  target.form.dataset.typed = "";
  const text = target.form.querySelector("textarea");
  // A note that is ticked for a merge adds its text to the merged one.
  if (target.checked && target.dataset.text && !text.value.includes(target.dataset.text)) {
    const exact = target.form.elements["text.exact"];
    text.value += `\n${target.dataset.text}`;
    exact.value += `%0A${target.dataset.exact}`;
  }
});

addEventListener("beforeunload", (event) => drafts().length && event.preventDefault());
addEventListener("popstate", () => location.hash || location.reload());
