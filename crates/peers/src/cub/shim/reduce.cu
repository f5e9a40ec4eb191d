// Folds in0 into out0 with OPERATOR, from the item in number 0. ROWS: number 1 rows of number 2 items.
// SEGMENTS: number 1 segments with the offsets in1.

#include "common.cuh"

#if ROWS || SEGMENTS
#include <cub/device/device_segmented_reduce.cuh>
#else
#include <cub/device/device_reduce.cuh>
#endif

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const OPERATOR<Value<Out0>> fold{};
  const Value<Out0> initial = a.item<Out0>(0);
#if SEGMENTS
  return cub::METHOD(
      scratch, bytes, a.in0, a.out0, a.numbers[1], a.in1, a.in1 + 1, fold, initial, a.stream);
#elif ROWS
  return cub::METHOD(
      scratch, bytes, a.in0, a.out0, a.numbers[1], int(a.numbers[2]), fold, initial, a.stream);
#else
  return cub::METHOD(scratch, bytes, a.in0, a.out0, Count(a.len), fold, initial, a.stream);
#endif
}
