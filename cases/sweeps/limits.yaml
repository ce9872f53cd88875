# Operands that take a kernel's intermediates to either end of their type's range, while the answer still fits.
format: 1
defaults:
  tier: standard

sets:
  # Rows that set the type, for an input x whose squares are summed.
  squares:
    fp32_large: &large {dtype: fp32, x.fill: {uniform: [-1e17, 1e17]}}
    bf16_large: {<<: *large, dtype: bf16}
    fp16_large: {dtype: fp16, x.fill: {uniform: [-65000, 65000]}}
    fp32_small: &small {dtype: fp32, x.fill: {uniform: [-1e-12, 1e-12]}, epsilon: 1e-30}
    bf16_small: {<<: *small, dtype: bf16}
    fp16_small: {dtype: fp16, x.fill: {uniform: [-0.001, 0.001]}, epsilon: 1e-12}

  logits:
    fp32_lowest: &lowest {dtype: fp32, x.fill: {uniform: [-3.3e38, -3e38]}}
    bf16_lowest: {<<: *lowest, dtype: bf16}
    fp16_lowest: {dtype: fp16, x.fill: {uniform: [-65504, -65000]}}
    fp32_highest: &highest {dtype: fp32, x.fill: {uniform: [1e37, 1.2e37]}}
    bf16_highest: {<<: *highest, dtype: bf16}
    fp16_highest: {dtype: fp16, x.fill: {uniform: [65000, 65504]}}
    fp32_under_minus_a_million: {dtype: fp32, x.fill: {uniform: [-2000004, -2000000]}}
    fp64_past_fp32: {dtype: fp64, compute_dtype: io, x.fill: {uniform: [-1e60, -9e59]}}
    fp64_exponentials_vanish: {dtype: fp64, compute_dtype: io, x.fill: {uniform: [-810, -800]}}

