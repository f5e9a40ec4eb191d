// Sorts keys stably, with values of type PAYLOAD if that is defined; each row apart if ROWS.
// BY_SIZE is CUB's sort that picks an algorithm for each segment's size, and takes no bit range.

#include "common.cuh"

#if BY_SIZE
#include <cub/device/device_segmented_sort.cuh>
#elif ROWS
#include <cub/device/device_segmented_radix_sort.cuh>
#else
#include <cub/device/device_radix_sort.cuh>
#endif

struct alignas(16) Bytes32 {
  uint4 halves[2];
};

#ifdef PAYLOAD
#define BUFFERS                                                   \
  a.input, a.output, static_cast<const PAYLOAD*>(a.second_input), \
      static_cast<PAYLOAD*>(a.second_output)
#else
#define BUFFERS a.input, a.output
#endif
#define SEGMENTS a.len, a.rows, a.row_offsets, a.row_offsets + 1

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
#if BY_SIZE
  return cub::DeviceSegmentedSort::METHOD(scratch, bytes, BUFFERS, SEGMENTS, a.stream);
#elif ROWS
  return cub::DeviceSegmentedRadixSort::METHOD(
      scratch, bytes, BUFFERS, SEGMENTS, a.begin_bit, a.end_bit, a.stream);
#else
  return cub::DeviceRadixSort::METHOD(
      scratch, bytes, BUFFERS, Count(a.len), a.begin_bit, a.end_bit, a.stream);
#endif
}
