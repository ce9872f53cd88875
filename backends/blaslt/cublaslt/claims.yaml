# What cuBLASLt supports, and its known faults, as measured with 13.1.0 on Hopper. docs/findings/cublaslt.md has each.
format: 1

supports:
  - {op: matmul, dtype: [fp32, fp16, bf16], rank: [2, 3], packed: true, a.size: &small {max: 2147483647},
            b.size: *small, c.size: *small, "a.shape[0]": {max: 2}, "b.shape[0]": {max: 2}}
  - {op: "matmul+*", case: [bias, residual, alpha_beta, gelu_gradient, weight_and_bias_gradients], id: "fusions/*"}

allows:
  - tensor.empty  # as in BLAS, a sum may have no terms

known:
  - when: {op: matmul, dtype: [fp16, bf16], engine: "algo66_*_splitk=*", "a.shape[-1]": {min: 15361}, "a.strides[-2]": 1,
           "b.strides[-1]": 1, version: &version "13.1.*"}
    reason: wrong_value
    why: At some depths, a split sum leaves the last terms out of a product of a by columns and b by rows.

  - when: {op: "matmul+*", mode: "*gelu*", dtype: fp32, version: *version}
    reason: wrong_value
    explained_by: [approximate]
    why: The GELU epilogues use the hardware's approximate tanh.

  - when: {op: "matmul+*", mode: "*gelu*", dtype: [fp16, bf16], version: *version}
    reason: wrong_value
    explained_by: [approximate, rounded_steps]
    why: The GELU epilogues have the errors of steps that are rounded to 16 bits.

  - when: {op: "matmul+*", mode: "*add+add*", dtype: [fp16, bf16], engine: "algo24_*", version: *version}
    reason: wrong_value
    explained_by: [rounded_steps]
    why: With both C and a bias, the result is rounded to 16 bits more than once.

  - when: {op: matmul, dtype: [fp16, bf16], beta: {not: 0}, engine: "algo66_*", version: *version}
    reason: wrong_value
    explained_by: [rounded_steps]
    why: Some configurations round the product to 16 bits before they add C.

  # Into bf16 the error is also within that of rounded steps, which is the milder explanation.
  - when: {op: "matmul*", a.dtype: "fp8*", engine: "algo66_*", version: *version}
    reason: wrong_value
    explained_by: &fp8 [short_fp8_sums, rounded_steps]
    why: &short Without fast accumulation too, sums of fp8 products keep about 14 bits.
  - when: {op: "block_scale_dequantize+*matmul", x.dtype: "fp8*", engine: "algo66_*", version: *version}
    reason: wrong_value
    explained_by: *fp8
    why: *short
