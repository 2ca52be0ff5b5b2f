// RUN: triton-opt %s --tritonamdgpu-accelerate-matmul=gfx-arch=gfx942 | FileCheck %s
// REQUIRES: since-3.8
// CONTROL: tensor<16x => tensor<32x
//
// With 16 rows, the smaller instruction wastes nothing.
//
// CHECK: amd_mfma<{{.*}}instrShape = [16, 16, 16]

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [4, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @dot(%x: tensor<16x64xf16, #left>, %y: tensor<64x128xf16, #right>) -> tensor<16x128xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<16x128xf32, #b>
    %product = tt.dot %x, %y, %zero : tensor<16x64xf16, #left> * tensor<64x128xf16, #right> -> tensor<16x128xf32, #b>
    tt.return %product : tensor<16x128xf32, #b>
  }
}
