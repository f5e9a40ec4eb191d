// One PE of NVSHMEM that puts to itself, in the loop of the kernel that it is compared with.

#include <nvshmem.h>
#include <nvshmemx.h>

#include "shim.h"

enum Group : uint32_t { THREAD, WARP, BLOCK };

static char* source;
static char* target;
static uint64_t* arrivals;

template <Group GROUP, bool SIGNALS>
__global__ __launch_bounds__(1024) void put(char* to, const char* from, uint64_t* signal, Puts puts) {
  uint32_t group = GROUP == THREAD ? threadIdx.x
                   : GROUP == WARP ? (blockIdx.x * blockDim.x + threadIdx.x) / 32
                                   : blockIdx.x;
  size_t offset = group % puts.slots * puts.bytes, bytes = puts.bytes;
  to += offset;
  from += offset;
  for (uint32_t iteration = 0; iteration < puts.iterations; ++iteration) {
    constexpr int ADD = NVSHMEM_SIGNAL_ADD;
    if constexpr (SIGNALS) {
      if constexpr (GROUP == THREAD) nvshmem_putmem_signal_nbi(to, from, bytes, signal, 1, ADD, 0);
      if constexpr (GROUP == WARP) nvshmemx_putmem_signal_nbi_warp(to, from, bytes, signal, 1, ADD, 0);
      if constexpr (GROUP == BLOCK) nvshmemx_putmem_signal_nbi_block(to, from, bytes, signal, 1, ADD, 0);
    } else {
      if constexpr (GROUP == THREAD) nvshmem_putmem_nbi(to, from, bytes, 0);
      if constexpr (GROUP == WARP) nvshmemx_putmem_nbi_warp(to, from, bytes, 0);
      if constexpr (GROUP == BLOCK) nvshmemx_putmem_nbi_block(to, from, bytes, 0);
    }
    if (puts.waits_for_each) {
      nvshmem_quiet();
    } else {
      __syncthreads();
    }
  }
  if (!puts.waits_for_each && threadIdx.x == 0) nvshmem_quiet();
}

static const char* why(cudaError_t status) {
  return status == cudaSuccess ? nullptr : cudaGetErrorString(status);
}

const char* warpsmith_start(int device, size_t bytes, char** from, char** to) {
  if (const char* error = why(cudaSetDevice(device))) return error;
  nvshmem_init();
  if (nvshmem_n_pes() != 1) return "it did not start with one PE";
  *from = source = static_cast<char*>(nvshmem_malloc(bytes));
  *to = target = static_cast<char*>(nvshmem_malloc(bytes));
  arrivals = static_cast<uint64_t*>(nvshmem_calloc(1, sizeof *arrivals));
  return source && target && arrivals ? nullptr : "its heap is too small";
}

const char* warpsmith_put(int device, cudaStream_t stream, const Puts* puts) {
  if (const char* error = why(cudaSetDevice(device))) return error;
  void (*kernels[3][2])(char*, const char*, uint64_t*, Puts) = {
      {put<THREAD, false>, put<THREAD, true>},
      {put<WARP, false>, put<WARP, true>},
      {put<BLOCK, false>, put<BLOCK, true>},
  };
  auto kernel = kernels[puts->group][puts->signals];
  kernel<<<puts->blocks, puts->threads, 0, stream>>>(target, source, arrivals, *puts);
  return why(cudaGetLastError());
}

const char* warpsmith_stop(int device) {
  if (const char* error = why(cudaSetDevice(device))) return error;
  nvshmem_free(arrivals);
  nvshmem_free(target);
  nvshmem_free(source);
  nvshmem_finalize();
  return nullptr;
}
