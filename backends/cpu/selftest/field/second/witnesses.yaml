# For each stated report, a case that catches it. These show that it can be stated, and count in no score.
format: 1
cases:
  - {name: miopen_55, op: conv_dgrad, with: {x: [2, 4, 4, 4], w: [6, 4, 1, 1], padding: 2}}
  - {name: miopengemm_59, op: conv_dgrad, with: {x: [2, 32, 1, 18, 18], w: [32, 32, 1, 1, 1]}}
  - {name: pytorch_25101, op: conv_dgrad, with: {x: [1, 9, 32, 32], w: [3, 9, 5, 5], stride: 3, padding: 1}}
  - {name: cherimoya_25, op: conv_dgrad, with: {x: [2, 8, 40], w: [8, 1, 3], dilation: 2, padding: 2}}
  - {name: pytorch_129207, op: conv_fprop, with: {x: [1, 1, 3], w: [65537, 1, 3], padding: 1}}
  - name: pytorch_163539
    tier: full
    op: conv_fprop
    with: {dtype: bf16, x: [1, 16, 124, 1282, 722], w: [16, 16, 1, 3, 3]}
  - name: pytorch_40275
    op: conv_fprop
    with: {dtype: fp16, x: [1, 8, 5, 7, 13], w: [8, 8, 3, 1, 1], padding: [1, 0, 0]}
  - {name: pytorch_105941, op: conv_fprop, with: {dtype: fp16, x: [1, 2, 2, 2], w: [1, 2, 1, 1], stride: 2}}

  - {name: composable_kernel_225, op: matmul, with: {a: [128, 2049], b: [2049, 128], b.layout: [1, 0]}}
  - {name: legacy_rocm_build_4615, op: matmul, with: {a: [8, 12], b: [12, 10], a.layout: [1, 0], b.layout: [1, 0]}}
  - {name: mlx_3585, op: matmul, with: {a: [9, 16], b: [16, 8]}}
  - {name: cutlass_2697, op: matmul, with: {dtype: fp16, a: [128, 8], b: [8, 128], b.layout: [1, 0]}}
  - {name: mlx_1163, op: matmul, with: {a: [3, 3], a.strides: [4, 1], b: [3, 1], b.strides: [4, 1], b.offset: 3}}
  - name: llama_cpp_8311
    graph:
      weights: {op: block_scale_dequantize, x: [192, 16], x.dtype: int8, block_size: [32, 1]}
      product: {op: matmul, a: [16, 192], b: weights.y}
  - name: cutlass_1145
    graph:
      product: {op: matmul, a: [16, 64], b: [64, 32]}
      bias: {op: pointwise, mode: add, in_0: product.c, in_1: [1, 32]}
      first: {op: pointwise, mode: add, in_0: bias.out_0, in_1: [16, 32]}
      second: {op: pointwise, mode: add, in_0: first.out_0, in_1: [16, 32]}
  - name: cutlass_795
    graph:
      product: {op: matmul, a: [50, 32], b: [32, 96], b.layout: [1, 0],
                a.fill: {uniform: [-3, 3]}, b.fill: {uniform: [-3, 3]}}
      bias: {op: pointwise, mode: add, in_0: product.c, in_1: [1, 96]}
    with: {dtype: int8}

  - name: flashinfer_4347
    op: sdpa
    with: {dtype: bf16, q: [1, 2, 4, 64], k: [2, 2, 256, 64], v: [2, 2, 256, 64], page_table: [1, 1, 2, 1],
           seq_len_q: auto, seq_len_kv: auto, seq_len_q.fill: {constant: 4}, seq_len_kv.fill: {constant: 300}}
  - name: flashinfer_4451
    op: sdpa
    with: {dtype: bf16, q: [1, 2, 1, 128], ragged: true, seq_len_q: [1, 1, 1, 1], seq_len_kv: [1, 1, 1, 1],
           seq_len_q.fill: {constant: 1}, seq_len_kv.fill: {constant: 1},
           q.fill: {constant: 64}, k.fill: {constant: -64}}
  - name: pytorch_191937
    op: sdpa
    with: {dtype: bf16, q: [1, 4, 8, 64], k: [1, 4, 33, 64], v: [1, 4, 33, 64], attn_mask: auto,
           k.strides: [2112, 0, 64, 1], v.strides: [2112, 0, 64, 1]}
  - {name: composable_kernel_3423, op: sdpa, with: {dtype: fp8_e4m3, q: [1, 1, 128, 64], o.dtype: bf16}}
  - {name: aiter_767, op: sdpa, with: {dtype: bf16, q: [1, 4, 512, 128]}}
  - name: transformerengine_3333
    op: sdpa_backward
    with: {dtype: bf16, q: [1, 2, 24, 64], ragged: true, seq_len_q: [2, 1, 1, 1], seq_len_kv: [2, 1, 1, 1],
           seq_len_q.fill: {values: [9, 15]}, seq_len_kv.fill: {values: [9, 15]}}
  - {name: pytorch_36485, op: softmax, with: {x: [32, 32769], log: true}}

  - {name: mlx_577, op: reduction, with: {in: [2, 3], out: [1, 3], mode: max, in.fill: {at: [[[1, 0], nan]]}}}
  - {name: mlx_855, op: reduction, with: {in: [3, 2, 3, 3, 3, 3], out: [1, 1, 3, 1, 1, 1], mode: add}}
  - {name: tensorflow_22123, tier: full, op: reduction, with: {in: [33, 8388608], out: [33, 1], mode: max}}
  - {name: pytorch_95455, tier: full, op: topk, with: {x: [10, 212, 500000], k: 20}}
  - name: mindact_1499
    op: topk
    with: {x: [1, 100], k: 4, x.fill: {constant: -3.4028234663852886e38, at: [[1, -20], [96, -21]]}}
  - name: pytorch_100987
    op: pooling
    with: {x: [1, 2, 6, 6], mode: avg_include_padding, window: 3, stride: 2, ceil_mode: true}
  - {name: channels_first, op: pooling_backward, with: {x: [4, 32, 32], mode: max, window: 32, stride: 32}}
  - name: channels_last
    op: pooling_backward
    with: {x: [4, 32, 32], mode: max, window: 32, stride: 32, layout: channels_last}
  - {name: onednn_1727, sequence: [channels_first, channels_last]}
  - {name: pytorch_183861, op: layernorm_backward, with: {x: [8, 64]}}
  - {name: liger_kernel_507, op: cross_entropy, with: {x: [4, 3]}}

  - {name: pytorch_82543, op: pointwise, with: {mode: sub, in_0: [1], in_0.fill: {constant: 1}, in_1: [5]}}
  - name: executorch_22323
    op: pointwise
    with: {mode: gelu_approx_tanh_fwd, in_0: [4], in_0.fill: {constant: -13.24}}
  - {name: miopen_1577, op: pointwise, with: {mode: add, in_0: [4, 8], in_1: [4, 8]}}
  - {name: miopen_79, op: pointwise, with: {mode: identity, in_0: [4, 8], alpha: 0.4, beta: 0.7}}
