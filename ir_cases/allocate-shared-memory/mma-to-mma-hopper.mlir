// RUN: %respell %s | triton-opt --allocate-shared-memory | FileCheck %s
// CONTROL: --allocate-shared-memory => --cse
// BUG: 3.0-3.1 allocate-shared-memory: mma -> mma layout conversion is only supported on Ampere
// SOURCE: https://github.com/triton-lang/triton/pull/4492
//
// Two Hopper MMA layouts with different warp shapes convert through shared memory.
//
// CHECK: convert_layout {{.*}}allocation.offset = 0

#rows = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 32, 16]}>
#tiles = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 2], instrShape = [16, 32, 16]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @convert(%x: tensor<64x64xf32, #rows>, %p: tensor<64x64x!tt.ptr<f32>, #tiles>) {
    %moved = ttg.convert_layout %x : tensor<64x64xf32, #rows> -> tensor<64x64xf32, #tiles>
    tt.store %p, %moved : tensor<64x64x!tt.ptr<f32>, #tiles>
    tt.return
  }
}
