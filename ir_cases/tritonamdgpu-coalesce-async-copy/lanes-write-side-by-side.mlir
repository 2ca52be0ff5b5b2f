// RUN: triton-opt %s --tritonamdgpu-coalesce-async-copy=gfx-arch=gfx950 | FileCheck %s
// REQUIRES: since-3.8
// CONTROL: contiguity = 1 => contiguity = 4
//
// A copy writes a warp's elements side by side. Where a lane can load only one at a time, it may hold no run of them.
//
// CHECK: #[[SINGLE:blocked[0-9]*]] = {{.*}}sizePerThread = [1]
// CHECK: ttg.async_copy_global_to_local {{.*}}#[[SINGLE]]>

#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [64], warpsPerCTA = [4], order = [0]}>
#shared = #ttg.swizzled_shared<{vec = 1, perPhase = 1, maxPhase = 1, order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx950", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @copy(%from: tensor<1024x!tt.ptr<f32>, #b> {tt.contiguity = 1 : i32, tt.divisibility = 16 : i32}, %to: !ttg.memdesc<1024xf32, #shared, #ttg.shared_memory, mutable>) {
    %token = ttg.async_copy_global_to_local %from, %to : tensor<1024x!tt.ptr<f32>, #b> -> <1024xf32, #shared, #ttg.shared_memory, mutable>
    tt.return
  }
}
