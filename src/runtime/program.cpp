#include "frit/error.h"
#include "frit/runtime.h"
#include "runtime/executable.h"
#include "support/format.h"

namespace frit {

Shape runtime::Result::shape_in(const Slots& slots) const {
  Shape extents;
  extents.reserve(shape.size());
  for (const Number extent : shape) extents.push_back(slots[extent]);
  return extents;
}

void runtime::run(const Call& call) {
  std::visit([&](const auto& work) { run(work, call); }, call.executable.work);
}

Tensors runtime::run(const Executable& executable, const Slots& slots, const Tensors& inputs, Stream stream) {
  std::vector<const void*> input_data;
  for (const Tensor& input : inputs) input_data.push_back(input.data());
  if (const std::int64_t position = executable.overlaps.find(input_data, slots); position >= 0) {
    throw ValueError(
        text("input {} ('{}') may overlap another, and the program updates one of the two; pass a copy",
             position, executable.parameters[position].name));
  }
  Tensors outputs;
  std::vector<void*> output_data;
  for (const Result& result : executable.results) {
    if (result.argument) {
      const Tensor& whole = inputs[*result.argument];
      outputs.emplace_back(whole.data<char>() + slots[result.offset] * size_of(whole.dtype()), whole.dtype(),
                           result.shape_in(slots), whole.strides(), std::make_shared<Tensor>(whole),
                           whole.device());
    } else {
      outputs.emplace_back(result.dtype, result.shape_in(slots), executable.device, stream);
    }
    output_data.push_back(outputs.back().data());
  }
  run({executable, slots, input_data, output_data, {.stream = stream}});
  return outputs;
}

Program::Program(std::shared_ptr<const runtime::Executable> executable)
    : executable_(std::move(executable)) {}

Tensors Program::run(const Tensors& inputs, Stream stream) const {
  runtime::check_inputs(executable_->parameters, inputs, device());
  runtime::check_strides(executable_->parameters, inputs);
  return runtime::run(*executable_, {}, inputs, stream);
}

void Program::run_unchecked(std::span<const void* const> inputs, std::span<void* const> outputs,
                            Stream stream) const {
  run_unchecked(inputs, outputs, {.stream = stream});
}

void Program::run_unchecked(std::span<const void* const> inputs, std::span<void* const> outputs,
                            const RunOptions& options) const {
  runtime::run({*executable_, {}, inputs, outputs, options});
}

std::size_t Program::scratch_bytes() const {
  const auto* const work = std::get_if<runtime::CudaWork>(&executable_->work);
  return work != nullptr ? work->scratch_bytes.value : 0;
}

Device Program::device() const { return executable_->device; }

std::size_t Program::num_launches() const { return executable_->num_launches; }

std::int64_t Program::estimated_cycles() const { return executable_->cycles.value; }

}  // namespace frit
