// c = a·b in clusters of 2×2 blocks. Each block loads half of its tile of A for its row of the
// cluster, and half of its tile of B for its column. Every instruction comes from NVIDIA's headers.
#include <cooperative_groups.h>
#include <cuda.h>
#include <cuda/ptx>
#include <cuda_fp16.h>

namespace ptx = cuda::ptx;

constexpr int TILE = 16, HALF = TILE / 2, STAGES = 2;

extern "C" __global__ void __cluster_dims__(2, 2, 1)
multicast(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float* c, int m, int n, int k) {
    __shared__ alignas(128) __half a_tiles[STAGES][TILE][TILE], b_tiles[STAGES][TILE][TILE];
    __shared__ uint64_t full[STAGES], empty[STAGES];
    const auto cluster = cooperative_groups::this_cluster();
    const int x = cluster.block_index().x, y = cluster.block_index().y, rank = cluster.block_rank();
    const int row = blockIdx.x * TILE, column = blockIdx.y * TILE, steps = (k + TILE - 1) / TILE;
    const uint16_t same_rows = 0b0101 << x, same_columns = 0b0011 << 2 * y;
    const bool is_leader = threadIdx.x == 0 && threadIdx.y == 0;

    if (is_leader) {
        for (int stage = 0; stage < STAGES; ++stage) {
            ptx::mbarrier_init(&full[stage], 1);
            ptx::mbarrier_init(&empty[stage], 3);  // this block, and the two that it loads for
        }
        ptx::fence_proxy_async();
    }
    cluster.sync();

    const auto wait = [](uint64_t* barrier, int round) {
        while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, round % 2)) {}
    };
    const auto load = [&](int step) {
        const int stage = step % STAGES;
        if (step >= STAGES) wait(&empty[stage], step / STAGES - 1);
        ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, &full[stage],
                                       sizeof a_tiles[0] + sizeof b_tiles[0]);
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, a_tiles[stage][y * HALF], &a,
                                  {step * TILE, row + y * HALF}, &full[stage], same_rows);
        ptx::cp_async_bulk_tensor(ptx::space_cluster, ptx::space_global, b_tiles[stage][x * HALF], &b,
                                  {step * TILE, column + x * HALF}, &full[stage], same_columns);
    };

    float sum = 0;
    if (is_leader) load(0);
#pragma unroll 1
    for (int step = 0; step < steps; ++step) {
        const int stage = step % STAGES;
        if (is_leader && step + 1 < steps) load(step + 1);
        wait(&full[stage], step / STAGES);
#pragma unroll 1
        for (int depth = 0; depth < TILE; ++depth) {
            sum += __half2float(a_tiles[stage][threadIdx.y][depth]) * __half2float(b_tiles[stage][threadIdx.x][depth]);
        }
        ptx::fence_proxy_async();
        __syncthreads();
        if (is_leader) {
            for (int loader : {rank, rank ^ 1, rank ^ 2}) {
                ptx::mbarrier_arrive(ptx::sem_release, ptx::scope_cluster, ptx::space_cluster,
                                     cluster.map_shared_rank(&empty[stage], loader));
            }
        }
    }
    if (row + threadIdx.y < m && column + threadIdx.x < n) c[(row + threadIdx.y) * n + column + threadIdx.x] = sum;
    cluster.sync();
}
