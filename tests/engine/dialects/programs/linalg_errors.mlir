func.func @main(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>, %c: tensor<2x5xf32>) {
  // refused: dimension 1 of operand 0 is 3, but dimension 0 of operand 1 is 4
  %y = linalg.matmul ins(%a, %b : tensor<2x3xf32>, tensor<4x5xf32>)
    outs(%c : tensor<2x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @main(%a: tensor<2x?xf32>, %b: tensor<4x5xf32>, %c: tensor<2x5xf32>) {
  // fails: dimension 0 of operand 1 is 4, but must be 3
  %y = linalg.matmul ins(%a, %b : tensor<2x?xf32>, tensor<4x5xf32>)
    outs(%c : tensor<2x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @main(%a: tensor<?xf32>, %b: tensor<?x5xf32>, %c: tensor<2x5xf32>) {
  // refused: operand 0 must have rank 2, not 1
  %y = linalg.matmul ins(%a, %b : tensor<?xf32>, tensor<?x5xf32>)
    outs(%c : tensor<2x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @main(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>, %c: tensor<2x5xf32>) {
  // refused: indexing_maps is missing
  %y = linalg.contract ins(%a, %b : tensor<2x3xf32>, tensor<3x5xf32>)
    outs(%c : tensor<2x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @main(%a: tensor<1x5x2xf32>, %b: tensor<3x2x4xf32>, %c: tensor<1x4x4xf32>) {
  // refused: reaches outside dimension 1 of operand 0
  %y = linalg.conv_1d_nwc_wcf ins(%a, %b : tensor<1x5x2xf32>, tensor<3x2x4xf32>)
    outs(%c : tensor<1x4x4xf32>) -> tensor<1x4x4xf32>
  return
}

// -----

func.func @main(%a: tensor<1x5x2xf32>, %b: tensor<3x2x4xf32>, %c: tensor<1x3x4xf32>) {
  // refused: strides must be positive
  %y = linalg.conv_1d_nwc_wcf {strides = dense<0> : tensor<1xi64>}
    ins(%a, %b : tensor<1x5x2xf32>, tensor<3x2x4xf32>)
    outs(%c : tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  return
}

// -----

func.func @main(%a: tensor<1x5x2xf32>, %b: tensor<3x2x4xf32>, %c: tensor<1x3x4xf32>) {
  // refused: reaches outside dimension 1
  %y = linalg.conv_1d_nwc_wcf {dilations = dense<9223372036854775807> : tensor<1xi64>}
    ins(%a, %b : tensor<1x5x2xf32>, tensor<3x2x4xf32>)
    outs(%c : tensor<1x3x4xf32>) -> tensor<1x3x4xf32>
  return
}

// -----

func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // refused: exp takes 1 inputs, not 2
  %y = linalg.elementwise <exp> ins(%a, %b : tensor<2xf32>, tensor<2xf32>)
    outs(%c : tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%a: tensor<2xf32>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // refused: not hypot
  %y = linalg.elementwise <hypot> ins(%a, %b : tensor<2xf32>, tensor<2xf32>)
    outs(%c : tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

// refused: before bufferization
func.func @main(%a: memref<2xf32>) {
  linalg.abs ins(%a : memref<2xf32>) outs(%a : memref<2xf32>)
  return
}

// -----

func.func @main() {
  // refused: before bufferization
  %a = memref.alloc() : memref<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: reaches outside dimension 0 of operand 0
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i + 1)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: reaches outside dimension 0 of operand 0
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (2 - i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // fails: an index is outside [0, 4)
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i mod 3 + 2)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // fails: an index is outside [0, 4)
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> ((i - 1) floordiv 2)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: divides by 0
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 0)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: has 1 indexing maps for 2 operands
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: operand 0 has rank 1, but its indexing map has 2 results
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i, i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: without symbols
  %y = linalg.generic {indexing_maps = [affine_map<(i)[s] -> (i + s)>, affine_map<(i)[s] -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: no operand gives loop 1 its size
  %y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i + j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: has 0 iterator types for 1 loops
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = []} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: must yield 1 values, not 2
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    linalg.yield %a, %b : f32, f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: output 0 holds f32, but is given f64
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %w = arith.extf %a : f32 to f64
    linalg.yield %w : f64
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    // refused: dimension 1 is out of range for rank 1
    %i = linalg.index 1 : index
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    // refused: cannot make a tensor for each element
    %t = tensor.from_elements %a : tensor<1xf32>
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %i = linalg.index 0 : index
    %n = arith.fptosi %a : f32 to i64
    %k = arith.index_cast %n : i64 to index
    %at = arith.addi %i, %k : index
    // fails: an index is outside [0, 4)
    %e = tensor.extract %x[%at] : tensor<4xf32>
    linalg.yield %e : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  %y = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i)>],
      iterator_types = ["parallel"]} ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) {
  ^bb0(%a: f32, %b: f32):
    %small = arith.cmpf olt, %a, %b : f32
    // fails: the elements must be small
    cf.assert %small, "the elements must be small"
    linalg.yield %a : f32
  } -> tensor<4xf32>
  return
}

// -----

func.func @main() {
  // refused: must be in the region of a linalg op
  %i = linalg.index 0 : index
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  // refused: dimension 0 is used twice
  %y = linalg.transpose ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) permutation = [0, 0]
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  // refused: dimension 2 is out of range for rank 2
  %y = linalg.reduce { arith.addf } ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) dimensions = [2]
  return
}

// -----

func.func @main(%x: tensor<2x2xf32>) {
  // refused: dimension 2 is out of range for rank 2
  %y = linalg.softmax dimension(2) ins(%x : tensor<2x2xf32>) outs(%x : tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @main(%x: tensor<5xf32>, %t: tensor<3x2xf32>) {
  // refused: needs a padding_value
  %y = linalg.pack %x inner_dims_pos = [0] inner_tiles = [2] into %t
    : tensor<5xf32> -> tensor<3x2xf32>
  return
}

// -----

func.func @main(%x: tensor<7xf32>, %t: tensor<3x2xf32>) {
  // refused: do not fit dimension 0
  %y = linalg.unpack %t inner_dims_pos = [0] inner_tiles = [2] into %x
    : tensor<3x2xf32> -> tensor<7xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: the slice does not fit dimension 0
  %y = tensor.extract_slice %x[1] [2] [3] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>, %at: index) {
  // fails: an index is outside [0, 3)
  %y = tensor.extract_slice %x[%at] [2] [1] : tensor<4xf32> to tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<6xf32>) {
  // refused: cannot expand
  %y = tensor.expand_shape %x [[0, 1]] output_shape [2, 4] : tensor<6xf32> into tensor<2x4xf32>
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  // fails: is declared as tensor<2xf32>
  %y = tensor.cast %x : tensor<?xf32> to tensor<2xf32>
  return
}

// -----

func.func @main(%x: f32) {
  %n = arith.fptosi %x : f32 to i64
  %size = arith.index_cast %n : i64 to index
  // fails: depends on data
  %y = tensor.empty(%size) : tensor<?xf32>
  return
}

// -----

func.func @main() {
  %size = arith.constant 4611686018427387904 : index
  // refused: over the limit of 2^48 elements
  %y = tensor.empty(%size, %size) : tensor<?x?xf32>
  return
}

// -----

func.func @main(%n: index) {
  %zero = arith.constant 0 : index
  // fails: the step must be positive
  scf.for %i = %zero to %n step %zero {}
  return
}

// -----

func.func @main(%u: tensor<1xf32>, %at: tensor<1x1xi32>, %x: tensor<3xf32>) {
  // fails: an index is outside [0, 3)
  %y = tm_tensor.scatter {dimension_map = array<i64: 0>} unique_indices(true)
      ins(%u, %at : tensor<1xf32>, tensor<1x1xi32>) outs(%x : tensor<3xf32>) {
  ^bb0(%new: f32, %old: f32):
    tm_tensor.yield %new : f32
  } -> tensor<3xf32>
  return
}

// -----

ml_program.global private mutable @global_seed(dense<0> : tensor<i64>) : tensor<i64>
func.func @main(%x: tensor<i64>) {
  // refused: unsupported op ml_program.global_store
  ml_program.global_store @global_seed = %x : tensor<i64>
  return
}

// -----

util.global private @g = dense<1.0> : tensor<f32>
// refused: unsupported op util.initializer
"util.initializer"() ({
  "util.return"() : () -> ()
}) : () -> ()
func.func @main() {
  return
}

// -----

func.func @main(%x: tensor<2xi32>) {
  // refused: arith.divf: operand 0 must hold floats, but is tensor<2xi32>
  %y = arith.divf %x, %x : tensor<2xi32>
  return
}

// -----

func.func @main(%x: f32) {
  // refused: arith.maxui: operand 0 must hold integers or booleans, but is f32
  %y = arith.maxui %x, %x : f32
  return
}

// -----

func.func @main(%x: tensor<?xi32>) {
  // refused: arith.uitofp: result 0 must hold floats
  %y = arith.uitofp %x : tensor<?xi32> to tensor<?xi64>
  return
}

// -----

func.func @main(%x: f32) {
  // refused: math.fpowi: operand 1 must hold integers
  %y = math.fpowi %x, %x : f32, f32
  return
}

// -----

func.func @main(%x: f32) {
  // refused: complex.mul: operand 0 must hold complex numbers
  %y = complex.mul %x, %x : f32
  return
}

// -----

func.func @main(%x: tensor<1x2x4xf32>) {
  // refused: tm_tensor.attention: unknown attribute is_causal; the op has: scale
  %y = tm_tensor.attention {is_causal = true}
    ins(%x, %x, %x : tensor<1x2x4xf32>, tensor<1x2x4xf32>, tensor<1x2x4xf32>)
    outs(%x : tensor<1x2x4xf32>) -> tensor<1x2x4xf32>
  return
}

// -----

func.func @main(%x: tensor<4xf32>, %start: tensor<f32>) {
  // refused: the region must yield one value
  %all, %last = tm_tensor.scan dimension(0) inclusive(true) ins(%x : tensor<4xf32>) outs(%x, %start : tensor<4xf32>, tensor<f32>) {
  ^bb0(%p: f32, %q: f32):
    tm_tensor.yield %p, %q : f32, f32
  } -> tensor<4xf32>, tensor<f32>
  return
}
