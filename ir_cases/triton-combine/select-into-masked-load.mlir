// RUN: triton-opt %s --triton-combine --canonicalize | FileCheck %s
// CONTROL: --triton-combine => --cse
//
// A select on the load's own condition becomes the load's `other`.
//
// CHECK: tt.load %{{[^,]+}}, %{{[^,]+}}, %{{[^ ]+}} :
// CHECK-NOT: arith.select

tt.func @load_or(%p: tensor<64x!tt.ptr<f32>>, %wanted: i1, %other: tensor<64xf32>) -> tensor<64xf32> {
  %mask = tt.splat %wanted : i1 -> tensor<64xi1>
  %x = tt.load %p, %mask : tensor<64x!tt.ptr<f32>>
  %chosen = arith.select %wanted, %x, %other : tensor<64xf32>
  tt.return %chosen : tensor<64xf32>
}
