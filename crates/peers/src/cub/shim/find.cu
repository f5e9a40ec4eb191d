// Writes to out0 where in in0 the first match starts, or the last if BACKWARDS; else the length. CUB
// has none of these searches, so each is a test of a place that its FindIf is given.
//
// A match is number 0 items long. It is an item equal to the next (ADJACENT) or to one of the
// number 1 keys in1 (ANY_KEY); the PATTERN in1; or a RUN of the item in number 1. For long runs,
// SCANNED first has a scan write to out1 where the run that reaches each item began.

#include "common.cuh"

#include <cub/device/device_find.cuh>
#if SCANNED
#include <cub/device/device_scan.cuh>
#endif
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/iterator/transform_output_iterator.h>

#include <algorithm>

struct Search {
  const In0* items;
  const In1* needles;
  const Out1* run_starts;
  Count len, span, keys;
  In0 value;

  __host__ __device__ Count places() const { return len - span + 1; }

  __host__ __device__ Count start_of(Count turn) const {
#if BACKWARDS
    return places() - 1 - turn;
#else
    return turn;
#endif
  }
};

struct Matches : Search {
  __device__ bool operator()(Count turn) const {
    const In0* from = items + start_of(turn);
#if ADJACENT
    return from[0] == from[1];
#elif PATTERN
    for (Count offset = 0; offset < span; ++offset)
      if (!(from[offset] == needles[offset])) return false;
    return true;
#elif SCANNED
    return run_starts[turn + span - 1] <= turn;
#else
    // Only the head of a run looks further.
    if (!(from[0] == value) || (turn != 0 && from[-1] == value)) return false;
    for (Count offset = 1; offset < span; ++offset)
      if (!(from[offset] == value)) return false;
    return true;
#endif
  }
};

#if ANY_KEY
struct IsKey : Search {
  __device__ bool operator()(In0 item) const {
    bool found = false;
    for (Count key = 0; key < keys; ++key) found |= item == needles[key];
    return found;
  }
};
#endif

struct AfterMiss : Search {
  __host__ __device__ Out1 operator()(Count index) const {
    return items[index] == value ? 0 : index + 1;
  }
};

struct Result : Search {
  __host__ __device__ Out0 operator()(Count turn) const {
    return turn == places() ? len : start_of(turn);
  }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const Search search{
      a.in0, a.in1, a.out1, Count(a.len), Count(a.numbers[0]), Count(a.numbers[1]), a.item<In0>(1)};
  const thrust::counting_iterator<Count> turns(0);
  size_t scan_bytes = bytes;
#if SCANNED
  const auto misses = thrust::make_transform_iterator(turns, AfterMiss{search});
  if (const auto error = cub::DeviceScan::InclusiveScan(
          scratch, scan_bytes, misses, a.out1, cuda::maximum<>{}, search.len, a.stream))
    return error;
#endif
#if ANY_KEY
  const auto error = cub::METHOD(scratch, bytes, a.in0, a.out0, IsKey{search}, search.len, a.stream);
#else
  const auto result = thrust::make_transform_output_iterator(a.out0, Result{search});
  const auto error =
      cub::METHOD(scratch, bytes, turns, result, Matches{search}, search.places(), a.stream);
#endif
  bytes = std::max(bytes, scan_bytes);
  return error;
}
