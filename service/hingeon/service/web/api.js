// Calls to the service. Addresses are relative, so the page works behind a proxy's prefix.

const KEY = "hingeon-key";

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

/** The answer's body, or the problem as an error. Unlike fetch, this tells an upload's progress. */
export function call(method, path, { body, headers = {}, as = "json", signal, onSent } = {}) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(method, path);
    request.responseType = "blob";
    if (key.get()) request.setRequestHeader("Authorization", `Bearer ${key.get()}`);
    for (const header of Object.entries(headers)) request.setRequestHeader(...header);
    if (onSent) request.upload.onprogress = (sent) => onSent(sent.loaded / sent.total);
    request.onload = () => read(request, as).then(resolve, reject);
    request.onerror = () => reject(failure("The service cannot be reached.", 503));
    request.onabort = () => reject(signal.reason);
    signal?.throwIfAborted();
    signal?.addEventListener("abort", () => request.abort());
    request.send(body);
  });
}

async function read({ status, response }, as) {
  if (status === 204) return null;
  if (status < 300) return as === "blob" ? response : JSON.parse(await response.text());
  if (response.type !== "application/problem+json") {
    throw failure(`Something other than Hingeon answered with ${status}.`, status);
  }
  throw failure(JSON.parse(await response.text()).detail, status);
}

const failure = (detail, status) => Object.assign(new Error(detail), { status });

/** The command that posts a request, for a POSIX shell. */
export function curl(request) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const given = (_, value) => value ?? undefined;
  return [
    `curl ${quoted(new URL("v1/jobs", location).href)} -H 'Prefer: wait'`,
    ...(key.get() ? ['-H "Authorization: Bearer $HINGEON_API_KEY"'] : []),
    "-H 'Content-Type: application/json'",
    `-d ${quoted(JSON.stringify(request, given))}`,
  ].join(" \\\n  ");
}
