// RUN: %respell %s | triton-opt --tritongpu-remove-layout-conversions | FileCheck %s
// CONTROL: --tritongpu-remove-layout-conversions => --cse
//
// Converting around an elementwise op and back again is no conversion at all.
//
// CHECK-LABEL: @round_trip
// CHECK-NOT: convert_layout
// CHECK: tt.return

#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @round_trip(%x: tensor<1024xf32, #a>) -> tensor<1024xf32, #a> {
    %there = ttg.convert_layout %x : tensor<1024xf32, #a> -> tensor<1024xf32, #b>
    %sum = arith.addf %there, %there : tensor<1024xf32, #b>
    %back = ttg.convert_layout %sum : tensor<1024xf32, #b> -> tensor<1024xf32, #a>
    tt.return %back : tensor<1024xf32, #a>
  }
}
