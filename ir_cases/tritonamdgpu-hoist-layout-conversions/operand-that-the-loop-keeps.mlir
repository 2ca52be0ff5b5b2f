// RUN: triton-opt %s --tritonamdgpu-hoist-layout-conversions | FileCheck %s
// REQUIRES: since-3.6
// CONTROL: --tritonamdgpu-hoist-layout-conversions => --cse
//
// An operand that is loaded once, as attention's queries are, is converted once.
//
// CHECK: ttg.convert_layout
// CHECK: scf.for
// CHECK-NEXT: tt.dot

#mfma = #ttg.amd_mfma<{version = 3, warpsPerCTA = [2, 2], instrShape = [32, 32, 8], isTransposed = false}>
#b = #ttg.blocked<{sizePerThread = [1, 4], threadsPerWarp = [4, 16], warpsPerCTA = [4, 1], order = [1, 0]}>
#left = #ttg.dot_op<{opIdx = 0, parent = #mfma, kWidth = 4}>
#right = #ttg.dot_op<{opIdx = 1, parent = #mfma, kWidth = 4}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.target = "hip:gfx942", "ttg.threads-per-warp" = 64 : i32} {
  tt.func @loop(%q: tensor<64x64x!tt.ptr<f16>, #b>, %k: tensor<64x64xf16, #right>, %one: i32, %n: i32) -> tensor<64x64xf32, #mfma> {
    %zero = arith.constant dense<0.0> : tensor<64x64xf32, #mfma>
    %loaded = tt.load %q : tensor<64x64x!tt.ptr<f16>, #b>
    %total = scf.for %i = %one to %n step %one iter_args(%sum = %zero) -> tensor<64x64xf32, #mfma> : i32 {
      %x = ttg.convert_layout %loaded : tensor<64x64xf16, #b> -> tensor<64x64xf16, #left>
      %next = tt.dot %x, %k, %sum : tensor<64x64xf16, #left> * tensor<64x64xf16, #right> -> tensor<64x64xf32, #mfma>
      scf.yield %next : tensor<64x64xf32, #mfma>
    }
    tt.return %total : tensor<64x64xf32, #mfma>
  }
}
