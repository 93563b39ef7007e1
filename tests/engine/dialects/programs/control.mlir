// The tests fill every input with 3.

func.func @main(%limit: tensor<i32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %five = stablehlo.constant dense<5> : tensor<i32>
  %pair = stablehlo.tuple %zero, %one : tuple<tensor<i32>, tensor<i32>>
  %end:2 = stablehlo.while(%factor = %five, %state = %pair) : tensor<i32>, tuple<tensor<i32>, tensor<i32>>
   cond {
    %i = stablehlo.get_tuple_element %state[0] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
    %more = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %i = stablehlo.get_tuple_element %state[0] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
    %power = stablehlo.get_tuple_element %state[1] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %greater = func.call @"times it"(%power, %factor) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %new = stablehlo.tuple %next, %greater : tuple<tensor<i32>, tensor<i32>>
    stablehlo.return %factor, %new : tensor<i32>, tuple<tensor<i32>, tensor<i32>>
  }
  %cube = stablehlo.get_tuple_element %end#1[1] : (tuple<tensor<i32>, tensor<i32>>) -> tensor<i32>
  check.expect_eq_const %end#0, dense<5> : tensor<i32>
  check.expect_eq_const %cube, dense<125> : tensor<i32>
  return
}

func.func private @"times it"(%a: tensor<i32>, %b: tensor<i32>) -> (tensor<i32>) {
  %0 = mhlo.multiply %a, %b {operandSegmentSizes = dense<1> : tensor<2xi32>} : tensor<i32>
  return %0 : tensor<i32>
}

// -----

// An index past the end takes the last branch.
func.func @main(%index: tensor<i32>) {
  %ten = stablehlo.constant dense<10> : tensor<i32>
  %chosen = "stablehlo.case"(%index) ({
    stablehlo.return %index : tensor<i32>
  }, {
    %small = stablehlo.compare LT, %index, %ten : (tensor<i32>, tensor<i32>) -> tensor<i1>
    %inner = "stablehlo.if"(%small) ({
      %sum = stablehlo.add %index, %ten : tensor<i32>
      stablehlo.return %sum : tensor<i32>
    }, {
      stablehlo.return %ten : tensor<i32>
    }) : (tensor<i1>) -> tensor<i32>
    stablehlo.return %inner : tensor<i32>
  }) : (tensor<i32>) -> tensor<i32>
  check.expect_eq_const %chosen, dense<13> : tensor<i32>
  return
}

// -----

// 3 + 2 + 1, with a value that crosses from one block to another.
func.func @main(%n: tensor<i32>) {
  %zero = arith.constant dense<0> : tensor<i32>
  %one = arith.constant dense<1> : tensor<i32>
  cf.br ^head(%n, %zero : tensor<i32>, tensor<i32>)
^head(%left: tensor<i32>, %total: tensor<i32>):
  %more = stablehlo.compare GT, %left, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
  %sum = stablehlo.add %total, %left : tensor<i32>
  %flag = tensor.extract %more[] : tensor<i1>
  cf.cond_br %flag, ^step, ^done(%total : tensor<i32>)
^step:
  %fewer = stablehlo.subtract %left, %one : tensor<i32>
  "cf.br"(%fewer, %sum)[^head] : (tensor<i32>, tensor<i32>) -> ()
^done(%result: tensor<i32>):
  check.expect_eq_const %result, dense<6> : tensor<i32>
  return
}

// -----

