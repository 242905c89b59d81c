#!/bin/sh
# Audit a model with curl and jq: print the findings and the ranking, and save report.html.
#
#   examples/audit.sh MODEL TABLE TARGET
#
# HINGEON_URL names the service, and HINGEON_API_KEY is its key, if it wants one.
set -eu
url=${HINGEON_URL:-http://127.0.0.1:8000}

call() {
    curl --silent --show-error --header "Authorization: Bearer ${HINGEON_API_KEY:-}" \
        --header 'Prefer: wait' "$@"
}
field() { printf '%s' "$job" | jq --raw-output "$1"; }

job=$(call "$url/v1/jobs" --form "model=@\"$1\"" --form "data=@\"$2\"" --form-string "target=$3")
while [ "$(field .status)" = queued ] || [ "$(field .status)" = running ]; do
    job=$(call "$url/v1/jobs/$(field .id)")
done
if [ "$(field .status)" != succeeded ]; then
    field '.detail // .error.detail // .status' >&2
    exit 1
fi

field '.findings[] | "\(.severity): \(.message)"' >&2
field '.results[0].importances[] | [.feature, .mean, .ci_low, .ci_high] | @tsv'
call --fail --output report.html "$url/v1/jobs/$(field .id)/report"
