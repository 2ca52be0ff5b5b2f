// RUN: triton-opt %s --allocate-shared-memory --convert-triton-gpu-to-llvm=compute-capability=90 | FileCheck %s
// CONTROL: capability=90 => capability=80
// REQUIRES: since-3.3
// BUG: 3.3 convert-triton-gpu-to-llvm: enough rows
//
// Eight warps on 64 rows: the second warp group repeats the first.
//
// CHECK: stmatrix

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 64, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @store(%x: tensor<64x64xbf16, #mma>) {
    %buffer = ttg.local_alloc %x : (tensor<64x64xbf16, #mma>) -> !ttg.memdesc<64x64xbf16, #shared, #ttg.shared_memory>
    tt.return
  }
}
