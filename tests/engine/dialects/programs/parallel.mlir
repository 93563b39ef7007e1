// Parallel loops, tensor.gather and tensor.scatter. linalg_cases/parallel.py has more.
func.func @main() {
  %x = arith.constant dense<[1, 2, 3, 4, 5]> : tensor<5xi32>
  %y = scf.forall (%i) = (0) to (5) step (2) shared_outs(%out = %x) -> (tensor<5xi32>) {
    %size = affine.min affine_map<(i) -> (2, 5 - i)>(%i)
    %tile = tensor.extract_slice %out[%i] [%size] [1] : tensor<5xi32> to tensor<?xi32>
    %square = arith.muli %tile, %tile : tensor<?xi32>
    scf.forall.in_parallel {
      tensor.parallel_insert_slice %square into %out[%i] [%size] [1] : tensor<?xi32> into tensor<5xi32>
    }
  } {mapping = [#gpu.thread<x>]}
  check.expect_eq_const %y, dense<[1, 4, 9, 16, 25]> : tensor<5xi32>

  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %start = arith.constant 100 : i32
  %sum = scf.parallel (%i) = (%c1) to (%c5) step (%c1) init (%start) -> i32 {
    %e = tensor.extract %x[%i] : tensor<5xi32>
    scf.reduce(%e : i32) {
    ^bb0(%p: i32, %q: i32):
      %r = arith.addi %p, %q : i32
      scf.reduce.return %r : i32
    }
  }
  %total = tensor.from_elements %sum : tensor<i32>
  check.expect_eq_const %total, dense<114> : tensor<i32>

  %at = arith.constant dense<[[4], [0]]> : tensor<2x1xindex>
  %ends = tensor.gather %y[%at] gather_dims([0]) unique : (tensor<5xi32>, tensor<2x1xindex>) -> tensor<2xi32>
  %z = tensor.scatter %ends into %x[%at] scatter_dims([0]) unique : (tensor<2xi32>, tensor<5xi32>, tensor<2x1xindex>) -> tensor<5xi32>
  check.expect_eq_const %z, dense<[1, 2, 3, 4, 25]> : tensor<5xi32>
  return
}

// -----

// Until LLVM 18, each result had an scf.reduce of its own. Every element of an input is 3.
func.func @main(%data: f32) {
  %c1 = arith.constant 1 : index
  %c5 = arith.constant 5 : index
  %sum, %product = scf.parallel (%i) = (%c1) to (%c5) step (%c1) init (%c5, %c1) -> (index, index) {
    scf.reduce(%i) : index {
    ^bb0(%p: index, %q: index):
      %r = arith.addi %p, %q : index
      scf.reduce.return %r : index
    }
    %next = arith.addi %i, %c1 : index
    scf.reduce(%next) : index {
    ^bb0(%p: index, %q: index):
      %r = arith.muli %p, %q : index
      scf.reduce.return %r : index
    }
  }
  %whole = arith.fptosi %data : f32 to i64
  %n = arith.index_cast %whole : i64 to index
  %by_data = "scf.parallel"(%c1, %n, %c1, %c5) ({
  ^bb0(%i: index):
    "scf.reduce"(%i) ({
    ^bb0(%p: index, %q: index):
      %r = arith.addi %p, %q : index
      "scf.reduce.return"(%r) : (index) -> ()
    }) : (index) -> ()
    "scf.yield"() : () -> ()
  }) {operand_segment_sizes = array<i32: 1, 1, 1, 1>} : (index, index, index, index) -> index
  %all = tensor.from_elements %sum, %product, %by_data : tensor<3xindex>
  check.expect_eq_const %all, dense<[15, 120, 8]> : tensor<3xindex>
  return
}

// -----

// Nothing is unrolled, so this loads at once.
func.func @main(%x: tensor<4xf32>) {
  scf.forall (%i, %j) in (4000000000000, 4000000000000) {
    // fails: tensor.extract: an index is outside [0, 4)
    %e = tensor.extract %x[%j] : tensor<4xf32>
  }
  return
}

// -----

func.func @main(%x: tensor<4xf32>, %part: tensor<1xf32>) {
  // refused: the op on line 7 must insert a slice into a shared output
  %y = scf.forall (%i) in (4) shared_outs(%out = %x) -> (tensor<4xf32>) {
    scf.forall.in_parallel {
      // Not %out.
      tensor.parallel_insert_slice %part into %x[%i] [1] [1] : tensor<1xf32> into tensor<4xf32>
    }
  }
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: its region must end in an scf.forall.in_parallel
  %y = scf.forall (%i) in (4) shared_outs(%out = %x) -> (tensor<4xf32>) {
    scf.yield %out : tensor<4xf32>
  }
  return
}

// -----

func.func @main(%x: tensor<4xf32>) {
  // refused: must be in the region of an scf.forall.in_parallel
  tensor.parallel_insert_slice %x into %x[0] [4] [1] : tensor<4xf32> into tensor<4xf32>
  return
}

// -----

func.func @main() {
  // refused: attribute staticLowerBound must list 1 integers
  scf.forall (%i, %j) in (4) {
  }
  return
}

// -----

func.func @main(%n: index) {
  // refused: scf.parallel needs two bounds and a step for each index
  scf.parallel (%i, %j) = (%n) to (%n) step (%n) {
  }
  return
}

// -----

func.func @main(%n: index) {
  // refused: its region must have an scf.reduce of each result
  %y = scf.parallel (%i) = (%n) to (%n) step (%n) init (%n) -> index {
    scf.reduce
  }
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>, %at: tensor<3x2xindex>) {
  // refused: gather_dims must list some of 2 dimensions, in order
  %y = tensor.gather %x[%at] gather_dims([1, 0]) : (tensor<4x4xf32>, tensor<3x2xindex>) -> tensor<3xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>, %at: tensor<3x2xindex>) {
  // refused: the last dimension of the indices must be as long as gather_dims
  %y = tensor.gather %x[%at] gather_dims([1]) : (tensor<4x4xf32>, tensor<3x2xindex>) -> tensor<3x4xf32>
  return
}

// -----

func.func @main(%x: tensor<3xf32>, %at: tensor<2x1xi32>) {
  // fails: tensor.gather: an index is outside [0, 3)
  %y = tensor.gather %x[%at] gather_dims([0]) : (tensor<3xf32>, tensor<2x1xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @main(%x: tensor<4x4xf32>, %rows: tensor<3x2xf32>, %at: tensor<3x1xindex>) {
  // refused: does not hold slices of
  %y = tensor.scatter %rows into %x[%at] scatter_dims([0]) unique : (tensor<3x2xf32>, tensor<4x4xf32>, tensor<3x1xindex>) -> tensor<4x4xf32>
  return
}
