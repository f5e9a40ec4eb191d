// The twin of the suites' collective kernel, for whole tiles. Each of a block's THREADS loads ITEMS
// items of in0 and tags of in1, puts them through the class METHOD number 0 times, and stores them to
// out0 and out1. Number 1 is zero, which the compiler cannot know. HEADER declares the class,
// and one macro below picks the call.

#include "common.cuh"

#include <cub/block/block_load.cuh>
#include <cub/block/block_store.cuh>
#include HEADER

using namespace cub;
using T = Value<In0>;
using Items = T[ITEMS];
using Tags = unsigned[ITEMS];
constexpr int TILE = THREADS * ITEMS;
constexpr unsigned NO_TAG = ~0u;

#if VALUES
using Payload = unsigned;
#define SORTED items, tags
#else
using Payload = NullType;
#define SORTED items
#endif

#if EXCHANGE && OF_WARPS
using Class = METHOD<T, ITEMS, WIDTH, ALGORITHM>;
#elif EXCHANGE
using Class = METHOD<T, THREADS, ITEMS>;
#elif (REDUCE || SCAN) && OF_WARPS
using Class = METHOD<T, WIDTH>;
#elif REDUCE || SCAN
using Class = METHOD<T, THREADS, ALGORITHM>;
#elif SORT && OF_WARPS
using Class = METHOD<T, ITEMS, WIDTH, Payload>;
#elif SORT
using Class = METHOD<T, THREADS, ITEMS, Payload>;
#elif RADIX_SORT
using Class = METHOD<T, THREADS, ITEMS, Payload, BITS>;
#elif RANK
using Class = METHOD<THREADS, 8, false>;
#elif HISTOGRAM
using Class = METHOD<unsigned, THREADS, ITEMS, 256, ALGORITHM>;
#elif DECODE
using Class = METHOD<T, THREADS, ITEMS, ITEMS>;
#elif !TRANSFER
using Class = METHOD<T, THREADS>;
#endif

template <class U>
__device__ U refreshed(U original, U last, unsigned zero, unsigned tag = 0) {
  unsigned words[2] = {}, others[2] = {};
  memcpy(words, &original, sizeof(U));
  memcpy(others, &last, sizeof(U));
  others[0] ^= tag;
  for (int word = 0; word < 2; ++word) words[word] ^= others[word] & zero;
  memcpy(&original, words, sizeof(U));
  return original;
}

template <class Stored, class Held>
__device__ void load(const Stored* tile, Held (&held)[ITEMS]) {
  Stored stored[ITEMS];
#if RANK
  LoadDirectWarpStriped(threadIdx.x, tile, stored);
#else
  BlockLoad<Stored, THREADS, ITEMS, BLOCK_LOAD_VECTORIZE>().Load(tile, stored);
#endif
  for (int item = 0; item < ITEMS; ++item) held[item] = stored[item];
}

template <class Stored, class Held>
__device__ void store(Stored* tile, const Held (&held)[ITEMS]) {
  Stored stored[ITEMS];
  for (int item = 0; item < ITEMS; ++item) stored[item] = held[item];
#if RANK
  StoreDirectWarpStriped(threadIdx.x, tile, stored);
#else
  BlockStore<Stored, THREADS, ITEMS, BLOCK_STORE_VECTORIZE>().Store(tile, stored);
#endif
}

#if TRANSFER
__global__ __launch_bounds__(THREADS) void collective(Arguments a) {
  using Load = BlockLoad<In0, THREADS, ITEMS, LOAD>;
  using Store = BlockStore<In0, THREADS, ITEMS, STORE>;
  __shared__ Load::TempStorage loading;
  __shared__ Store::TempStorage storing;
  In0 items[ITEMS];
  Load(loading).Load(a.in0 + size_t(blockIdx.x) * TILE, items);
  Store(storing).Store(a.out0 + size_t(blockIdx.x) * TILE, items);
}

#else
struct LowByte {
  __device__ unsigned Digit(unsigned tag) const { return tag & 255; }
};

