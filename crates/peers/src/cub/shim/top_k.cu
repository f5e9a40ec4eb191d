// The number 0 best keys of each of number 1 rows or segments of in1, which the offsets in0 bound, into
// out0; if PAIRS, with their indices into out1. The keys come in any order, unless SORTS or SLICES.
//
// By default, one call for each row. If SORTS, it fills out2 and out3, which a radix sort then moves.
// LONGEST: one call for all, of which none is longer, and all that long if ROWS; TAKEN is number 0.
// SLICES: a whole sort into out2, and of the indices
// in2 into out3, by METHOD; 1 for one row, 2 for a radix sort of segments, 3 for a sort by their sizes.

#include "common.cuh"

#include <cuda/iterator>

#if SLICES
#include <cub/device/device_for.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
#elif LONGEST
#include <cub/device/device_batched_topk.cuh>
#else
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_topk.cuh>
#endif

#if PAIRS
#define WITH_INDICES(keys, sorted, ...) keys, sorted, __VA_ARGS__
#else
#define WITH_INDICES(keys, sorted, ...) keys, sorted
#endif

#if SLICES

struct KeepFirst {
  Arguments a;

  __device__ void operator()(Count place) const {
    const Count k = Count(a.numbers[0]), row = place / k;
    const auto source = a.in0[row] + (place - row * k);
    if (source >= a.in0[row + 1]) return;
    a.out0[place] = a.out2[source];
#if PAIRS
    a.out1[place] = a.out3[source];
#endif
  }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const cudaError_t status = cub::METHOD(
      scratch, bytes, WITH_INDICES(a.in1, a.out2, a.in2, a.out3), Count(a.len),
#if SLICES > 1
      a.numbers[1], a.in0, a.in0 + 1,
#endif
#if SLICES < 3
      0, int(8 * sizeof(In1)),
#endif
      a.stream);
  if (status != cudaSuccess || !scratch) return status;
  return cub::DeviceFor::Bulk(Count(a.numbers[0] * a.numbers[1]), KeepFirst{a}, a.stream);
}

#elif LONGEST

struct StartOf {
  const In0* offsets;
  const In1* keys;

  __host__ __device__ const In1* operator()(Count row) const { return keys + offsets[row]; }
};

struct LengthOf {
  const In0* offsets;

  __host__ __device__ int operator()(Count row) const { return int(offsets[row + 1] - offsets[row]); }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  namespace execution = cuda::execution;
  const cuda::std::execution::env env{
      cuda::stream_ref{a.stream},
      execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                         execution::output_ordering::unsorted)};
  const cuda::counting_iterator<Count> rows{0};
  const auto rows_of = [](auto* first, long long len) {
    return cuda::make_strided_iterator(cuda::make_counting_iterator(first), len);
  };
#if ROWS
  const auto keys = rows_of(a.in1, LONGEST);
  const cuda::args::constant<LONGEST> lengths{};
#else
  const auto keys = cuda::make_transform_iterator(rows, StartOf{a.in0, a.in1});
  const cuda::args::deferred_sequence lengths{cuda::make_transform_iterator(rows, LengthOf{a.in0}),
                                              cuda::args::bounds<0, LONGEST>()};
#endif
  return cub::METHOD(
      scratch, bytes,
      WITH_INDICES(keys, rows_of(a.out0, TAKEN), cuda::make_constant_iterator(cuda::counting_iterator<Out1>{0}),
                   rows_of(a.out1, TAKEN)),
      lengths, cuda::args::constant<TAKEN>{}, cuda::args::immediate{a.numbers[1]}, env);
}

#else

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  namespace execution = cuda::execution;
  const cuda::std::execution::env env{
      cuda::stream_ref{a.stream},
      execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted)};
  const Count k = Count(a.numbers[0]), n = Count(a.len / a.numbers[1]);
  cudaError_t status = cudaSuccess;
  for (long long row = 0; row < (scratch ? a.numbers[1] : 1) && status == cudaSuccess; ++row) {
    const In1* keys = a.in1 + row * n;
    const cuda::counting_iterator<Out1> indices{0};
#ifdef SORTS
    size_t sort_bytes = bytes;
    status = cub::METHOD(scratch, bytes, WITH_INDICES(keys, a.out2, indices, a.out3), n, k, env);
    if (status != cudaSuccess) break;
    status = cub::DeviceRadixSort::SORTS(
        scratch, sort_bytes, WITH_INDICES(a.out2, a.out0 + row * k, a.out3, a.out1 + row * k), k, 0,
        int(8 * sizeof(In1)), a.stream);
    bytes = bytes < sort_bytes ? sort_bytes : bytes;
#else
    status = cub::METHOD(
        scratch, bytes, WITH_INDICES(keys, a.out0 + row * k, indices, a.out1 + row * k), n, k, env);
#endif
  }
  return status;
}

#endif
