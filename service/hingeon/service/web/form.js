// The form for a new audit.

import { call } from "./api.js";
import { byId, make, named, reporting } from "./dom.js";
import { optionInputs } from "./options.js";

const KINDS = { global: "For the whole table", local: "Row by row", curve: "Curves" };
const OWN_INPUTS = ["model_id", "dataset_id", "target", "methods"];

/** Builds the form. `stored` is told of each upload, and `started` of each job. */
export function auditForm(methods, requestSchema, { stored, started }) {
  const model = dropZone(byId("model-drop"), uploadModel, stored);
  const data = dropZone(byId("data-drop"), uploadTable, stored);
  const chosenMethods = methodBoxes(methods);
  const jobOptions = optionInputs(byId("job-options"), requestSchema.properties, OWN_INPUTS);

  byId("audit").onsubmit = reporting(byId("refusal"), async (event) => {
    event.preventDefault();
    byId("start").disabled = true;
    try {
      const [model_id, dataset_id] = await Promise.all([model(), data()]);
      if (!model_id || !dataset_id) throw new Error("Choose a model and a table first.");
      const target = byId("target").value || undefined;
      const request = { model_id, dataset_id, target, methods: chosenMethods(), ...jobOptions() };
      if (!request.methods.length) throw new Error("Choose at least one method.");
      const headers = { "Content-Type": "application/json" };
      started(await call("POST", "v1/jobs", { body: JSON.stringify(request), headers }));
    } finally {
      byId("start").disabled = false;
    }
  });
}

/** Uploads what is dropped or chosen. Returns a function that waits for the latest upload's id. */
function dropZone(zone, upload, stored) {
  const [input, state] = [zone.querySelector("input"), zone.querySelector(".state")];
  let [latest, id] = [null, null];

  const take = async (files) => {
    latest?.abort();
    const { signal } = (latest = new AbortController());
    const show = (text, look) => {
      if (signal.aborted) return;
      state.replaceChildren(named(files.map((file) => file.name).join(", ")), ` · ${text}`);
      zone.dataset.look = look;
    };
    const onSent = (share) => show(share < 1 ? `${Math.floor(share * 100)}%` : "opening", "busy");
    try {
      onSent(0);
      const { id, summary } = await upload(files, { signal, onSent });
      show(summary, "ready");
      return id;
    } catch (error) {
      show("refused", "refused");
      throw error;
    } finally {
      stored();
    }
  };
  const chosen = (files) => {
    if (files.length) reporting(zone.nextElementSibling, () => (id = take([...files])))();
  };

  input.onchange = () => {
    chosen(input.files);
    input.value = ""; // Or choosing the same file again, once it is mended, would do nothing.
  };
  zone.ondragover = (event) => event.preventDefault();
  zone.ondrop = (event) => {
    event.preventDefault();
    chosen(event.dataTransfer.files);
  };
  return () => id?.catch(() => null);
}

async function uploadModel(files, options) {
  const graph = files.find((file) => file.name.toLowerCase().endsWith(".onnx")) ?? files[0];
  const body = new FormData();
  for (const file of files) body.append(file === graph ? "model" : "model_data", file);
  const model = await call("POST", "v1/models", { body, ...options });
  return { id: model.id, summary: model.producer ? `from ${model.producer}` : "stored" };
}

async function uploadTable(files, options) {
  const target = byId("target");
  const before = target.value;
  target.replaceChildren(new Option("Choose a table first", ""));
  target.disabled = true;
  if (files.length > 1) throw new Error("Drop one table at a time.");
  const body = new FormData();
  body.append("data", files[0]);
  const { id } = await call("POST", "v1/datasets", { body, ...options });
  const { columns } = await call("GET", `v1/datasets/${id}/columns`, { signal: options.signal });
  target.replaceChildren(new Option("None: only for methods that need no label", ""));
  for (const name of columns) target.add(new Option(name, name, false, name === before));
  target.disabled = false;
  return { id, summary: `${columns.length.toLocaleString("en")} columns` };
}

/** A box for each method, with its options while it is ticked. Returns a reader of the choice. */
function methodBoxes(methods) {
  const groups = {};
  for (const [kind, heading] of Object.entries(KINDS)) {
    groups[kind] = make("div", { className: "chips" });
    byId("methods").append(make("p", { className: "hint" }, heading), groups[kind]);
  }
  const entries = methods.map(({ name, kind, description, options }, at) => {
    const box = make("input", { type: "checkbox", checked: at === 0 });
    groups[kind].append(make("label", { title: description }, box, name));
    const place = make("div", { className: "options" });
    const about = make("p", { className: "hint" }, description);
    const panel = make("details", {}, make("summary", {}, `About ${name}, and its options`), about, place);
    byId("method-options").append(panel);
    (box.onchange = () => (panel.hidden = !box.checked))();
    return { name, box, read: optionInputs(place, options.properties, ["method"]) };
  });
  return () =>
    entries.filter(({ box }) => box.checked).map(({ name, read }) => ({ method: name, ...read() }));
}
