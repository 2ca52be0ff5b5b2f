// RUN: %respell %s | triton-opt --tritongpu-remove-layout-conversions | FileCheck %s
// CONTROL: --tritongpu-remove-layout-conversions => --cse
//
// A conversion moves above an extension, where it carries half the bytes.
//
// CHECK: convert_layout {{.*}}tensor<1024xf16
// CHECK: arith.extf

#a = #ttg.blocked<{sizePerThread = [1], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
#b = #ttg.blocked<{sizePerThread = [4], threadsPerWarp = [32], warpsPerCTA = [4], order = [0]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "cuda:80", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @widen(%x: tensor<1024xf16, #a>) -> tensor<1024xf32, #b> {
    %wide = arith.extf %x : tensor<1024xf16, #a> to tensor<1024xf32, #a>
    %moved = ttg.convert_layout %wide : tensor<1024xf32, #a> -> tensor<1024xf32, #b>
    tt.return %moved : tensor<1024xf32, #b>
  }
}
