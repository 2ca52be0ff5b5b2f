// RUN: triton-opt %s -split-input-file -canonicalize | FileCheck %s
// CONTROL: -canonicalize => -cse
//
// A mask that is always true goes, and a store whose mask is always false goes with it.
//
// CHECK-LABEL: @always
// CHECK: tt.load %{{[^, ]+}} :
// CHECK-LABEL: @never
// CHECK-NEXT: tt.return

tt.func @always(%p: tensor<64x!tt.ptr<f32>>) -> tensor<64xf32> {
  %mask = arith.constant dense<true> : tensor<64xi1>
  %x = tt.load %p, %mask : tensor<64x!tt.ptr<f32>>
  tt.return %x : tensor<64xf32>
}

// -----

tt.func @never(%p: tensor<64x!tt.ptr<f32>>, %x: tensor<64xf32>) {
  %mask = arith.constant dense<false> : tensor<64xi1>
  tt.store %p, %x, %mask : tensor<64x!tt.ptr<f32>>
  tt.return
}
