
// The loop in which all threads of a block call a kernel together. backend/program.rs defines the names that launch.cuh
// lists, and TEAM_LANES.

extern "C" __global__ void __launch_bounds__(TEAM_LANES)
ENTRY(const __grid_constant__ Arguments arguments, u64 count, Planes) {
    // This lets the compiler drop the check of an index that is the lane.
    __builtin_assume(threadIdx.x < TEAM_LANES);
#pragma unroll 1
    for (u64 team = blockIdx.x; team < count; team += gridDim.x) call_kernel(arguments, team);
}
