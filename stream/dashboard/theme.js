/** Light or dark: the system's, until the reader chooses. */

const KEY = "hearthcast-theme";
const system = matchMedia("(prefers-color-scheme: dark)");

function remembered(choice) {
  try {
    if (choice) localStorage.setItem(KEY, choice);
    return localStorage.getItem(KEY);
  } catch {
    return choice; // The browser may forbid storage.
  }
}

export function startTheme(button) {
  let chosen = remembered();
  const isDark = () => (chosen ? chosen === "dark" : system.matches);
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light mode" : "Dark mode";
    dispatchEvent(new Event("themechange"));
  };
  button.onclick = () => {
    chosen = remembered(isDark() ? "light" : "dark");
    apply();
  };
  system.onchange = apply;
  apply();
}
