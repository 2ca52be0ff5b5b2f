// RUN: %respell %s | triton-opt --patch --tritongpu-pipeline=num-stages=2 | FileCheck %s
// REQUIRES: before-3.3
// CONTROL: num_stages = 2 => num_stages = 1
//
// The mask is converted back for the select, and the loop keeps its async copy.
//
// CHECK: scf.for
// CHECK: %[[MASK:[^ ]+]] = {{.*}}convert_layout {{.*}}xi1
// CHECK-NEXT: arith.select %[[MASK]]
// CHECK: async_copy_global_to_local

#b = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @copy(%p: tensor<64x!tt.ptr<f32>, #b> {tt.divisibility = 16 : i32, tt.contiguity = 64 : i32}, %mask: tensor<64xi1, #b> {tt.constancy = 16 : i32}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %other = arith.constant dense<2.0> : tensor<64xf32, #b>
    scf.for %i = %c0 to %n step %c1 : i32 {
      %x = tt.load %p, %mask, %other : tensor<64x!tt.ptr<f32>, #b>
      tt.store %p, %x : tensor<64x!tt.ptr<f32>, #b>
    } {tt.num_stages = 2 : i32}
    tt.return
  }
}
