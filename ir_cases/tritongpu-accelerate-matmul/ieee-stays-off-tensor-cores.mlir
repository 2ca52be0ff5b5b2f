// RUN: %respell %s | triton-opt --tritongpu-accelerate-matmul | FileCheck %s
// CONTROL: = ieee => = tf32
//
// Tensor cores would round f32 operands, so an IEEE dot is left alone.
//
// CHECK-NOT: nvidia_mma
// CHECK: tt.dot

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @dot(%x: tensor<64x64xf32, #left>, %y: tensor<64x64xf32, #right>) -> tensor<64x64xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32, #b>
    %product = tt.dot %x, %y, %zero, inputPrecision = ieee : tensor<64x64xf32, #left> * tensor<64x64xf32, #right> -> tensor<64x64xf32, #b>
    tt.return %product : tensor<64x64xf32, #b>
  }
}
