// RUN: %respell %s | triton-opt --tritongpu-accelerate-matmul | FileCheck %s
// CONTROL: cuda:80 => cuda:90
//
// A lone square dot spreads four warps over both dimensions.
//
// CHECK: versionMajor = 2, versionMinor = 0, warpsPerCTA = [2, 2], {{.*}}instrShape = [16, 8]

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @dot(%x: tensor<128x64xf16, #left>, %y: tensor<64x128xf16, #right>) -> tensor<128x128xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #b>
    %product = tt.dot %x, %y, %zero : tensor<128x64xf16, #left> * tensor<64x128xf16, #right> -> tensor<128x128xf32, #b>
    tt.return %product : tensor<128x128xf32, #b>
  }
}
