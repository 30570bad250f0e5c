// Tells a second action from the first one's echo: a key that is held, or the same key or a click on the same spot
// before anyone could have read the result. That would act on whatever has taken the first one's place.

const READING_MS = 600;
const JITTER_PX = 12;
const MODIFIERS = ["Control", "Meta", "Shift", "Alt"];
let latest = {}; // the key or the spot that was pressed last
let actedAt = -Infinity; // when the action that it began ended, unless other input has come since
let isHeld = false;

const isNear = ({ x, y }) => Math.hypot(x - latest.x, y - latest.y) < JITTER_PX;

function begin(input) {
  latest = input;
  actedAt = -Infinity;
}

export function markActed() {
  if (latest.hasActed) actedAt = performance.now();
}

export function isRepeat({ except }) {
  latest.hasActed = true;
  return isHeld || (latest.key !== except && performance.now() - actedAt < READING_MS);
}

const listen = (type, listener) => addEventListener(type, listener, { capture: true });
listen("keydown", ({ key, repeat }) => {
  if (MODIFIERS.includes(key)) return;
  isHeld = repeat;
  if (key !== latest.key) begin({ key });
});
listen("keyup", () => (isHeld = false));
listen("pointerdown", (event) => {
  isHeld = false;
  if (!isNear(event)) begin({ x: event.x, y: event.y });
});
listen("pointermove", (event) => "x" in latest && !isNear(event) && begin({}));
listen("input", () => begin({}));
