// RUN: triton-opt %s -verify-diagnostics
// CONTROL: end = 32 => end = 64
//
// A range must have as many elements as its type.

tt.func @range() {
  // expected-error @below {{number of elements in returned tensor}}
  %i = tt.make_range {end = 32 : i32, start = 0 : i32} : tensor<64xi32>
  tt.return
}
