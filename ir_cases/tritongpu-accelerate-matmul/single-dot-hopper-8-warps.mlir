// RUN: %respell %s | triton-opt --tritongpu-accelerate-matmul | FileCheck %s
// CONTROL: cuda:90 => cuda:80
//
// Two warp groups split a tall tile by rows.
//
// CHECK: versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], {{.*}}instrShape = [16, 128, 16]
// CHECK: dot {{.*}} : !{{.*}}memdesc

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [1, 32], warpsPerCTA = [8, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #b}>
#right = #ttg.dot_op<{opIdx = 1, parent = #b}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @dot(%x: tensor<128x64xf16, #left>, %y: tensor<64x128xf16, #right>) -> tensor<128x128xf32, #b> {
    %zero = arith.constant dense<0.0> : tensor<128x128xf32, #b>
    %product = tt.dot %x, %y, %zero : tensor<128x64xf16, #left> * tensor<64x128xf16, #right> -> tensor<128x128xf32, #b>
    tt.return %product : tensor<128x128xf32, #b>
  }
}
