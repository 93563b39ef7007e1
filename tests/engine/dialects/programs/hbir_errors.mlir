func.func @net(%a: tensor<2x3xf32>, %b: tensor<4xf32>) {
  // refused: hbir.add: shapes [2, 3] and [4] do not broadcast
  %y = "hbir.add"(%a, %b) : (tensor<2x3xf32>, tensor<4xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @net(%a: tensor<9x3xf32, {dynamic_dims = [0]}>, %b: tensor<4xf32>) {
  // refused: hbir.add: shapes [9, 3] and [4] do not broadcast
  %y = "hbir.add"(%a, %b) : (tensor<9x3xf32, {dynamic_dims = [0]}>, tensor<4xf32>) -> tensor<9x3xf32, {dynamic_dims = [0]}>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: hbir.add: must have 2 operands, not 1
  %y = "hbir.add"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // refused: hbir.add: cannot give i32 from f32
  %y = "hbir.add"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xsi32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // refused: hbir.less: result 0 must hold booleans
  %y = "hbir.less"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xsi8>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // refused: hbir.where: operand 0 must hold booleans
  %y = "hbir.where"(%a, %b, %c) : (tensor<2xsi8>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // refused: hbir.bitwise_and: and is not defined on f32
  %y = "hbir.bitwise_and"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: hbir.fake_cast: cannot cast to tensor<2xf16>
  %y = "hbir.fake_cast"(%a) <{dtype = tensor<2xf16>}> : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: hbir.leaky_relu: unknown attribute slope; the op has: slop
  %y = "hbir.leaky_relu"(%a) <{slope = 0.1 : f64}> : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: hbir.gelu: attribute approximate must be one of none, tanh
  %y = "hbir.gelu"(%a) <{approximate = "sigmoid"}> : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>) {
  // refused: hbir.softmax: dim 2 is out of range for rank 2
  %y = "hbir.softmax"(%a) <{dim = 2 : i64}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @net(%a: tensor<1x2x2x4xf32>, %b: tensor<4xf32>, %c: tensor<3xf32>) {
  // refused: hbir.batchnorm: operand 2 is [3], but the input's channels are [4]
  %y = "hbir.batchnorm"(%a, %b, %c) : (tensor<1x2x2x4xf32>, tensor<4xf32>, tensor<3xf32>) -> tensor<1x2x2x4xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>) {
  // refused: hbir.layernorm: dims names an axis twice
  %y = "hbir.layernorm"(%a) <{dims = [1, -1]}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xsi8>, %b: tensor<2x1x1x4xsi8>) {
  // refused: hbir.conv2d: operand 0 must hold floats
  %y = "hbir.conv2d"(%a, %b) : (tensor<1x8x8x4xsi8>, tensor<2x1x1x4xsi8>) -> tensor<1x8x8x2xsi8>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x3xf32>) {
  // refused: hbir.conv2d: the input has 4 features in each group, but the kernel takes 3
  %y = "hbir.conv2d"(%a, %b) : (tensor<1x8x8x4xf32>, tensor<2x1x1x3xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x4xf32>) {
  // refused: hbir.conv2d: the weight [2, 1, 4] has the wrong number of axes
  %y = "hbir.conv2d"(%a, %b) : (tensor<1x8x8x4xf32>, tensor<2x1x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>, %c: tensor<3xf32>) {
  // refused: hbir.conv2d: the bias is [3], but there are 2 output channels
  %y = "hbir.conv2d"(%a, %b, %c) : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>, tensor<3xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>) {
  // refused: hbir.conv2d: stride holds 0
  %y = "hbir.conv2d"(%a, %b) <{stride = [0, 1]}> : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>) {
  // refused: hbir.conv2d: attribute pad must list 4 integers
  %y = "hbir.conv2d"(%a, %b) <{pad = [1, 1]}> : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>) {
  // refused: hbir.conv2d: groupNum 3 does not divide
  %y = "hbir.conv2d"(%a, %b) <{groupNum = 3 : i64}> : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x3x3x4xf32>) {
  // refused: hbir.conv2d: the result is tensor<1x6x6x2xf32>, but is declared as tensor<1x8x8x2xf32>
  %y = "hbir.conv2d"(%a, %b) : (tensor<1x8x8x4xf32>, tensor<2x3x3x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<4x1x1x2xf32>) {
  // refused: hbir.conv2dtranspose: illegalWeight = false marks a weight in a layout that is not documented
  %y = "hbir.conv2dtranspose"(%a, %b) <{illegalWeight = false}> : (tensor<1x8x8x4xf32>, tensor<4x1x1x2xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>, %c: tensor<1x8x8x4xf32>) {
  // refused: hbir.deform_conv2d: the offset must be [1, 8, 8, 2], not [1, 8, 8, 4]
  %y = "hbir.deform_conv2d"(%a, %b, %c) : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>, tensor<1x8x8x4xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<2x1x1x4xf32>, %c: tensor<1x8x8x2xf32>) {
  // refused: hbir.deform_conv2d: useMask is set, but there is no mask
  %y = "hbir.deform_conv2d"(%a, %b, %c) <{useMask = true}> : (tensor<1x8x8x4xf32>, tensor<2x1x1x4xf32>, tensor<1x8x8x2xf32>) -> tensor<1x8x8x2xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<1x8x8x4xf32>) {
  // refused: hbir.correlation: attribute mode must be one of multiply
  %y = "hbir.correlation"(%a, %b) <{mode = "subtraction"}> : (tensor<1x8x8x4xf32>, tensor<1x8x8x4xf32>) -> tensor<1x6x6x9xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>, %b: tensor<3x5xf32>) {
  // refused: hbir.linear: the contracting dimensions of [2, 3] and [3, 5] do not match
  %y = "hbir.linear"(%a, %b) : (tensor<2x3xf32>, tensor<3x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // refused: hbir.matmul: the contracting dimensions of [2, 3] and [4, 5] do not match
  %y = "hbir.matmul"(%a, %b) : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @net(%a: tensor<f32>, %b: tensor<f32>) {
  // refused: hbir.matmul: contracting dimensions
  %y = "hbir.matmul"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>) {
  // refused: hbir.max_pool: attribute kernel is missing
  %y = "hbir.max_pool"(%a) : (tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>) {
  // refused: hbir.avg_pool: attribute ceilMode must be an integer or a boolean
  %y = "hbir.avg_pool"(%a) <{kernel = [1, 1], ceilMode = "yes"}> : (tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>) {
  // refused: hbir.resize2d: attribute size or ratio is missing
  %y = "hbir.resize2d"(%a) <{step = [1.0, 1.0]}> : (tensor<1x8x8x4xf32>) -> tensor<1x8x8x4xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<1x8x8x3xf32>) {
  // refused: hbir.grid_sample: the grid must be
  %y = "hbir.grid_sample"(%a, %b) : (tensor<1x8x8x4xf32>, tensor<1x8x8x3xf32>) -> tensor<1x8x8x4xf32>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x4xf32>, %b: tensor<1x8x8x2xf32>) {
  // refused: hbir.warp: attribute expansionMode must be one of constant, border, not reflect
  %y = "hbir.warp"(%a, %b) <{expansionMode = #hbdk<ExpansionMode reflect>}> : (tensor<1x8x8x4xf32>, tensor<1x8x8x2xf32>) -> tensor<1x8x8x4xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>) {
  // refused: hbir.reshape: cannot reshape
  %y = "hbir.reshape"(%a) <{shape = [4, 2]}> : (tensor<2x3xf32>) -> tensor<4x2xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>) {
  // refused: hbir.transpose: permutation: dimension 0 is used twice
  %y = "hbir.transpose"(%a) <{dims = [0, 0]}> : (tensor<2x3xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @net(%a: tensor<4xf32>) {
  // refused: hbir.slice: a step must not be 0
  %y = "hbir.slice"(%a) <{begin = [0], end = [4], step = [0]}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @net(%a: tensor<4xf32>) {
  // refused: hbir.select: index 4 is outside dimension 0
  %y = "hbir.select"(%a) <{dim = 0 : i64, index = 4 : i64}> : (tensor<4xf32>) -> tensor<f32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>, %b: tensor<2xf16>) {
  // refused: hbir.concat: cannot concatenate tensor<2xf32> and tensor<2xf16>
  %y = "hbir.concat"(%a, %b) <{dim = 0 : i64}> : (tensor<2xf32>, tensor<2xf16>) -> tensor<4xf32>
  return
}

// -----

func.func @net(%a: tensor<8xf32>, %b: tensor<3xf32>) {
  // refused: hbir.slice_scatter: the slice is tensor<4xf32>, but src is tensor<3xf32>
  %y = "hbir.slice_scatter"(%a, %b) <{start = 0 : i64, end = 8 : i64, step = 2 : i64}> : (tensor<8xf32>, tensor<3xf32>) -> tensor<8xf32>
  return
}

// -----

func.func @net(%a: tensor<4xf32>, %b: tensor<2xf32>) {
  // refused: hbir.index: operand 1 must hold integers
  %y = "hbir.index"(%a, %b) : (tensor<4xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<4x4xf32>, %b: tensor<2x3xsi64>) {
  // refused: hbir.gather_nd: indices [2, 3] cannot index [4, 4]
  %y = "hbir.gather_nd"(%a, %b) : (tensor<4x4xf32>, tensor<2x3xsi64>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<4x4xf32>, %b: tensor<2x5xsi64>) {
  // refused: hbir.gather_elements: indices [2, 5] do not fit in [4, 4]
  %y = "hbir.gather_elements"(%a, %b) <{dim = 0 : i64}> : (tensor<4x4xf32>, tensor<2x5xsi64>) -> tensor<2x5xf32>
  return
}

// -----

func.func @net(%a: tensor<4x4xf32>, %b: tensor<2x1xsi64>, %c: tensor<2x3xf32>) {
  // refused: hbir.scatter_nd: the updates [2, 3] are not whole slices of [4, 4]
  %y = "hbir.scatter_nd"(%a, %b, %c) : (tensor<4x4xf32>, tensor<2x1xsi64>, tensor<2x3xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @net(%a: tensor<4x4xf32>, %b: tensor<2x2xsi64>, %c: tensor<2x3xf32>) {
  // refused: hbir.scatter_elements: the updates have shape [2, 3], but the indices call for [2, 2]
  %y = "hbir.scatter_elements"(%a, %b, %c) : (tensor<4x4xf32>, tensor<2x2xsi64>, tensor<2x3xf32>) -> tensor<4x4xf32>
  return
}

// -----

func.func @net(%a: tensor<4xf32>) {
  // refused: hbir.topk: cannot take the top 5
  %y:2 = "hbir.topk"(%a) <{k = 5 : i64}> : (tensor<4xf32>) -> (tensor<5xf32>, tensor<5xsi64>)
  return
}

// -----

func.func @net(%a: tensor<300xf32>) {
  // refused: hbir.reduce_argmax: i8 cannot index 300 elements
  %y = "hbir.reduce_argmax"(%a) <{dims = [0]}> : (tensor<300xf32>) -> tensor<1xsi8>
  return
}

// -----

func.func @net(%a: tensor<4xf32>) {
  // refused: hbir.cumsum: exclusive and reverse must each be 0 or 1
  %y = "hbir.cumsum"(%a) <{axis = 0 : i64, exclusive = 2 : i64}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @net(%a: tensor<4xf32>, %b: tensor<2x3xf32>, %c: tensor<5xsi32>, %d: tensor<5xsi32>, %e: tensor<6xsi32>, %f: tensor<2xsi32>, %g: tensor<2xsi32>) {
  // refused: hbir.bev_pool_v2: the ranks must be vectors of one length
  %y = "hbir.bev_pool_v2"(%a, %b, %c, %d, %e, %f, %g) <{bev_feat_shape = [1, 2, 2, 3]}> : (tensor<4xf32>, tensor<2x3xf32>, tensor<5xsi32>, tensor<5xsi32>, tensor<6xsi32>, tensor<2xsi32>, tensor<2xsi32>) -> tensor<1x2x2x3xf32>
  return
}

// -----

func.func @net(%a: tensor<9x4xf32>) {
  // refused: hbir.point_pillar_preprocess: pcRanges and voxelSizes must give
  %y:2 = "hbir.point_pillar_preprocess"(%a) <{maxPointsPerVoxel = 2 : i64, maxVoxelNum = 2 : i64, pcRanges = [0.0, 0.0, 0.0, 1.0, 1.0, 1.0], voxelSizes = [0.5, 0.0, 1.0]}> : (tensor<9x4xf32>) -> (tensor<1x2x2x4xf32>, tensor<2x4xsi32>)
  return
}

// -----

func.func @net(%a: tensor<9xf32>) {
  // refused: hbir.nonzero: the result is tensor<9x1xi64>, but its capacity is
  %y = "hbir.nonzero"(%a) : (tensor<9xf32>) -> tensor<4x1xsi64, {dynamic_dims = [0]}>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: qnt.const_fake_quant: min must be below max
  %y = "qnt.const_fake_quant"(%a) <{bits = 8 : i64, max = [-1.0], min = [1.0]}> : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @net(%a: tensor<2x3xf32>) {
  // refused: qnt.const_fake_quant: 2 channels do not fit dimension 1
  %y = "qnt.const_fake_quant"(%a) <{axis = 1 : i64, bits = 8 : i64, max = [1.0, 1.0], min = [0.0, 0.0]}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: qnt.quantize: scales must be positive
  %y = "qnt.quantize"(%a) <{scales = [0.0], zeros = [0]}> : (tensor<2xf32>) -> tensor<2xsi8>
  return
}

// -----

func.func @net(%a: tensor<1x8x8x3xsi8>) {
  // refused: unsupported op hbir.image_preprocess
  %y = "hbir.image_preprocess"(%a) <{csc = #hbdk<CSCMode NONE>}> : (tensor<1x8x8x3xsi8>) -> tensor<1x8x8x3xf32>
  return
}

// -----

func.func @net(%a: tensor<2xf32>) {
  // refused: hbtl.call: this model has been converted for the chip; print the model as it was exported
  %y = "hbtl.call"(%a) <{parameters = [[0.1], [0], false], signature = "quant::quantize(Tensor) -> (Tensor)"}> : (tensor<2xf32>) -> tensor<2xsi8>
  return
}

// -----

func.func @net(%a: tensor<4xsi8>) {
  // refused: b30.rle: this model has been converted for the chip; print the model as it was exported
  %y = "b30.rle"(%a) ({
  }) : (tensor<4xsi8>) -> tensor<8xsi8>
  return
}

// -----

func.func @net(%a: tensor<9xf32>) {
  %0 = "hbir.nonzero"(%a) : (tensor<9xf32>) -> tensor<9x1xsi64, {dynamic_dims = [0]}>
  // refused: hbir.flip: the size of axis 0 of operand 0 depends on data
  %1 = "hbir.flip"(%0) <{dims = [0]}> : (tensor<9x1xsi64, {dynamic_dims = [0]}>) -> tensor<9x1xsi64, {dynamic_dims = [0]}>
  return
}
