// Lists that people put in order. Each item has `data-item`, and the buttons of `parts/move_buttons.html`.

// It is the neighbour that moves, so that the pressed button keeps the focus.
const MOVES = {
  up: (item) => item.previousElementSibling && item.after(item.previousElementSibling),
  down: (item) => item.nextElementSibling && item.before(item.nextElementSibling),
  remove: (item) => item.remove(),
};

/** Make the buttons within `container` work. `moved` is then given the item, its list and the button. */
export function allowMoving(container, moved) {
  container.addEventListener("click", ({ target }) => {
    const button = target.closest("[data-move]");
    if (!button) return;
    const item = button.closest("[data-item]");
    const list = item.parentElement;
    MOVES[button.dataset.move](item);
    moved({ item, list, button });
  });
}
