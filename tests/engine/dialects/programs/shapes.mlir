// The shape dialect. Every open size is 3.
func.func @main(%x: tensor<?x1xf32>) {
  %a = shape.shape_of %x : tensor<?x1xf32> -> !shape.shape
  %b = shape.const_shape [2, 1, 4] : tensor<3xindex>
  %one = shape.const_size 1
  %fit = shape.cstr_broadcastable %a, %b : !shape.shape, tensor<3xindex>
  %same = shape.shape_eq %a, %a : !shape.shape, !shape.shape
  %held = shape.cstr_require %same, "must be itself"
  %true = shape.const_witness true
  %all = shape.assuming_all %fit, %held, %true
  %both = shape.assuming %all -> (!shape.shape) {
    %0 = shape.broadcast %a, %b {error = "no"} : !shape.shape, tensor<3xindex> -> !shape.shape
    shape.assuming_yield %0 : !shape.shape
  }
  %head, %tail = "shape.split_at"(%both, %one) : (!shape.shape, !shape.size) -> (!shape.shape, !shape.shape)
  %count = shape.num_elements %tail : !shape.shape -> !shape.size
  %rank = shape.rank %both : !shape.shape -> !shape.size
  %rows = shape.get_extent %both, %one : !shape.shape, !shape.size -> !shape.size
  %product = shape.reduce(%both, %one) : !shape.shape -> !shape.size {
  ^bb0(%axis: index, %extent: !shape.size, %total: !shape.size):
    %0 = shape.mul %total, %extent : !shape.size, !shape.size -> !shape.size
    shape.yield %0 : !shape.size
  }
  %rest = shape.from_extents %count, %rank, %rows, %product : !shape.size, !shape.size, !shape.size, !shape.size
  %list = shape.concat %head, %rest : !shape.shape, !shape.shape -> !shape.shape
  %got = shape.to_extent_tensor %list : !shape.shape -> tensor<5xindex>
  check.expect_eq_const %got, dense<[2, 12, 3, 3, 24]> : tensor<5xindex>
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  %a = shape.shape_of %x : tensor<?xf32> -> tensor<1xindex>
  %b = shape.const_shape [4, 2] : tensor<2xindex>
  // fails: shape.cstr_broadcastable: the shapes [3] and [4, 2] do not broadcast
  %fit = shape.cstr_broadcastable %a, %b : tensor<1xindex>, tensor<2xindex>
  return
}

// -----

func.func @main() {
  %a = shape.const_shape [2] : tensor<1xindex>
  %b = shape.const_shape [1, 2] : tensor<2xindex>
  // refused: the shapes [2] and [1, 2] are not equal
  %fit = shape.cstr_eq %a, %b : tensor<1xindex>, tensor<2xindex>
  return
}

// -----

func.func @main(%x: tensor<?xf32>) {
  %a = shape.shape_of %x : tensor<?xf32> -> !shape.shape
  %b = shape.const_shape [2] : !shape.shape
  // fails: wrong batch: the shapes [3] and [2] are not equal
  %c = shape.meet %a, %b, error = "wrong batch" : !shape.shape, !shape.shape -> !shape.shape
  return
}

// -----

func.func @main() {
  %false = shape.const_witness false
  // refused: its constraint does not hold
  shape.assuming %false {
  }
  return
}

// -----

func.func @main() {
  %a = shape.const_shape [2] : tensor<1xindex>
  %two = arith.constant 2 : index
  // refused: cannot split a shape of rank 1 at 2
  %b:2 = "shape.split_at"(%a, %two) : (tensor<1xindex>, index) -> (tensor<1xindex>, tensor<0xindex>)
  return
}

// -----

func.func @main(%x: tensor<2x2xindex>) {
  // refused: operand 0 must be a shape
  %rank = shape.rank %x : tensor<2x2xindex> -> index
  return
}

// -----

func.func @main() {
  // refused: attribute shape is missing
  %a = "shape.const_shape"() : () -> !shape.shape
  return
}

// -----

// A size that an input gives is followed through shapes of any rank.
func.func @main(%n: index) {
  %a = shape.from_extents %n : index
  %b = shape.to_extent_tensor %a : !shape.shape -> tensor<1xindex>
  %y = stablehlo.dynamic_iota %b, dim = 0 : (tensor<1xindex>) -> tensor<?xi32>
  %got = tensor.cast %y : tensor<?xi32> to tensor<3xi32>
  check.expect_eq_const %got, dense<[0, 1, 2]> : tensor<3xi32>
  return
}