cases:
  - name: matmul
    op: matmul
    matrix:
      shape: {aligned: {a: [1, 32, 64], b: [1, 64, 32]}, odd: {a: [2, 9, 37], b: [2, 37, 7]}}
      values:
        fp32_products_large: &both_large {dtype: fp32, a.fill: &1e18 {uniform: [-1e18, 1e18]}, b.fill: *1e18}
        bf16_products_large: {<<: *both_large, dtype: bf16}
        fp32_products_small: &both_small {dtype: fp32, a.fill: &1e-16 {uniform: [-1e-16, 1e-16]}, b.fill: *1e-16}
        bf16_products_small: {<<: *both_small, dtype: bf16}
        fp32_opposite_ends: &ends {dtype: fp32, a.fill: &1e37 {uniform: [-1e37, 1e37]}, b.fill: &1e-30 {uniform: [1e-30, 2e-30]}}
        bf16_opposite_ends: {<<: *ends, dtype: bf16}
        fp16_opposite_ends: {dtype: fp16, a.fill: &65000 {uniform: [-65000, 65000]}, b.fill: &1e-4 {uniform: [1e-4, 2e-4]}}
        fp16_products_subnormal: {dtype: fp16, a.fill: {uniform: [0.001, 0.004]}, b.fill: {uniform: [0.001, 0.004]}}
        fp64_past_fp32: {dtype: fp64, compute_dtype: io, a.fill: {uniform: [-1e60, 1e60]}, b.fill: *1e-30}

  - name: conv
    op: conv_fprop
    with: {x: [2, 16, 9, 9], w: [16, 16, 3, 3], padding: 1}
    matrix:
      layout: [nchw, nhwc]
      values:
        fp32_products_large: {dtype: fp32, x.fill: &1e16 {uniform: [-1e16, 1e16]}, w.fill: *1e16}
        bf16_products_small: {dtype: bf16, x.fill: *1e-16, w.fill: *1e-16}
        bf16_opposite_ends: {dtype: bf16, x.fill: {uniform: [-1e33, 1e33]}, w.fill: *1e-30}

  - name: norms
    matrix:
      pass:
        layernorm: {op: layernorm, x: [5, 1, 1, 72], forward_phase: training}
        layernorm_backward: {op: layernorm_backward, x: [5, 1, 1, 72]}
        rmsnorm: {op: rmsnorm, x: [5, 1, 1, 72], forward_phase: training}
        groupnorm: {op: groupnorm, x: [2, 8, 3, 6], groups: 2}
        batchnorm: {op: batchnorm, x: [4, 8, 3, 6], mean: auto, inv_variance: auto}
      values: {use: squares}

  - name: scaled_gradients
    description: A loss scale takes dy towards the end of the range, and its absence towards the other.
    matrix:
      pass:
        layernorm: {op: layernorm_backward, x: [5, 1, 1, 72], mean: auto, inv_variance: auto}
        rmsnorm: {op: rmsnorm_backward, x: [5, 1, 1, 72]}
        groupnorm: {op: groupnorm_backward, x: [2, 8, 3, 6], groups: 2, mean: auto, inv_variance: auto}
        batchnorm: {op: batchnorm_backward, x: [4, 8, 3, 6], mean: auto, inv_variance: auto}
        softmax: {op: softmax_backward, x: [5, 1, 1, 72]}
        conv_dgrad: {op: conv_dgrad, x: [2, 8, 5, 5], w: [8, 8, 3, 3]}
        conv_wgrad: {op: conv_wgrad, x: [2, 8, 5, 5], w: [8, 8, 3, 3]}
      values:
        fp32_large: {dtype: fp32, dy.fill: &1e30 {uniform: [-1e30, 1e30]}}
        bf16_large: {dtype: bf16, dy.fill: *1e30}
        fp16_large: {dtype: fp16, dy.fill: {uniform: [-1000, 1000]}}
        fp32_small: {dtype: fp32, dy.fill: &tiny {uniform: [-1e-28, 1e-28]}}
        bf16_small: {dtype: bf16, dy.fill: *tiny}
        fp16_small: {dtype: fp16, dy.fill: {uniform: [-0.002, 0.002]}}

  - name: logits
    description: A maximum that starts from a finite number, or padding that holds one, beats every logit.
    matrix:
      pass:
        softmax: {op: softmax, x: [5, 1, 1, 70]}
        wide_softmax: {op: softmax, x: [2, 1, 1, 4103]}
        log_softmax: {op: softmax, x: [5, 1, 1, 70], log: true}
        cross_entropy: {op: cross_entropy, x: [5, 70], reduction: none}
        cross_entropy_backward: {op: cross_entropy_backward, x: [5, 70]}
      values: {use: logits}

  - name: attention
    with: {q: [1, 2, 40, 64], k: [1, 2, 70, 64], stats: auto}
    matrix:
      op: [sdpa, sdpa_backward]
      dtype: [fp32, fp16, bf16]
      causal_mask: [false, true]
      values:
        scores_under_minus_10000: {q.fill: {uniform: [38, 40]}, k.fill: {uniform: [-40, -38]}}
        scores_under_minus_65504: {q.fill: {uniform: [96, 100]}, k.fill: {uniform: [-100, -96]}}
        scores_over_65504: {q.fill: {uniform: [96, 100]}, k.fill: {uniform: [96, 100]}}
        scores_far_apart: {q.fill: {uniform: [-30, 30]}, k.fill: {uniform: [-30, 30]}}
        q_large_and_k_small: {q.fill: {uniform: [-20000, 20000]}, k.fill: {uniform: [1e-4, 3e-4]}}
        values_sum_past_fp16: {q.fill: {uniform: [-0.1, 0.1]}, v.fill: {uniform: [2000, 4000]}}
    # The gradient takes exp(score - stats), which overflows if a kernel holds such scores in 16 bits.
    exclude: [{op: sdpa_backward, dtype: [fp16, bf16], values: [scores_under_minus_10000, scores_under_minus_65504,
                                                                scores_over_65504, scores_far_apart]}]

  - name: lowest_attention_scores
    op: sdpa
    with: {q: [1, 2, 40, 64], k: [1, 2, 70, 64], q.fill: {uniform: [30000, 60000]}, k.fill: {uniform: [-60000, -30000]}}
    matrix:
      dtype: [fp32, fp16, bf16]
      causal_mask: [false, true]

  - name: ends_of_the_range
    description: Nothing here computes a value past the largest input.
    matrix:
      pass:
        max_pooling: {op: pooling, mode: max, x: [2, 8, 7, 9], window: 3, padding: 1}
        max_pooling_backward: {op: pooling_backward, mode: max, x: [2, 8, 7, 9], window: 3, padding: 1}
        topk: {op: topk, x: [5, 70], k: 5}
        least_k: {op: topk, x: [5, 70], k: 5, largest: false}
        resample: {op: resample, mode: bilinear, x: [2, 8, 5, 7]}
        quantize: {op: block_scale_quantize, x: [1, 5, 64], block_size: 32, y.dtype: fp8_e4m3}
        quantize_mx: {op: block_scale_quantize, x: [1, 5, 64], block_size: 32, y.dtype: fp8_e4m3, scale.dtype: fp8_e8m0}
      values:
        fp32_lowest: *lowest
        bf16_lowest: {<<: *lowest, dtype: bf16}
        fp16_lowest: {dtype: fp16, x.fill: {uniform: [-65504, -60000]}}
        fp32_highest: {dtype: fp32, x.fill: {uniform: [3e38, 3.3e38]}}
        fp16_highest: {dtype: fp16, x.fill: {uniform: [60000, 65504]}}
        fp32_small: {dtype: fp32, x.fill: &1e-33 {uniform: [1e-33, 9e-33]}}
        bf16_small: {dtype: bf16, x.fill: *1e-33}

  - name: reductions
    op: reduction
    with: {in: [1, 5, 70], out: [1, 5, 1]}
    matrix:
      dtype: [fp32, bf16]
      values:
        max_of_the_lowest: {mode: max, in.fill: {uniform: [-3.3e38, -3e38]}}
        min_of_the_highest: {mode: min, in.fill: {uniform: [3e38, 3.3e38]}}
        amax_of_the_smallest: {mode: amax, in.fill: *1e-33}
        large_squares: {mode: norm2, in.fill: *1e18}
        small_squares: {mode: norm2, in.fill: *1e-16}

  - name: near_zero
    description: A formula such as 1 - 2 / (exp(2x) + 1) cancels here.
    op: pointwise
    with: {in_0: [1, 8, 3, 7], in_0.fill: {values: [1e-30, -1e-20, 1e-10, -3e-8, 1e-6, -1e-4, 0.003]}}
    matrix:
      dtype: [fp32, bf16]
      mode: [erf, gelu_fwd, sigmoid_fwd, sin, softplus_fwd, swish_fwd, tan, tanh_fwd, elu_fwd, floor, ceil]

  - name: whole_range
    op: pointwise
    with: {in_0: [1, 8, 3, 7]}
    matrix:
      mode: [log, sqrt, rsqrt, reciprocal, abs, floor]
      values:
        fp32: &wide {dtype: fp32, in_0.fill: {values: [3e-38, 1e-30, 1e-19, 1e10, 1e20, 1e30, 3e37]}}
        bf16: {<<: *wide, dtype: bf16}
        fp64: {dtype: fp64, compute_dtype: io, in_0.fill: {values: [1e-140, 1e-50, 1e-10, 1e20, 1e50, 1e140, 3]}}

  - name: fp64_exponentials
    op: pointwise
    with: {dtype: fp64, compute_dtype: io, in_0: [1, 8, 3, 7], in_0.fill: {values: [-1e60, -700, -120, -30, 25, 100, 700]}}
    matrix:
      mode: [exp, sigmoid_fwd, softplus_fwd, swish_fwd, tanh_fwd, elu_fwd, gelu_fwd]
