# What with-cuda-sim and with-ascend-sim share. They set `root`, and `build` to the simulator's folder.

# build_simulator KIND
build_simulator() {
  [[ -f $build/build.ninja ]] || cmake -S "$root/tests/sim/$1" -B "$build" -G Ninja || return
  cmake --build "$build"
}

# take_turns KIND COMMAND...: runs it while no other process does, and shows its output only if it fails.
take_turns() {
  local kind=$1 log
  shift
  mkdir -p "$build"
  log=$({ flock 9 && "$@"; } 9>"$build/lock" 2>&1) && return
  echo "$log" >&2
  echo "with-$kind-sim: the simulator did not build; \`make packages\` installs the basic tools" >&2
  exit 1
}
