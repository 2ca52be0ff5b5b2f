// RUN: triton-opt %s --tritonamdgpu-optimize-epilogue | FileCheck %s
// REQUIRES: since-3.6
// CONTROL: --tritonamdgpu-optimize-epilogue => --cse
//
// The product is stored from the layout that it was computed in, so the addresses are converted and the data is not.
//
// CHECK: tt.store {{.*}}!tt.ptr<f32>, #mma>

#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 2], instrShape = [32, 32, 8], isTransposed = false}>
#b = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @store(%out: tensor<64x64x!tt.ptr<f32>, #b>, %product: tensor<64x64xf32, #mfma>) {
    %rows = ttg.convert_layout %product : tensor<64x64xf32, #mfma> -> tensor<64x64xf32, #b>
    tt.store %out, %rows : tensor<64x64x!tt.ptr<f32>, #b>
    tt.return
  }
}
