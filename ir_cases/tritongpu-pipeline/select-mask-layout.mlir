// RUN: %respell %s | triton-opt --tritongpu-pipeline=num-stages=2 | FileCheck %s
// REQUIRES: before-3.3
// BUG: 3.0-3.2 tritongpu-pipeline: 'arith.select' op expected condition type
// SOURCE: https://github.com/triton-lang/triton/issues/4739
//
// The copy moves to a wider layout. The select that restores `other` must use the load's own mask, not the copy's.
//
// CHECK: arith.select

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
