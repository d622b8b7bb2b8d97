#!/usr/bin/env bash
# Records reports/STACK/FAMILY.jsonl.gz for each stack and family named; with no family, for all that a stack has.
# Options such as --resume or --jobs=4 go on to `conformance run`.
set -euo pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}

# The options of `conformance run`, with the targets first.
oversized='--tier full --where oversized=true'
second='--tier full --where derivative=forward-forward,forward-reverse,reverse-reverse'
subset=build/compiled-subset.txt
declare -A stacks=(
  [cpu]='torch:cpu tensorflow:cpu jax:cpu'
  [cpu-tensorflow-xla]='tensorflow:cpu+xla'
  [cpu-control]='scipy:cpu --tier full --max-memory 1GB'
  [cpu-fixes]='torch:cpu+fixes tensorflow:cpu+fixes jax:cpu+fixes --tier full --max-memory 3GB'
  [cpu-second]="torch:cpu tensorflow:cpu jax:cpu $second"
  [h200-compile]='torch:cuda+compile'
  [h200-modes]='torch:cuda+vmap torch:cuda+cudagraph torch:cuda+tf32'
  [h200-kernels]='torch:cuda+flash torch:cuda+efficient torch:cuda+cudnn torch:cuda+math torch:cuda+autotune'
  [h200-flex]='torch:cuda+flex'
  [h200-jit]="jax:cuda+jit --cases $subset"
  [h200]='torch:cuda cupy:cuda jax:cuda --tier full --where oversized=false'
  [h200-torch-magma]='torch:cuda+magma --where group=linalg'
  [h200-fixes]='torch:cuda+fixes cupy:cuda+fixes jax:cuda+fixes --tier full'
  [oversized-h200-torch]="torch:cuda $oversized"
  [oversized-h200-cupy-jax]="cupy:cuda jax:cuda $oversized"
)
# These are small, and one file each. Alone, some of their families would be a run that judges nothing.
whole=' cpu-second h200-compile h200-modes h200-kernels h200-flex h200-jit '
known=$("$python" -c 'from conformance.case.catalog import Catalog; print(*sorted(Catalog().vocabulary["group"]))')

usage() {
  echo "usage: reports/record.sh STACK... [FAMILY...] [--OPTION[=VALUE]...]"
  echo "stacks: $(printf '%s\n' "${!stacks[@]}" | sort | xargs)"
  echo "families: $known"
  exit 2
} >&2

chosen=() families=() passed_on=()
for word; do
  if [[ $word == --* && $word != --help ]]; then
    passed_on+=("$word")
  elif [[ -n $word && ${stacks[$word]+set} ]]; then
    chosen+=("$word")
  elif [[ $word != *' '* && " $known " == *" $word "* ]]; then
    families+=("$word")
  else
    usage
  fi
done
((${#chosen[@]})) || usage
((${#families[@]})) || read -ra families <<<"$known"

record() {
  local out=$1 status=0
  mkdir -p "$(dirname "$out")"
  "$python" -m conformance run "${@:2}" "${passed_on[@]}" --strict --out "$out" || status=$?
  # A red gate is a recording to triage, so the other runs go on.
  ((status <= 1)) || exit "$status"
  ((status == 0)) || worst=1
}

worst=0
for stack in "${chosen[@]}"; do
  read -ra words <<<"${stacks[$stack]}"
  if [[ $stack == h200-jit ]]; then
    mkdir -p build
    "$python" -m tools.tables.subset >"$subset"
  fi
  if [[ $whole == *" $stack "* ]]; then
    for at in "${!words[@]}"; do
      [[ ${words[at]} != *:* ]] || words[at]=--target=${words[at]}
    done
    record "reports/$stack.jsonl.gz" "${words[@]}"
    continue
  fi
  for family in "${families[@]}"; do
    planned=$("$python" -m tools.tables.plan "$family" "${words[@]}")
    if [[ -z $planned ]]; then
      echo "$stack has nothing to record for $family"
      continue
    fi
    read -ra options <<<"$planned"
    record "reports/$stack/$family.jsonl.gz" "${options[@]}"
  done
done
exit "$worst"
