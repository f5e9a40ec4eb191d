// Sorts the keys in1 stably into out0 by their bits from number 0 to number 1; if PAIRS, with the
// values in2 into out1. SEGMENTS: each of number 2 with the offsets in0 apart. BY_SIZE is CUB's sort
// that picks an algorithm for each segment's size, and takes no bit range.

#include "common.cuh"

#if BY_SIZE
#include <cub/device/device_segmented_sort.cuh>
#elif SEGMENTS
#include <cub/device/device_segmented_radix_sort.cuh>
#else
#include <cub/device/device_radix_sort.cuh>
#endif

#if PAIRS
#define BUFFERS a.in1, a.out0, a.in2, a.out1
#else
#define BUFFERS a.in1, a.out0
#endif

#define BOUNDS a.len, a.numbers[2], a.in0, a.in0 + 1
#define BITS int(a.numbers[0]), int(a.numbers[1])

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if BY_SIZE
  return cub::METHOD(scratch, bytes, BUFFERS, BOUNDS, a.stream);
#elif SEGMENTS
  return cub::METHOD(scratch, bytes, BUFFERS, BOUNDS, BITS, a.stream);
#else
  return cub::METHOD(scratch, bytes, BUFFERS, Count(a.len), BITS, a.stream);
#endif
}
