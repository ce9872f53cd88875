format: 1
defaults:
  with: {op: pointwise, in_0: [2, 16, 4, 8], layout: nhwc}

cases:
  - name: fp64
    with: {dtype: fp64, compute_dtype: io}
    matrix: {mode: [add, div, exp, relu_fwd, sigmoid_fwd, tanh_fwd, gelu_fwd, elu_bwd, sigmoid_bwd]}

  - name: cast
    with: {mode: identity}
    matrix:
      dtype: [fp32, fp16, bf16]
      out_0.dtype: [fp32, fp16, bf16, fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp8_e5m2_fnuz]

  - name: fp8
    matrix:
      dtype: [fp8_e4m3, fp8_e5m2, fp8_e4m3_fnuz, fp8_e5m2_fnuz]
      function:
        widen: {mode: identity, out_0.dtype: fp32, in_0.fill: {uniform: [-240, 240]}}
        relu: {mode: relu_fwd}
        mul: {mode: mul}

  - name: integers
    matrix:
      dtype: [int8, int32]
      mode: [abs, add, mul, max_op, relu_fwd]

  - name: mixed_inputs
    with: {in_1.dtype: fp32}
    matrix: {dtype: [fp16, bf16], mode: [add, mul]}

  - name: comparison_to_bool
    with: {out_0.dtype: bool}
    matrix: {dtype: [fp32, fp16, bf16], mode: [cmp_eq, cmp_ge, cmp_gt, cmp_le, cmp_lt, cmp_neq]}

  - name: bool_logic
    with: {dtype: bool}
    matrix: {mode: [logical_and, logical_not, logical_or]}

  - name: bool_mask
    with: {mode: binary_select, in_2.dtype: bool}
    matrix: {dtype: [fp32, fp16, bf16]}

  - name: int32_index
    description: Past what 16-bit floats count exactly.
    with: {mode: gen_index, in_0: [1, 8, 1, 2056], axis: 3, out_0.dtype: int32}
    matrix: {dtype: [fp32, fp16, bf16]}
