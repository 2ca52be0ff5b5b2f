// RUN: %respell %s | triton-opt --tritongpu-remove-layout-conversions | FileCheck %s
// CONTROL: --tritongpu-remove-layout-conversions => --cse
//
// An accumulator takes the layout of what is added to it, so the loop holds no conversion.
//
// CHECK: scf.for
// CHECK-NOT: convert_layout
// CHECK: scf.yield

#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @accumulate(%p: tensor<1024x!tt.ptr<f32>, #b>, %n: i32) -> tensor<1024xf32, #a> {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %zero = arith.constant dense<0.0> : tensor<1024xf32, #a>
    %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %zero) -> tensor<1024xf32, #a> : i32 {
      %x = tt.load %p : tensor<1024x!tt.ptr<f32>, #b>
      %moved = ttg.convert_layout %x : tensor<1024xf32, #b> -> tensor<1024xf32, #a>
      %next = arith.addf %sum, %moved : tensor<1024xf32, #a>
      scf.yield %next : tensor<1024xf32, #a>
    }
    tt.return %total : tensor<1024xf32, #a>
  }
}