#map = affine_map<(d0, d1)[s0] -> (d0 * 2 - s0, -d1 floordiv 3, (d0 + 1) mod 2, d1 ceildiv 4)>
!pair = tensor<2xf32>
module @"with weights" attributes {unused = [#map, unit, @a::@b, #other.thing<(x) -> y>, "a\22\n" : none]} {
  util.global private @bias = dense_resource<blob> : tensor<2xf32>
  util.global private mutable @scale {noinline} : tensor<2xf32> = dense<"0x0000004000004040"> : tensor<2xf32>
  sdy.mesh @mesh = <["x"=1]>

  func.func @main() {
    %pointer = util.global.address @bias : !util.ptr<tensor<2xf32>>
    %bias = util.global.load.indirect %pointer : !util.ptr<tensor<2xf32>> -> !pair loc(#here)
    %scale = util.global.load immutable @scale : !pair loc(fused["a.py":1:2, callsite("f" at #here)])
    %product = stablehlo.composite "my.product" %bias, %scale {decomposition = @product} : (!pair, !pair) -> !pair
    %placed = sdy.sharding_constraint %product <@mesh, [{"x"}]> : !pair
    %marked = stablehlo.custom_call @Sharding(%placed) {mhlo.sharding = "{replicated}"} : (!pair) -> !pair
    %token = stablehlo.create_token : !stablehlo.token
    %later = stablehlo.after_all %token : !stablehlo.token
    %kept:2 = stablehlo.optimization_barrier %marked, %later : !pair, !stablehlo.token
    check.expect_eq_const %kept#0, dense<[2.0, -6.0]> : !pair
    return
  }

  func.func private @product(%a: !pair, %b: !pair) -> !pair {
    %0 = sdy.manual_computation(%a) in_shardings=[<@mesh, [{"x"}]>] out_shardings=[<@mesh, [{"x"}]>] manual_axes={"x"} (%shard: !pair) {
      %1 = stablehlo.multiply %shard, %b : !pair
      sdy.return %1 : !pair
    } : (!pair) -> !pair
    return %0 : !pair
  }

  // Nothing reaches this, so it is no reason to refuse the program.
  func.func private @unreached(%x: memref<4xi7>) {
    affine.parallel (%i) = (0) to (4) { "}" }
    return
  }
}
#here = loc("a.py":3:4)
{-#
  dialect_resources: { builtin: { blob: "0x040000000000803F000000C0" } },
  external_resources: { mlir_reproducer: { pipeline: "builtin.module()" } }
#-}

// -----

func.func @main(%x: tensor<2xf32>) {
  %sum = "stablehlo.all_reduce"(%x) <{replica_groups = dense<0> : tensor<1x1xi64>}> ({
  ^bb0(%a: tensor<f64>, %b: tensor<f64>):
    %0 = stablehlo.add %a, %b : tensor<f64>
    stablehlo.return %0 : tensor<f64>
  }) : (tensor<2xf32>) -> tensor<2xf64>
  %sent = "stablehlo.collective_permute"(%sum) <{source_target_pairs = dense<0> : tensor<1x2xi64>}> : (tensor<2xf64>) -> tensor<2xf64>
  check.expect_eq_const %sent, dense<3.0> : tensor<2xf64>
  %unsent = "stablehlo.collective_broadcast"(%x) <{replica_groups = dense<> : tensor<0x0xi64>}> : (tensor<2xf32>) -> tensor<2xf32>
  check.expect_eq_const %unsent, dense<0.0> : tensor<2xf32>
  %future = "stablehlo.async_start"(%x) ({
  ^bb0(%mine: tensor<2xf32>):
    %all = "stablehlo.all_gather"(%mine) <{all_gather_dim = 0 : i64, replica_groups = dense<0> : tensor<1x1xi64>}> : (tensor<2xf32>) -> tensor<2xf32>
    stablehlo.return %all : tensor<2xf32>
  }) : (tensor<2xf32>) -> !stablehlo.future<tensor<2xf32>>
  %gathered = "stablehlo.async_done"(%future) : (!stablehlo.future<tensor<2xf32>>) -> tensor<2xf32>
  check.expect_eq_const %gathered, dense<3.0> : tensor<2xf32>
  %replica = stablehlo.replica_id : tensor<ui32>
  check.expect_eq_const %replica, dense<0> : tensor<ui32>
  return
}
