// One job: its progress, then its report and downloads.

import { call, curl } from "./api.js";
import { byId, make, named, reporting } from "./dom.js";

const FORMATS = ["csv", "parquet", "npz", "json", "svg"];
const PASSING = [429, 502, 503, 504];
let watching = null;

/** Follows a job until it is final, or until another is shown. `changed` is told of each status. */
export async function showJob(id, changed) {
  watching?.abort();
  const { signal } = (watching = new AbortController());
  byId("job").hidden = true;
  if (!id) return;
  const address = `v1/jobs/${encodeURIComponent(id)}`;
  let job = await call("GET", address, { signal });
  introduce(job, address, changed);
  while (!job.finished_at) {
    const before = job.status;
    job = await next(job, address, signal);
    if (job.status !== before) changed();
  }
  showStatus(job);
  const report = await call("GET", `${address}/report`, { as: "blob", signal });
  showReport(job, report, signal);
  byId("downloads").replaceChildren(...job.results.flatMap(downloads(job, address)));
}

/** Accepted jobs survive a restart of the service, so this waits one out. */
async function next(job, address, signal) {
  try {
    const now = await call("GET", address, { headers: { Prefer: "wait=1" }, signal });
    showStatus(now);
    return now;
  } catch (error) {
    if (!PASSING.includes(error.status)) throw error;
    byId("job-status").textContent = `${error.message} Trying again…`;
    await new Promise((resolve) => setTimeout(resolve, 2000));
    return job;
  }
}

function introduce(job, address, changed) {
  byId("job-title").replaceChildren(named(job.model_name), " on ", named(job.dataset_name));
  byId("curl").textContent = curl(job.request);
  byId("copied").textContent = "";
  byId("downloads").replaceChildren();
  for (const id of ["open-report", "save-report", "report"]) byId(id).hidden = true;
  byId("cancel").onclick = reporting(byId("job-error"), () => call("POST", `${address}/cancel`));
  byId("delete").onclick = reporting(byId("job-error"), async () => {
    if (!confirm("Delete this job and its results?")) return;
    await call("DELETE", address);
    location.hash = "";
    changed();
  });
  byId("copy").onclick = async () => {
    getSelection().selectAllChildren(byId("curl"));
    const copied = navigator.clipboard?.writeText(byId("curl").textContent) ?? Promise.reject();
    byId("copied").textContent = await copied.then(() => "Copied.", () => "Selected: copy it now.");
  };
  showStatus(job);
  byId("job").hidden = false;
  byId("job-title").focus();
  byId("job").scrollIntoView();
}

function showStatus({ status, progress, error, finished_at }) {
  const done = status === "running" ? `: ${Math.floor(progress * 100)}%` : "";
  byId("job-status").textContent = status[0].toUpperCase() + status.slice(1) + done;
  byId("job-error").textContent = error?.detail ?? "";
  byId("progress").value = progress;
  byId("progress").hidden = byId("cancel").hidden = Boolean(finished_at);
  byId("delete").hidden = !finished_at;
}

/** A link cannot carry the API key, so files are fetched first and then linked to in memory. */
function showReport(job, report, signal) {
  const href = URL.createObjectURL(report);
  signal.addEventListener("abort", () => URL.revokeObjectURL(href));
  Object.assign(byId("open-report"), { href, hidden: false });
  Object.assign(byId("save-report"), { href, hidden: false, download: `${job.id}.html` });
  // A new frame, since loading into the old one would add a step to the browser's history.
  byId("report").replaceWith(Object.assign(byId("report").cloneNode(), { src: href, hidden: false }));
}

const downloads = (job, address) => (result, n) => {
  const button = (format) => {
    const onclick = reporting(byId("job-error"), async () => {
      const file = await call("GET", `${address}/results/${n}?format=${format}`, { as: "blob" });
      const href = URL.createObjectURL(file);
      make("a", { href, download: `${job.id}-${n}.${format}` }).click();
      URL.revokeObjectURL(href);
    });
    return make("button", { className: "link", onclick }, format);
  };
  const title = [result.method, result.scoring].filter(Boolean).join(", ");
  return result.error ? [] : make("li", {}, make("span", {}, title), ...FORMATS.map(button));
};
