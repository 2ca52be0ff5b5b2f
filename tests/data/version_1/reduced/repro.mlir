// RUN: triton-opt %s '--convert-triton-gpu-to-llvm=compute-capability=90 ptx-version=84' | FileCheck %s
// BUG: 3.2 convert-triton-gpu-to-llvm: Assertion `roundingMode.has_value() && "Rounding mode must be specified for convertsions to fp8"' failed.
//
// CHECK: recode

#blocked = #triton_gpu.blocked<{sizePerThread = [2], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"triton_gpu.num-ctas" = 1 : i32, "triton_gpu.num-warps" = 4 : i32, triton_gpu.shared = 0 : i32, triton_gpu.target = "cuda:90", "triton_gpu.threads-per-warp" = 32 : i32} {
  tt.func public @recode(%arg0: tensor<256xf8E5M2, #blocked>) {
    %0 = tt.fp_to_fp %arg0 : tensor<256xf8E5M2, #blocked> -> tensor<256xf8E4M3FN, #blocked>
    tt.return
  }
}
