// RUN: %respell %s | triton-opt --patch --allocate-shared-memory | FileCheck %s
// REQUIRES: before-3.2
// CONTROL: [4, 2] => [8, 1]
//
// The conversion goes through a blocked layout.
//
// CHECK: convert_layout {{.*}}#mma{{[0-9]*}}> -> {{.*}}#blocked>
// CHECK: convert_layout {{.*}}#blocked> -> {{.*}}#mma

#rows = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 32, 16]}>
#tiles = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 2], instrShape = [16, 32, 16]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @convert(%x: tensor<64x64xf32, #rows>, %p: tensor<64x64x!tt.ptr<f32>, #tiles>) {
    %moved = ttg.convert_layout %x : tensor<64x64xf32, #rows> -> tensor<64x64xf32, #tiles>
    tt.store %p, %moved : tensor<64x64x!tt.ptr<f32>, #tiles>
    tt.return
  }
}
