// Picks items of in0 into out0: by the FLAGS in1, as the heads of runs (UNIQUE), or as those below
// the item in number 0. The counts go to the last output.
//
// VALUES: in1 follows into out1. TWO_WAY: the others go to out1. THREE_WAY: those below the item in
// number 1 go to out1, and the rest to out2.

#include "common.cuh"

#include <cub/device/device_partition.cuh>
#include <cub/device/device_select.cuh>

struct Below {
  In0 limit;
  __host__ __device__ bool operator()(const In0& item) const { return item < limit; }
};

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  const Count len = a.len;
  const Below below{a.item<In0>(0)};
#if TWO_WAY
  // The form in which Thrust's partition_copy calls CUB.
  const cub::detail::select::partition_distinct_output_t<Out0*, Out1*> output{a.out0, a.out1};
  const auto counts = a.out2;
#else
  const auto output = a.out0;
  const auto counts = a.out1;
#endif

#if THREE_WAY
  return cub::METHOD(scratch, bytes, a.in0, a.out0, a.out1, a.out2, a.out3, len, below,
                     Below{a.item<In0>(1)}, a.stream);
#elif VALUES
  return cub::METHOD(scratch, bytes, a.in0, a.in1, a.out0, a.out1, a.out2, len, a.stream);
#elif UNIQUE
  return cub::METHOD(scratch, bytes, a.in0, output, counts, len, a.stream);
#elif FLAGS
  return cub::METHOD(scratch, bytes, a.in0, a.in1, output, counts, len, a.stream);
#else
  return cub::METHOD(scratch, bytes, a.in0, output, counts, len, below, a.stream);
#endif
}
