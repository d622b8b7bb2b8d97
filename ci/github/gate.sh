#!/usr/bin/env bash
# The action's one step. Inputs arrive in the environment, so that none is ever read as shell code.
set -euo pipefail

if [[ -z ${CONFORMANCE:-} ]]; then
  python3 -m venv "$RUNNER_TEMP/conformance"
  "$RUNNER_TEMP/conformance/bin/pip" install --quiet "$GITHUB_ACTION_PATH/../.."
  CONFORMANCE=$RUNNER_TEMP/conformance/bin/conformance
fi

out=conformance-out
options=(--html "$out/report.html" --junit "$out/junit.xml" --markdown "$out/summary.md")
[[ -z $REGISTRY ]] || options+=(--registry "$REGISTRY")
[[ $STRICT != true ]] || options+=(--strict)

if [[ -n $RESULTS ]]; then
  mapfile -d '' files < <(find "$RESULTS" -name '*.jsonl.gz' -print0)
  command=(gate "${files[@]}")
else
  read -rd '' -a targets <<<"${TARGETS:-}" || true
  if ((${#targets[@]} == 0)); then
    echo "Name the targets, as in targets: torch:cuda" >&2
    exit 2
  fi
  command=(run "${targets[@]/#/--target=}" --tier "$TIER" --shard "$SHARD" --python "$FRAMEWORK_PYTHON")
  command+=(--out "$out/results.jsonl.gz")
fi

rm -f "$out/summary.md"
status=0
"$CONFORMANCE" "${command[@]}" "${options[@]}" || status=$?
[[ ! -f $out/summary.md ]] || cat "$out/summary.md" >>"$GITHUB_STEP_SUMMARY"
exit "$status"
