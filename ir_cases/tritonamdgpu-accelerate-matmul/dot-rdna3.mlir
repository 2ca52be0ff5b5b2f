// RUN: triton-opt %s --tritonamdgpu-accelerate-matmul=gfx-arch=gfx1100 | FileCheck %s
// REQUIRES: since-3.8
// CONTROL: gfx1100 => gfx1201
//
// A lane of RDNA 3 holds a whole row of 16 of each operand. One of RDNA 4 holds half.
//
// CHECK: amd_wmma<{version = 1
// CHECK: tt.dot {{.*}}kWidth = 16

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [2, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx1100", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @dot(%x: tensor<128x64xf16, #left>, %y: tensor<64x128xf16, #right>) -> tensor<128x128xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #b>
    %product = tt.dot %x, %y, %zero : tensor<128x64xf16, #left> * tensor<64x128xf16, #right> -> tensor<128x128xf32, #b>
    tt.return %product : tensor<128x128xf32, #b>
  }
}
