// RUN: triton-opt %s --tritongpu-accelerate-matmul | FileCheck %s
// REQUIRES: since-3.3
// CONTROL: tensor<32x => tensor<64x
//
// tcgen05 needs 64 rows. With fewer, the dot falls back on Ampere's instruction.
//
// CHECK: versionMajor = 2
// CHECK-NOT: tc_gen5_mma

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @dot(%x: tensor<32x64xf16, #left>, %y: tensor<64x128xf16, #right>) -> tensor<32x128xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<32x128xf32, #b>
    %product = tt.dot %x, %y, %zero : tensor<32x64xf16, #left> * tensor<64x128xf16, #right> -> tensor<32x128xf32, #b>
    tt.return %product : tensor<32x128xf32, #b>
  }
}
