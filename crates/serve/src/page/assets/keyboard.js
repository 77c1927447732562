// The keys that spare the user six presses of Tab for each row.

const STEPS = { ArrowDown: 1, j: 1, ArrowUp: -1, k: -1 };

/** The nearest row that is shown, below `row` if `step` is 1, and above it if that is -1. */
function rowBeside(row, step) {
  do row = step > 0 ? row.nextElementSibling : row.previousElementSibling;
  while (row?.hidden);
  return row?.matches("tbody") ? row : undefined;
}

/** Puts the keyboard on the control of `row` that is like `control`, or else on its first. */
function moveTo(row, control) {
  const buttons = control?.closest(".actions div")?.children ?? [];
  const like = row.querySelector(".actions div").children[[...buttons].indexOf(control)];
  (like ?? row.querySelector("a, button")).focus();
}

/** Removes a row. If the keyboard is in it, it goes to the next, and to no button that removes that. */
export function removeRow(row) {
  const next = rowBeside(row, 1) ?? rowBeside(row, -1);
  if (next && row.contains(document.activeElement)) next.querySelector("[data-action=logs]").focus();
  row.remove();
}

export function listenForKeys(table, filter) {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog")) return;
    const isTyping = target === filter;
    const row = target.closest("tbody");

    if (key === "/" && !isTyping) {
      filter.select();
      filter.focus();
    } else if (row && Object.hasOwn(STEPS, key)) {
      const next = rowBeside(row, STEPS[key]);
      if (next) moveTo(next, target);
      else if (key === "ArrowUp") filter.focus();
    } else if (isTyping ? key === "ArrowDown" || key === "Enter" : key === "j") {
      const first = rowBeside(table.tHead, 1);
      if (first) moveTo(first);
    } else {
      return;
    }
    event.preventDefault();
  });
}
