// c = a·b with K split over the grid's z. The last block to arrive at a tile adds up its parts.
#include <cuda/atomic>
#include <cuda_fp16.h>

constexpr int TILE = 8, MAX_TILES = 16, SPLITS = 3;

__device__ float parts[MAX_TILES][SPLITS][TILE][TILE];
__device__ unsigned arrivals[MAX_TILES];

extern "C" __global__ void split_k(const __half* a, const __half* b, float* c, int m, int n, int k) {
    __shared__ bool is_last;
    const int row = blockIdx.x * TILE + threadIdx.y, column = blockIdx.y * TILE + threadIdx.x;
    const int tile = blockIdx.x * gridDim.y + blockIdx.y;
    if (row < m && column < n) {
        float sum = 0;
#pragma unroll 1
        for (int depth = blockIdx.z; depth < k; depth += SPLITS) {
            sum += __half2float(a[row * k + depth]) * __half2float(b[column * k + depth]);
        }
        parts[tile][blockIdx.z][threadIdx.y][threadIdx.x] = sum;
    }
    __syncthreads();
    if (threadIdx.x == 0 && threadIdx.y == 0) {
        cuda::atomic_ref<unsigned, cuda::thread_scope_device> count(arrivals[tile]);
        is_last = count.fetch_add(1, cuda::memory_order_acq_rel) == SPLITS - 1;
        if (is_last) count.store(0, cuda::memory_order_relaxed);
    }
    __syncthreads();
    if (is_last && row < m && column < n) {
        float sum = 0;
        for (int split = 0; split < SPLITS; ++split) sum += parts[tile][split][threadIdx.y][threadIdx.x];
        c[row * n + column] = sum;
    }
}
