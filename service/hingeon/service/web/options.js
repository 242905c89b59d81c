// Inputs made from a JSON Schema, so that a new method or option needs no change here.

import { make } from "./dom.js";

const branches = (schema) => (schema.anyOf ?? schema.oneOf)?.flatMap(branches) ?? [schema];

/** Fills `place` with an input for each property. Returns a function that reads those filled in. */
export function optionInputs(place, properties, skipped) {
  const inputs = Object.entries(properties)
    .filter(([name]) => !skipped.includes(name))
    .map(([name, schema]) => {
      const accepted = branches(schema).filter((each) => each.type !== "null");
      const input = inputFor(accepted, schema.default);
      const hint = make("span", { className: "hint" }, schema.description ?? "");
      place.append(make("label", {}, make("code", {}, name), Object.assign(input, { name }), hint));
      return { name, input, accepted };
    });
  return () => {
    const filled = inputs.filter(({ input }) => input.value.trim());
    return Object.fromEntries(filled.map((each) => [each.name, valueOf(each)]));
  };
}

function inputFor(accepted, fallback) {
  const shown = fallback == null ? "" : String(fallback);
  const choices = accepted.map((each) => (each.type === "boolean" ? [true, false] : each.enum));
  if (choices.includes(undefined)) return make("input", { placeholder: shown, spellcheck: false });
  const options = choices.flat().map((choice) => new Option(choice));
  return make("select", {}, new Option(shown ? `default (${shown})` : "default", ""), ...options);
}

/** Lists are typed with commas or as JSON, and objects as JSON. The service checks the rest. */
function valueOf({ name, input, accepted }) {
  const text = input.value.trim();
  const list = accepted.find((each) => each.type === "array");
  if (/^[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new Error(`${name} is not valid JSON: ${error.message}`);
    }
  }
  if (!list || (!text.includes(",") && accepted.length > 1)) return scalar(text, accepted);
  return text.split(",").map((item) => scalar(item.trim(), branches(list.items ?? {})));
}

/** Only what JSON would write the same way becomes a number, so 02134 stays text. */
function scalar(text, accepted) {
  const takes = (...types) => accepted.some((each) => types.includes(each.type));
  if (takes("boolean") && ["true", "false"].includes(text)) return text === "true";
  const plain = Number.isFinite(Number(text)) && String(Number(text)) === text;
  return takes("integer", "number") && plain ? Number(text) : text;
}
