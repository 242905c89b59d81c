// Asks for a key if the service wants one, then joins the form, the job and the lists.

import { call, key } from "./api.js";
import { byId, reporting } from "./dom.js";
import { auditForm } from "./form.js";
import { showJob } from "./job.js";
import { refreshLists } from "./lists.js";

const route = reporting(byId("trouble"), () => showJob(location.hash.slice(1), refreshLists));

async function start() {
  let methods;
  try {
    methods = (await call("GET", "v1/methods")).items;
  } catch (error) {
    if (error.status !== 401) throw error;
    if (key.get()) byId("trouble").textContent = "The service does not know that key.";
    key.forget();
    byId("sign-in").hidden = false;
    return byId("key").focus();
  }
  const { components } = await call("GET", "openapi.json");
  const started = (job) => {
    location.hash = job.id;
    refreshLists();
  };
  auditForm(methods, components.schemas.JobRequest, { stored: refreshLists, started });
  byId("app").hidden = false;
  byId("forget-key").hidden = !key.get();
  await refreshLists();
  addEventListener("hashchange", route);
  route();
}

byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  key.set(byId("key").value.trim());
  location.reload();
};
byId("forget-key").onclick = () => {
  key.forget();
  location.reload();
};
// A file that misses its zone would otherwise replace this page.
for (const name of ["dragover", "drop"]) addEventListener(name, (event) => event.preventDefault());

reporting(byId("trouble"), start)();
