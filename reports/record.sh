#!/usr/bin/env bash
# Makes the recorded runs again. Each run gets the machine to itself.
set -euo pipefail
cd "$(dirname "$0")/.."

oversized='--tier full --where oversized=true'
declare -A runs=(
  [cpu]='--target torch:cpu --target tensorflow:cpu --target jax:cpu'
  [cpu-tensorflow-xla]='--target tensorflow:cpu+xla'
  [cpu-control]='--target scipy:cpu --tier full --max-memory 1GB'
  [cpu-fixes]='--target torch:cpu+fixes --target tensorflow:cpu+fixes --target jax:cpu+fixes --tier full --max-memory 3GB'
  [h200]='--target torch:cuda --target cupy:cuda --target jax:cuda'
  [h200-torch-magma]='--target torch:cuda+magma'
  [h200-fixes]='--target torch:cuda+fixes --target cupy:cuda+fixes --target jax:cuda+fixes --tier full'
  [oversized-h200-torch]="--target torch:cuda $oversized"
  [oversized-h200-cupy-jax]="--target cupy:cuda --target jax:cuda $oversized"
)

for name in "${@:-none}"; do
  if [[ ! -v runs[$name] ]]; then
    echo "usage: reports/record.sh NAME..., each one of: $(printf '%s\n' "${!runs[@]}" | sort | xargs)" >&2
    exit 2
  fi
done

worst=0
for name; do
  read -ra options <<<"${runs[$name]}"
  status=0
  "${PYTHON:-python}" -m conformance run "${options[@]}" --strict --out "reports/$name.jsonl.gz" || status=$?
  # A red gate is a recording to triage, so the other runs go on.
  ((status <= 1)) || exit "$status"
  ((status == 0)) || worst=1
done
exit "$worst"
