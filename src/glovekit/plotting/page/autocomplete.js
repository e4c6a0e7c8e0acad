const MAX_SUGGESTIONS = 8;

/** Create a DOM element. Strings among `children` become text nodes, never markup. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** A text input that suggests words from the vocabulary as the user types. */
class Autocomplete {
  constructor(input, vectors, onSelect) {
    Object.assign(this, { input, vectors, onSelect, selectedRow: -1 });
    this.list = createElement("ul", { id: `${input.id}-suggestions`, role: "listbox" });
    const wrapper = createElement("div", { className: "autocomplete" });
    input.replaceWith(wrapper);
    wrapper.append(input, this.list);
    Object.assign(input, { role: "combobox", autocomplete: "off", autocapitalize: "none", spellcheck: false });
    input.setAttribute("aria-controls", this.list.id);
    input.addEventListener("input", () => {
      this.selectedRow = -1;
      this.setSuggestions(vectors.findCompletions(input.value, MAX_SUGGESTIONS));
    });
    input.addEventListener("keydown", (event) => this.handleKeyDown(event));
    input.addEventListener("blur", () => this.setSuggestions([]));
    input.form.addEventListener("submit", () => this.setSuggestions([]));
    // The input must keep the focus, or the list would close before the click event.
    this.list.addEventListener("mousedown", (event) => event.preventDefault());
    this.setSuggestions([]);
  }

  /** The row of the entered word, or -1. A selected row is stored, because its label may differ from its key. */
  get row() {
    return this.selectedRow >= 0 ? this.selectedRow : this.vectors.findRow(this.input.value);
  }

  set row(row) {
    this.selectedRow = row;
    this.input.value = row < 0 ? "" : this.vectors.labels[row];
    this.setSuggestions([]);
  }

  get isEmpty() {
    return this.selectedRow < 0 && this.input.value.trim() === "";
  }

  selectRow(row) {
    this.row = row;
    this.onSelect();
  }

  setSuggestions(rows, activeIndex = -1) {
    Object.assign(this, { suggestions: rows, activeIndex });
    const createOption = (row, index) => {
      const id = `${this.list.id}-${index}`;
      const properties = { id, role: "option", ariaSelected: String(index === activeIndex) };
      return createElement("li", { ...properties, onclick: () => this.selectRow(row) }, this.vectors.labels[row]);
    };
    this.list.replaceChildren(...rows.map(createOption));
    this.list.hidden = rows.length === 0;
    this.input.ariaExpanded = String(rows.length > 0);
    this.input.setAttribute("aria-activedescendant", this.list.children[activeIndex]?.id ?? "");
  }

  handleKeyDown(event) {
    const { suggestions, activeIndex } = this;
    const count = suggestions.length;
    // During composition, as for Chinese, the input method handles these keys.
    if (event.isComposing || count === 0) return;
    if (event.key === "ArrowDown") this.setSuggestions(suggestions, (activeIndex + 1) % count);
    else if (event.key === "ArrowUp") this.setSuggestions(suggestions, (activeIndex < 1 ? count : activeIndex) - 1);
    else if (event.key === "Escape") this.setSuggestions([]);
    else if (event.key === "Enter" && activeIndex >= 0) this.selectRow(suggestions[activeIndex]);
    else return;
    event.preventDefault();
  }
}