__device__ void apply(Items& items, Tags& tags, bool is_last, const Arguments& a) {
  __shared__ Class::TempStorage storages[THREADS / WIDTH];
  auto& storage = storages[WIDTH == THREADS ? 0 : threadIdx.x / WIDTH];
#if SCATTER
  Class(storage).CALL(items, tags);
#elif EXCHANGE
  Class(storage).CALL(items, items);
#elif REDUCE && SEGMENTED
  items[0] = Class(storage).HeadSegmentedSum(items[0], tags[0] != NO_TAG);
#elif REDUCE && OF_WARPS
  items[0] = Class(storage).Sum(items[0]);
#if ALL_LANES
  items[0] = ShuffleIndex<WIDTH>(items[0], 0, ~0u);
#endif
#elif REDUCE
  items[0] = Class(storage).Sum(items);
#elif SCAN && OF_WARPS
  Class(storage).CALL(items[0], items[0]);
#elif SCAN
  Class(storage).CALL(items, items);
#elif SORT
  Class(storage).CALL(SORTED, cuda::std::less<T>{});
#elif RADIX_SORT
  Class(storage).Sort(SORTED);
#elif DIFFERENCE
  Items differences;
  Class(storage).CALL(items, differences, cuda::std::minus<T>{});
  for (int item = 0; item < ITEMS; ++item) items[item] = differences[item];
#elif HEADS || TAILS
  Tags heads = {}, tails = {};
#if HEADS && TAILS
  Class(storage).FlagHeadsAndTails(heads, tails, items, cuda::std::not_equal_to<T>{});
#elif HEADS
  Class(storage).FlagHeads(heads, items, cuda::std::not_equal_to<T>{});
#else
  Class(storage).FlagTails(tails, items, cuda::std::not_equal_to<T>{});
#endif
  for (int item = 0; item < ITEMS; ++item) tags[item] = heads[item] + 2 * tails[item];
#elif RANK
  Tags digits;
  int ranks[ITEMS];
  for (int item = 0; item < ITEMS; ++item) digits[item] = items[item];
  Class(storage).RankKeys(digits, ranks, LowByte{});
  for (int item = 0; item < ITEMS; ++item) tags[item] = ranks[item];
#elif HISTOGRAM
  __shared__ unsigned counts[256];
  Tags bins;
  for (int item = 0; item < ITEMS; ++item) bins[item] = items[item] & 255;
  Class(storage).Histogram(bins, counts);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += THREADS) {
    tags[0] += counts[bin];
    if (is_last) a.out1[size_t(blockIdx.x) * 256 + bin] = counts[bin];
  }
#elif DECODE
  // Number 2 is the mean length of the runs.
  unsigned len;
  Class decoder(storage, items, tags, len);
  for (unsigned first = 0; first < len; first += TILE) {
    Items decoded;
    decoder.RunLengthDecode(decoded, first);
    for (int item = 0; item < ITEMS; ++item)
      items[item] = refreshed(items[item], decoded[item], a.numbers[1]);
    if (is_last) store(a.out0 + size_t(blockIdx.x) * TILE * a.numbers[2] + first, decoded);
  }
#endif
}

__global__ __launch_bounds__(THREADS) void collective(Arguments a) {
  const size_t first = size_t(blockIdx.x) * TILE;
  const unsigned repeats = a.numbers[0], zero = a.numbers[1];
  Items given, items = {};
  Tags given_tags = {}, tags = {};
  load(a.in0 + first, given);
#if READS_TAGS
  load(a.in1 + first, given_tags);
#endif
#pragma unroll 1
  for (unsigned left = repeats; left != 0; --left) {
    for (int item = 0; item < ITEMS; ++item) {
#if WRITES_TAGS
      items[item] = refreshed(given[item], items[item], zero, tags[item]);
#else
      items[item] = refreshed(given[item], items[item], zero);
#endif
      tags[item] = given_tags[item];
    }
    apply(items, tags, left == 1, a);
#if OF_WARPS
    __syncwarp();
#else
    __syncthreads();
#endif
  }
#if REDUCE
  if (tags[0] != NO_TAG) a.out0[tags[0]] = items[0];
#elif HISTOGRAM || DECODE
  // Never stored, but it keeps the earlier repeats from being dropped.
  if (zero != 0) store(a.out0 + first, items);
#else
#if WRITES_ITEMS
  store(a.out0 + first, items);
#endif
#if WRITES_TAGS
  store(a.out1 + first, tags);
#endif
#endif
}
#endif

static cudaError_t dispatch(void* scratch, size_t&, const Arguments& a) {
  if (scratch != nullptr) collective<<<a.len / TILE, THREADS, 0, a.stream>>>(a);
  return cudaGetLastError();
}
