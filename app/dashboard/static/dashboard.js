// Pages work without this. It changes them in place: after a click on a [data-swap] link,
// and every so many milliseconds while they hold a [data-poll].

const main = document.querySelector("main");
let latest = 0;
let timer;
let shown = location.search;
let pressed = false;

async function load(address) {
  const turn = ++latest;
  const response = await fetch(address);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (response.redirected) location.assign(response.url); // The session has ended.
  return turn === latest && !response.redirected ? { ok: response.ok, next: page.querySelector("main") } : {};
}

function show(next) {
  const target = (control) => control.href ?? control.form?.action;
  const focused = main.contains(document.activeElement) && target(document.activeElement);
  main.replaceChildren(...next.childNodes);
  const same = [...main.querySelectorAll("a, button")].find((control) => target(control) === focused);
  (same ?? main.querySelector("[data-focus]"))?.focus({ preventScroll: true });
  const announcer = document.getElementById("announcer");
  const news = main.querySelector("[data-say]")?.dataset.say ?? "";
  if (announcer.textContent !== news) announcer.textContent = news;
}

function poll() {
  clearTimeout(timer);
  const pause = main.querySelector("[data-poll]")?.dataset.poll;
  if (!pause) return;
  timer = setTimeout(async () => {
    const { ok, next } = document.hidden ? {} : await load(location.href).catch(() => ({}));
    // Not under a pressed button or selected text: the click or the selection would be lost.
    if (ok && next.innerHTML !== main.innerHTML && !pressed && getSelection().isCollapsed) show(next);
    poll();
  }, pause);
}

main.addEventListener("click", async (event) => {
  const link = event.target.closest("a[data-swap]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  try {
    const { next } = await load(link.href);
    if (!next) return;
    history.pushState(null, "", link.href);
    shown = location.search;
    show(next);
  } catch {
    location.assign(link.href);
  }
});

addEventListener("popstate", () => location.search === shown || location.reload());
addEventListener("pointerdown", () => (pressed = true));
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, () => (pressed = false));
poll();
