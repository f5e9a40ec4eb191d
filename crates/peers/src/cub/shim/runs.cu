// For each run of equal keys in0, writes a label to out0 and a length to out1, and their number to
// out2. With an OPERATOR, out1 gets the fold of the run's values in1.

#include "common.cuh"

#ifdef OPERATOR
#include <cub/device/device_reduce.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes, a.in0, a.out0, a.in1, a.out1, a.out2, OPERATOR<Value<Out1>>{},
                     Count(a.len), a.stream);
}

#else
#include <cub/device/device_run_length_encode.cuh>

static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a) {
  return cub::METHOD(scratch, bytes, a.in0, a.out0, a.out1, a.out2, Count(a.len), a.stream);
}
#endif
