// RUN: triton-opt --patch %s --allocate-shared-memory | FileCheck %s
// REQUIRES: triton-3.3
// CONTROL: --patch => --cse
//
// The tile is converted to a blocked layout before it is stored.
//
// CHECK: convert_layout {{.*}} -> {{.*}}#blocked>
// CHECK: local_alloc {{.*}}(tensor<64x64xbf16, #blocked>)

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [8, 1], instrShape = [16, 32, 16]}>
#shared = #ttg.nvmma_shared<{swizzlingByteWidth = 128, transposed = false, elementBitWidth = 16}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 8 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @store(%x: tensor<64x64xbf16, #mma>) {
    %buffer = ttg.local_alloc %x : (tensor<64x64xbf16, #mma>) -> !ttg.memdesc<64x64xbf16, #shared, #ttg.shared_memory>
    tt.return
  }
}
