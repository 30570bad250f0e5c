// Keeps a page that shows running work up to date. The page is fetched again and only its differences are applied, so
// the focus, the selection and the scroll position stay, and no open form is touched.

import { errorMessageIn, fetchPage, idOf, isBusy, keepingDrafts, showError, showNotice } from "./forms.js";

const INTERVAL_MS = 2000;
const STILL_MS = 700; // a button must not move away from a pointer that is on its way to it
const IDLE_PER_FETCH = 4; // a slow page is fetched less often
const STALE = "The console does not answer, so this page is out of date.";
let pointedAt = -Infinity;
let isStale = false;

const isEditor = (node) => node?.matches?.("form.editor");
// An element never becomes another task's row, or another action's button.
const keyOf = (node) => [node.nodeName, ...["id", "action", "href"].map((name) => node.getAttribute?.(name))].join(" ");

function patch(old, fresh) {
  if (isEditor(old) || old.isEqualNode(fresh)) return;
  if (!(old instanceof Element)) return void (old.nodeValue = fresh.nodeValue);
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  const unused = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [unused.get(keyOf(child))?.shift(), child]);
  for (const child of [...unused.values()].flat()) if (!isEditor(child) || idOf(child)) child.remove();
  let next = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept) patch(kept, child);
    // Moving an element would take the focus from it, so text and open forms are passed over.
    while (kept instanceof Element && next !== kept && (next instanceof Text || isEditor(next))) next = next.nextSibling;
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? child, next);
  }
}

async function refresh() {
  const main = document.getElementById("main");
  const { ok, page } = await fetchPage(location.href);
  if (!ok) throw new Error(STALE, { cause: errorMessageIn(page) });
  const news = [...page.getElementById("notice").children];
  if (news.length || isStale) showNotice(...news);
  isStale = false;
  while (performance.now() - pointedAt < STILL_MS) await new Promise((done) => setTimeout(done, 100));
  if (isBusy() || !main.isConnected) return; // an action has overtaken this
  const focused = document.activeElement;
  const item = focused.closest("[data-item][id]");
  keepingDrafts(() => ["masthead", "main"].forEach((id) => patch(document.getElementById(id), page.getElementById(id))));
  document.title = page.title;
  const again = focused.isConnected ? focused : item && document.getElementById(item.id);
  if (again !== document.activeElement) again?.focus({ preventScroll: true });
}

async function poll() {
  const began = performance.now();
  if (!document.hidden && !isBusy() && document.querySelector("main[data-live]")) {
    await refresh().catch((error) => {
      if (!isStale && !document.querySelector("#notice .bad")) showError(error.cause ?? STALE);
      isStale = true;
    });
  }
  setTimeout(poll, Math.min(Math.max(INTERVAL_MS, IDLE_PER_FETCH * (performance.now() - began)), 5 * INTERVAL_MS));
}

for (const type of ["pointermove", "pointerdown"]) addEventListener(type, () => (pointedAt = performance.now()));
setTimeout(poll, INTERVAL_MS);
