// Folds with OPERATOR; each row apart if ROWS.

#include "common.cuh"

#if ROWS
#include <cub/device/device_segmented_reduce.cuh>
#else
#include <cub/device/device_reduce.cuh>
#endif

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const OPERATOR<Value<Out>> fold{};
  const auto initial = initial_as<Value<Out>>(a);
#if ROWS
  return cub::DeviceSegmentedReduce::METHOD(
      scratch, bytes, a.input, a.output, a.rows, int(a.row_len), fold, initial, a.stream);
#else
  return cub::DeviceReduce::METHOD(
      scratch, bytes, a.input, a.output, Count(a.len), fold, initial, a.stream);
#endif
}
