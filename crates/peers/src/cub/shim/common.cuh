// What every unit of the CUB shim shares. A unit is one `dispatch` for one choice of macros:
// IN, OUT and COUNT are types, METHOD picks the CUB call, and each unit names its others.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cuda/functional>
#include <cuda/std/functional>
#include <cuda/std/type_traits>

#include <cstdint>
#include <cstring>

using In = IN;
using Out = OUT;
using Count = COUNT;

// 16-bit floats are computed in float, as they are by the kernels that the shim is compared with.
template <class T>
using Value = cuda::std::conditional_t<
    cuda::std::is_same_v<T, __half> || cuda::std::is_same_v<T, __nv_bfloat16>, float, T>;

// Field for field the `Arguments` of prepared.rs.
struct Arguments {
  cudaStream_t stream;
  const In* input;
  Out* output;
  const void* second_input;
  void* second_output;
  const Count* row_offsets;
  long long len;
  long long rows;
  long long row_len;
  unsigned char initial[8];
  int begin_bit;
  int end_bit;
  int device;
};
static_assert(sizeof(Arguments) == 96);

template <class T>
T initial_as(const Arguments& a) {
  Out initial;
  std::memcpy(&initial, a.initial, sizeof initial);
  return static_cast<T>(initial);
}

// CUB's convention: without scratch, only says how many bytes of it the call needs.
static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a);

// Returns null, or the name of the error.
extern "C" __attribute__((visibility("default"))) const char* warpsmith_run(
    void* scratch, size_t* bytes, const Arguments* a) {
  cudaError_t status = cudaSetDevice(a->device);
  if (status == cudaSuccess) status = dispatch(scratch, *bytes, *a);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
