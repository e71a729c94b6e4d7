#pragma once

namespace mlir {
class ModuleOp;
}  // namespace mlir

namespace frit::sim::npu {

/// Makes a bufferized kernel call `Core` to copy, to check every slice and every access to an array, and to
/// free the buffers of each trip of a loop. Run it before linalg's ops become loops, whose accesses need
/// none.
void add_checks(mlir::ModuleOp module);

}  // namespace frit::sim::npu
