// RUN: %respell %s | triton-opt --patch --allocate-shared-memory | FileCheck %s
// REQUIRES: triton-3.2
// CONTROL: --patch => --cse
//
// This tile compiles, with two quadrants swapped; so it goes through a blocked layout too.
//
// CHECK: convert_layout {{.*}} -> {{.*}}#blocked>
// CHECK: local_alloc {{.*}}(tensor<128x128xbf16, #blocked>)

#mma = #ttg.nvidia_mma<{versionMajor = 3, versionMinor = 0, warpsPerCTA = [4, 1], instrShape = [16, 128, 16]}>
#shared = #ttg.shared<{vec = 8, perPhase = 1, maxPhase = 8, order = [1, 0], hasLeadingOffset = true}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:90", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @store(%x: tensor<128x128xbf16, #mma>) {
    %buffer = ttg.local_alloc %x : (tensor<128x128xbf16, #mma>) -> !tt.memdesc<128x128xbf16, #shared, #ttg.shared_memory>
    tt.return
  }
}
