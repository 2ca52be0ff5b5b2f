// RUN: triton-opt %s --triton-tensor-memory-allocation | FileCheck %s
// REQUIRES: since-3.6
// CONTROL: tmem_load %first => tmem_load %second
//
// Two live accumulators lie side by side. Once the first is dead, the second takes its columns.
//
// CHECK: ttg.tensor_memory_size = 256
// CHECK: tensor_memory_col_offset = 0
// CHECK: tensor_memory_col_offset = 128

#tmem = #ttng.tensor_memory_encoding<blockM = 128, blockN = 128, colStride = 1>
!accumulator = !ttg.memdesc<128x128xf32, #tmem, #ttng.tensor_memory, mutable>
#rows = #ttg.blocked<{sizePerThread = [1, 128], threadsPerWarp = [32, 1], warpsPerCTA = [4, 1], order = [0, 1]}>
module attributes {"ttg.num-ctas" = 1 : i32, "ttg.num-warps" = 4 : i32, ttg.shared = 0 : i32, ttg.target = "cuda:100", "ttg.threads-per-warp" = 32 : i32} {
  tt.func @two(%x: tensor<128x128xf32, #rows>) -> tensor<128x128xf32, #rows> {
    %first = ttng.tmem_alloc %x : (tensor<128x128xf32, #rows>) -> !accumulator
    %second = ttng.tmem_alloc %x : (tensor<128x128xf32, #rows>) -> !accumulator
    %y = ttng.tmem_load %first : !accumulator -> tensor<128x128xf32, #rows>
    tt.return %y : tensor<128x128xf32, #rows>
  }
}
