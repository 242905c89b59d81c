// Elements are only ever built from nodes and text, so a user's name can never become markup.

export const byId = (id) => document.getElementById(id);

export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export const named = (text) => make("bdi", {}, text);

/** An event handler that shows whatever `action` throws in `place`. */
export const reporting = (place, action) => async (event) => {
  place.textContent = "";
  try {
    await action(event);
  } catch (error) {
    if (error.name !== "AbortError") place.textContent = error.message;
  }
};
