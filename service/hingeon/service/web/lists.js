// Past jobs and stored files.

import { call } from "./api.js";
import { byId, make, named, reporting } from "./dom.js";

const PAGE = 10;

export const refreshLists = reporting(byId("trouble"), () =>
  Promise.all([fill("jobs", jobLine), fill("models", fileLine), fill("datasets", fileLine)]),
);

async function fill(kind, line, cursor) {
  const query = new URLSearchParams({ limit: PAGE, ...(cursor && { cursor }) });
  const { items, next } = await call("GET", `v1/${kind}?${query}`);
  byId(kind)[cursor ? "append" : "replaceChildren"](...items.map((item) => line(item, kind)));
  const older = reporting(byId("trouble"), () => fill(kind, line, next));
  Object.assign(byId(`older-${kind}`), { hidden: !next, onclick: older });
}

const when = (time) => new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

function jobLine({ id, status, created_at, request, model_name }) {
  const methods = request.methods.map((each) => each.method).join(", ");
  const about = make("span", { className: "hint" }, `${methods} · ${when(created_at)}`);
  const link = make("a", { href: `#${id}` }, named(model_name), about);
  return make("li", {}, link, make("span", { className: `status ${status}` }, status));
}

function fileLine({ id, name, created_at }, kind) {
  const onclick = reporting(byId("trouble"), async () => {
    if (!confirm(`Delete ${name}? The results of its jobs stay.`)) return;
    await call("DELETE", `v1/${kind}/${id}`);
    await refreshLists();
  });
  const button = make("button", { className: "link", ariaLabel: `Delete ${name}`, onclick }, "Delete");
  const about = make("div", { className: "hint" }, when(created_at));
  return make("li", {}, make("div", {}, named(name), about), button);
}
