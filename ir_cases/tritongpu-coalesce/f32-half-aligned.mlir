// RUN: %respell %s | triton-opt --tritongpu-coalesce | FileCheck %s
// CONTROL: = 8 : i32 => = 16 : i32
//
// Eight bytes of alignment allow only two f32 at a time.
//
// CHECK: #[[WIDE:blocked[0-9]*]] = {{.*}}sizePerThread = [2]
// CHECK: tt.load {{.*}}!tt.ptr<f32>, #[[WIDE]]>

#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @load(%base: !tt.ptr<f32> {tt.divisibility = 8 : i32}) -> tensor<1024xf32, #b> {
    %i = tt.make_range {end = 1024 : i32, start = 0 : i32} : tensor<1024xi32, #b>
    %bases = tt.splat %base : !tt.ptr<f32> -> tensor<1024x!tt.ptr<f32>, #b>
    %p = tt.addptr %bases, %i : tensor<1024x!tt.ptr<f32>, #b>, tensor<1024xi32, #b>
    %x = tt.load %p : tensor<1024x!tt.ptr<f32>, #b>
    tt.return %x : tensor<1024xf32, #b>
  }
}
