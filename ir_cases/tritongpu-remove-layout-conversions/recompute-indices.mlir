// RUN: %respell %s | triton-opt --tritongpu-remove-layout-conversions | FileCheck %s
// CONTROL: --tritongpu-remove-layout-conversions => --cse
//
// Indices are cheaper to compute again in the other layout than to convert.
//
// CHECK-LABEL: @indices
// CHECK-NOT: convert_layout
// CHECK: tt.make_range
// CHECK-NOT: convert_layout

#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @indices(%start: i32) -> tensor<1024xi32, #b> {
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #a>
    %starts = tt.splat %start : i32 -> tensor<1024xi32, #a>
    %sum = arith.addi %i, %starts : tensor<1024xi32, #a>
    %moved = ttg.convert_layout %sum : tensor<1024xi32, #a> -> tensor<1024xi32, #b>
    tt.return %moved : tensor<1024xi32, #b>
  }
}
