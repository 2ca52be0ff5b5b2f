// RUN: %respell %s | triton-opt --tritongpu-remove-layout-conversions | FileCheck %s
// CONTROL: 1024 => 1
//
// A large load keeps its coalesced layout, and its result is converted.
//
// CHECK: %[[X:[^ ]+]] = tt.load
// CHECK: convert_layout %[[X]]

#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @anchored(%base: !tt.ptr<f32>) -> tensor<1024xf32, #a> {
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #b>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #b>
    %p = tt.addptr %bases, %i : tensor<1024x!tt.ptr<f32>, #b>, tensor<1024xi32, #b>
    %x = tt.load %p : tensor<1024x!tt.ptr<f32>, #b>
    %moved = ttg.convert_layout %x : tensor<1024xf32, #b> -> tensor<1024xf32, #a>
    tt.return %moved : tensor<1024xf32, #a>
  }
}
