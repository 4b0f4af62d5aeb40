/** Runs one task at a time, again after the delay that it returns, and never while the tab is hidden. */

let task, timer, running;

export function poll(newTask) {
  task = newTask;
  refresh();
}

export async function refresh() {
  clearTimeout(timer);
  timer = null;
  running?.abort();
  const { signal } = (running = new AbortController());
  const delay = await task(signal);
  if (delay && !signal.aborted) timer = setTimeout(refreshIfSeen, delay);
}

function refreshIfSeen() {
  if (timer && !document.hidden) refresh();
}

document.addEventListener("visibilitychange", refreshIfSeen);
