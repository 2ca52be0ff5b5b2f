// RUN: %respell %s | triton-opt --allocate-shared-memory --convert-triton-gpu-to-llvm=compute-capability=90 | FileCheck %s
// REQUIRES: triton-3.2
// BUG: 3.2 convert-triton-gpu-to-llvm: getTotalOutDimSize() == std::accumulate
// SOURCE: https://github.com/triton-lang/triton/issues/5265
//
// The old address layout has 8192 points here and is reshaped to 2048.
//
// CHECK: stmatrix

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 2], instrShape = [16, 32, 16]}>
#shared = #ttg.shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0], hasLeadingOffset = true}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @store(%x: tensor<64x64xbf16, #mma>) {
    %buffer = ttg.local_alloc %x : (tensor<64x64xbf16, #mma>) -> !tt.memdesc<64x64xbf16, #shared, #ttg.shared_memory>
    tt.return
  }
}
