// Sizes that come from data. Every element of an input is 3. test_lengths.py has most cases.
func.func private @twice(%x: tensor<?xi32>) -> tensor<?xi32> {
  %y = stablehlo.concatenate %x, %x, dim = 0 : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

func.func @main(%data: tensor<f32>) {
  %n = stablehlo.convert %data : (tensor<f32>) -> tensor<i32>
  %all = stablehlo.iota dim = 0 : tensor<5xi32>
  %x = stablehlo.set_dimension_size %all, %n, dim = 0 : (tensor<5xi32>, tensor<i32>) -> tensor<?xi32, #stablehlo.bounds<5>>
  %plain = tensor.cast %x : tensor<?xi32, #stablehlo.bounds<5>> to tensor<?xi32>
  %both = call @twice(%plain) : (tensor<?xi32>) -> tensor<?xi32>
  %back = stablehlo.reverse %both, dims = [0] : tensor<?xi32>
  %rows = stablehlo.reshape %back : (tensor<?xi32>) -> tensor<2x?xi32, #stablehlo.type_extensions<bounds = [?, 5]>>
  %got = tensor.cast %rows : tensor<2x?xi32, #stablehlo.type_extensions<bounds = [?, 5]>> to tensor<2x3xi32>
  check.expect_eq_const %got, dense<[[2, 1, 0], [2, 1, 0]]> : tensor<2x3xi32>
  return
}

// -----

func.func @main(%data: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  %whole = arith.fptosi %data : f32 to i64
  %given = arith.index_cast %whole : i64 to index
  %n = arith.minsi %given, %c8 : index
  %start = arith.constant dense<0> : tensor<1xindex>
  %total = scf.for %i = %c0 to %n step %c1 iter_args(%sum = %start) -> (tensor<1xindex>) {
    %places = tensor.generate %i, %c1 { ^bb0(%j: index, %k: index):
      tensor.yield %i : index
    } : tensor<?x?xindex>
    %column = tensor.cast %places : tensor<?x?xindex> to tensor<?x1xindex>
    %next = linalg.reduce { arith.addi } ins(%column : tensor<?x1xindex>) outs(%sum : tensor<1xindex>) dimensions = [0]
    scf.yield %next : tensor<1xindex>
  }
  check.expect_eq_const %total, dense<5> : tensor<1xindex>
  return
}

// -----

func.func @main(%data: f32) {
  %whole = arith.fptosi %data : f32 to i64
  %n = arith.index_cast %whole : i64 to index
  // fails: a size here depends on data, and nothing bounds it
  %y = tensor.empty(%n) : tensor<?xf32>
  return
}

// -----

func.func @main(%data: tensor<f32>, %x: tensor<5xf32>) {
  %n = stablehlo.convert %data : (tensor<f32>) -> tensor<i32>
  %y = stablehlo.set_dimension_size %x, %n, dim = 0 : (tensor<5xf32>, tensor<i32>) -> tensor<?xf32>
  // fails: tensor.cast: the sizes 3 and 4 must be equal
  %z = tensor.cast %y : tensor<?xf32> to tensor<4xf32>
  return
}

// -----

// Also where the other sizes are open until a request comes.
func.func @main(%data: f32, %x: tensor<?x?xf32>) {
  %c1 = arith.constant 1 : index
  %whole = arith.fptosi %data : f32 to i64
  %n = arith.index_cast %whole : i64 to index
  %columns = tensor.dim %x, %c1 : tensor<?x?xf32>
  %y = tensor.extract_slice %x[0, 0] [%n, %columns] [1, 1] : tensor<?x?xf32> to tensor<?x?xf32>
  // refused: stablehlo.cholesky: the size of axis 0 of operand 0 depends on data
  %z = stablehlo.cholesky %y : tensor<?x?xf32>
  return
}

// -----

func.func @main(%x: tensor<?xf32>, %on: tensor<i1>) {
  // fails: a size grows as the loop goes round, and nothing bounds it
  %y = stablehlo.while(%all = %x) : tensor<?xf32> cond {
    stablehlo.return %on : tensor<i1>
  } do {
    %longer = stablehlo.concatenate %all, %x, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
    stablehlo.return %longer : tensor<?xf32>
  }
  return
}

// -----

// PyTorch's demand for two elements is waived only for the count of nms's loop.
func.func @main(%data: f32) {
  %four = arith.constant 4.0 : f32
  %enough = arith.cmpf oge, %data, %four : f32
  // fails: u0 >= 2
  cf.assert %enough, "Runtime assertion failed for expression u0 >= 2 on node 'ge'"
  return
}
