// What every unit of the CUB shim shares. A unit is one `dispatch` for one choice of macros: the
// operands' types, the COUNT type, the METHOD of CUB that is called, and those that its file names.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cuda/functional>
#include <cuda/std/functional>
#include <cuda/std/type_traits>

#include <cstdint>
#include <cstring>

struct alignas(16) Bytes32 {
  uint4 halves[2];
};

using In0 = IN0;
using In1 = IN1;
using In2 = IN2;
using In3 = IN3;
using Out0 = OUT0;
using Out1 = OUT1;
using Out2 = OUT2;
using Out3 = OUT3;
using Count = COUNT;

// 16-bit floats are computed in float, as they are by the kernels that the shim is compared with.
template <class T>
using Value = cuda::std::conditional_t<
    cuda::std::is_same_v<T, __half> || cuda::std::is_same_v<T, __nv_bfloat16>, float, T>;

// Field for field the `Arguments` of prepared.rs.
struct Arguments {
  cudaStream_t stream;
  const In0* in0;
  const In1* in1;
  const In2* in2;
  const In3* in3;
  Out0* out0;
  Out1* out1;
  Out2* out2;
  Out3* out3;
  long long numbers[4];
  long long len;
  int device;

  // The item whose bits a number holds.
  template <class T>
  T item(int number) const {
    T item{};
    std::memcpy(&item, numbers + number, sizeof item < 8 ? sizeof item : 8);
    return item;
  }
};
static_assert(sizeof(Arguments) == 120);

// CUB's convention: without scratch, only says how many bytes of it the call needs.
static cudaError_t dispatch(void* scratch, size_t& bytes, const Arguments& a);

// Returns null, or the name of the error.
extern "C" __attribute__((visibility("default"))) const char* warpsmith_run(
    void* scratch, size_t* bytes, const Arguments* a) {
  cudaError_t status = cudaSetDevice(a->device);
  if (status == cudaSuccess) status = dispatch(scratch, *bytes, *a);
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}
