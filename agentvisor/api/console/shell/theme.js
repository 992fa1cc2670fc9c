// Light or dark: the system's choice, unless the person has made another.

const STORED = "agentvisor.theme";
const system = matchMedia("(prefers-color-scheme: dark)");

export function offerThemes(button) {
  const systemTheme = () => (system.matches ? "dark" : "light");
  const current = () => localStorage.getItem(STORED) ?? systemTheme();
  const other = () => (current() === "dark" ? "light" : "dark");
  function apply() {
    document.documentElement.style.colorScheme = current();
    button.textContent = other() === "dark" ? "Dark" : "Light";
  }
  button.addEventListener("click", () => {
    if (other() === systemTheme()) localStorage.removeItem(STORED);
    else localStorage.setItem(STORED, other());
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}
