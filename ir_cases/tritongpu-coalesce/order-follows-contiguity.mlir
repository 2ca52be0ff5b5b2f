// RUN: %respell %s | triton-opt --tritongpu-coalesce | FileCheck %s
// CONTROL: dense<[1, 64]> => dense<[64, 1]>
//
// Lanes are laid along the dimension in which addresses are contiguous.
//
// CHECK: #[[ROWS:blocked[0-9]*]] = {{.*}}sizePerThread = [1, 4], {{.*}}order = [1, 0]
// CHECK: tt.load {{.*}}#[[ROWS]]>

#b = #ttg.blocked<{sizePerThread = [1, 1], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @load(%p: tensor<64x64x!tt.ptr<f32>, #b> {tt.contiguity = dense<[1, 64]> : tensor<2xi32>, tt.divisibility = dense<[16, 16]> : tensor<2xi32>, tt.constancy = dense<[1, 1]> : tensor<2xi32>}) -> tensor<64x64xf32, #b> {
    %x = tt.load %p : tensor<64x64x!tt.ptr<f32>, #b>
    tt.return %x : tensor<64x64xf32, #b>
  }
}
