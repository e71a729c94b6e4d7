#!/usr/bin/env bash
# Runs libFuzzer on one reader, from its seeds and from the corpus that earlier runs left in the build folder.
#
# usage: fuzz_parser.sh BUILD SECONDS composite|einsum|hint|schedule
set -euo pipefail

work=$1/tests/fuzzers
mkdir -p "$work/corpus/$3"
# isl's own parser loses a token on some syntax errors.
[[ $3 != hint ]] || export ASAN_OPTIONS=detect_leaks=0
if "$work/fuzzer" "--$3" -max_total_time="$2" -max_len=8192 -timeout=30 -rss_limit_mb=4096 \
  -artifact_prefix="$work/$3-" "$work/corpus/$3" "$(dirname "$0")/../tests/fuzzers/inputs/$3" >"$work/$3.log" 2>&1; then
  echo "$3: $(tail -n 1 "$work/$3.log")"
else
  tail -n 60 "$work/$3.log"
  exit 1
fi
