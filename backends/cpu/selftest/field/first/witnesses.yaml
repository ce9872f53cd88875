# For each stated report, a case that catches it. These show that it can be stated, and count in no score.
format: 1
cases:
  - name: pytorch_196678
    op: sdpa_backward
    with: {dtype: bf16, q: [1, 1, 64, 64], attn_mask: auto, attn_mask.fill: {constant: 0},
           q.fill: {uniform: [3.5, 4]}, k.fill: {uniform: [-4, -3.5]}}
  - name: cudnn_frontend_1072
    op: sdpa_backward
    with: {dtype: bf16, q: [1, 1, 1, 128], k: [1, 1, 128, 128], q.fill: {uniform: [3.5, 4]}, k.fill: {uniform: [-4, -3.5]}}
  - {name: aotriton_183, op: sdpa, with: {q: [1, 2, 256, 80], k: [1, 2, 32, 80], causal_mask: true, stats: auto}}
  - name: aotriton_54
    op: sdpa
    with: {dtype: bf16, q: [1, 1, 64, 16], k: [1, 1, 1, 16], q.fill: &huge {uniform: [100000, 140000]}, k.fill: *huge}
  - name: pytorch_147460
    op: sdpa
    with: {dtype: fp16, q: [2, 2, 7, 16], attn_mask: [2, 1, 7, 7], attn_mask.fill: {values: [0, -65504]}}
  - name: flash_attention_334
    op: sdpa_backward
    with: {dtype: fp16, q: [1, 1, 1, 16], q.fill: {normal: [0, 4]}, k.fill: {normal: [0, 4]}}
  - {name: triton_4174, op: sdpa_backward, with: {dtype: fp16, q: [1, 2, 128, 64]}}
  - name: cutlass_3128
    op: sdpa
    with: {dtype: fp8_e4m3, q: [1, 16, 1, 576], k: [2, 1, 128, 576], v: [2, 1, 128, 512], page_table: [1, 1, 2, 1],
           seq_len_q.fill: {constant: 1}, seq_len_kv.fill: {constant: 200}}
  - {name: machinelearning_3648, op: softmax, with: {x: [1, 3], x.fill: {values: [90, 2, -2]}}}
  - name: asi_2886
    graph:
      scale: {op: pointwise, mode: mul, in_0: [4, 8], in_0.fill: {uniform: [-1e11, 1e11]}, in_1: [1, 1], in_1.fill: {constant: 0.3}}
      softmax: {op: softmax, x: scale.out_0}
  - {name: vllm_49924, op: gated_delta_rule, with: {q: [70, 2, 16], v: [70, 6, 16], cu_seqlens: [4]}}

  - {name: legacy_rocm_build_6595, op: matmul, with: {a: [600000, 1], b: [1, 1]}}
  - {name: rocm_libraries_5706, op: matmul, with: {a: [9530399, 4], b: [4, 4]}, tier: full}
  - {name: rocblas_1680, op: matmul, with: {a: [256, 256], b: [256, 256]}}
  - {name: rocblas_340, op: matmul, with: {dtype: fp16, a: [1, 5], b: [5, 3]}}
  - {name: therock_7870, op: matmul, with: {a: [8, 8], b: [8, 8], a.strides: [1, 8], b.strides: [1, 8]}}
  - {name: hipblaslt_1626, op: matmul, with: {dtype: fp64, compute_dtype: fp64, a: [8, 8], b: [8, 8], alpha: 2}}
  - name: pytorch_197636
    op: matmul
    with: {a: [65537, 256, 64], b: [65537, 64, 256], b.layout: channels_last}
    tier: full
  - {name: pytorch_111634, op: matmul, with: {a: [911, 9, 1], b: [1, 1, 32769]}, tier: full}
  - {name: vllm_28, op: matmul, with: {dtype: fp16, a: [1, 200], b: [200, 2048], b.strides: [1, 200]}}
  - {name: torch_xpu_ops_1656, op: matmul, with: {dtype: fp16, a: [128, 64], b: [64, 256], a.offset: 997, b.offset: 997}}

  - {name: miopen_1672, op: conv_dgrad, with: {x: [8, 32, 1, 18, 18], w: [32, 32, 1, 1, 1]}}
  - {name: miopen_592, op: conv_fprop, with: {x: [32, 32, 149, 149], w: [32, 32, 3, 3]}, tier: full}
  - {name: tensorflow_32836, op: conv_wgrad, with: {x: [79, 2, 32, 32], w: [32, 2, 5, 5]}}
  - name: pytorch_18948
    op: conv_fprop
    with: {x: [1, 1, 3, 1], w: [1, 1, 3, 1], x.strides: [9, 9, 3, 1], w.strides: [9, 9, 3, 1]}
  - {name: modular_6248, op: conv_fprop, with: {layout: nhwc, x: [1, 8, 8, 8], w: [16, 8, 3, 3]}}
  - name: mlx_2038
    op: conv_fprop
    with: {layout: channels_last, x: [2, 3, 8, 8, 8], w: [2, 3, 3, 3, 3], stride: 2, pre_padding: 0, post_padding: 1}
  - {name: tensorflow_40122, op: pooling_backward, with: {mode: max, x: [1, 1, 5, 5], window: 2, stride: 2}}

  - {name: attorch_18, op: rmsnorm_backward, with: {x: [1025, 32], scale: [1, 32]}}
  - {name: mlx_882, op: topk, with: {x: [1, 32769], k: 32769}}
  - {name: mxnet_20842, op: topk, with: {x: [1, 3], k: 1, axis: 0}}
  - name: vllm_metax_270
    graph:
      scores: {op: softmax, x: [4, 128]}
      best: {op: topk, x: scores.y, k: 8, values: auto}

  - name: transformerengine_2346
    op: block_scale_dequantize
    with: {dtype: bf16, x: [1, 48, 64], x.dtype: fp4_e2m1, scale.dtype: fp8_e4m3, block_size: [16]}
  - {name: sglang_37140, op: block_scale_quantize, with: {dtype: bf16, x: [1, 4, 64], block_size: 64, y.dtype: fp8_e4m3}}
  - name: vllm_35210
    op: block_scale_quantize
    with: {dtype: fp16, x: [1, 4, 64], block_size: 16, y.dtype: fp4_e2m1, scale.dtype: fp8_e4m3}
  - name: mlx_3762
    graph:
      weights: {op: block_scale_dequantize, x: [1, 64, 4], x.dtype: fp4_e2m1, scale.dtype: fp8_e8m0, block_size: [32, 1]}
      product: {op: matmul, a: [1, 1, 64], b: weights.y}
