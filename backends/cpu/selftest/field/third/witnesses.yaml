# For each stated report, a case that catches it. These show that it can be stated, and count in no score.
format: 1
cases:
  - {name: pytorch_102968, op: conv_fprop, with: {x: [1, 1, 64, 34], w: [384, 1, 16, 16], stride: 10}}
  - {name: onnxruntime_26215, op: conv_fprop, with: {x: [1, 4, 8, 8], w: [4, 4, 2, 2], post_padding: 1}}
  - {name: armnn_169, op: conv_fprop, with: {x: [1, 3, 117, 117], w: [23, 3, 3, 3], stride: 2}}
  - name: xnnpack_1922
    graph:
      conv: {op: conv_fprop, x: [2, 4, 2, 4], w: [3, 4, 2, 2], x.fill: {uniform: [-3, 3]}, w.fill: {uniform: [-3, 3]}}
      scale: {op: pointwise, mode: mul, in_0: conv.y, in_1: [1, 3, 1, 1], in_1.dtype: fp32}
    with: {dtype: int8, layout: channels_last}
  - {name: miopen_917, op: conv_dgrad, with: {dtype: fp16, x: [8, 16, 14, 14], w: [32, 16, 1, 1], padding: 1}}
  - {name: miopen_2038, op: conv_fprop, with: {dtype: bf16, x: [128, 32, 15, 15], w: [64, 32, 1, 1]}}
  - {name: pytorch_163347, op: conv_fprop, with: {dtype: bf16, x: [1, 1, 2, 2], w: [1, 1, 2, 2]}}
  - {name: theano_5985, op: conv_fprop, with: {x: [65537, 1, 2, 2], w: [1, 1, 2, 2]}}
  - {name: neon_361, op: conv_fprop, with: {x: [33, 2, 3, 3, 3], w: [2, 2, 2, 2, 2]}}
  - name: dreamerv3_19
    op: conv_wgrad
    with: {dtype: fp16, layout: channels_last, x: [640, 3, 32, 32], w: [32, 3, 4, 4], stride: 2, padding: 1}
  - name: pytorch_148973
    op: conv_dgrad
    with: {dtype: bf16, x: [2, 2, 449], w: [2, 2, 3], stride: 2, padding: 1, dilation: 2}
  - {name: pytorch_188426, op: conv_fprop, with: {dtype: bf16, x: [1, 4, 6, 6, 3], w: [4, 4, 3, 3, 3], stride: 3}}
  - {name: candle_3279, op: conv_dgrad, with: {dtype: bf16, x: [1, 2, 4, 4], w: [2, 2, 2, 2], stride: 2}}
  - name: pytorch_188344
    op: pooling_backward
    with: {x: [1, 2, 4, 4], layout: channels_last, mode: avg_include_padding, window: 2, padding: 1}
  - name: pytorch_60524
    op: pooling_backward
    with: {x: [1, 1, 2, 2, 4], mode: avg, window: [1, 1, 2], stride: [1, 1, 2]}

  - {name: tensorflow_upstream_485, op: matmul, with: {a: [2, 2], b: [2, 2]}}
  - {name: optimizing_sgemm_on_nvidia_turing_gpus_10, op: matmul, with: {a: [3, 431], b: [431, 3]}}
  - {name: nvidia_sgemm_practice_2, op: matmul, with: {a: [3, 3], b: [3, 3]}}
  - {name: libxsmm_187, op: matmul, with: {dtype: fp64, a: [2, 4], b: [4, 2]}}
  - {name: clblast_422, op: matmul, with: {dtype: fp64, a: [64, 7], b: [7, 7], alpha: 3.14, beta: 3.14}}
  - name: pytorch_83863
    op: matmul
    with: {dtype: bf16, a: [4, 1024], b: [1024, 4], a.fill: {constant: 1}, b.fill: {constant: 1}}
  - name: pytorch_171034
    op: matmul
    with: {dtype: bf16, a: [9, 3], b: [3, 4], a.fill: {at: [[[8, 0], inf]]}, b.fill: {uniform: [0.1, 1]}}
  - {name: legacy_rocm_build_5722, op: matmul, with: {dtype: int8, a: [300, 1], b: [1, 16], c.dtype: int32}}
  - {name: legacy_rocm_build_5640, op: matmul, with: {dtype: fp16, a: [1, 64], b: [64, 16], c.dtype: fp32}}
  - {name: rocm_libraries_8645, op: matmul, with: {dtype: fp64, a: [2000000, 1], b: [1, 1]}}

  - {name: torch_xpu_ops_4772, op: softmax, with: {x: [4, 257]}}
  - name: torch_xpu_ops_5179
    op: sdpa
    with: {dtype: fp16, q: [1, 1, 2048, 64], k: [1, 1, 16, 64], v: [1, 1, 16, 64]}
    repeat: 20
  - name: vllm_936
    op: sdpa
    with: {dtype: fp16, q: [1, 2, 1, 64], k: [2, 2, 16, 64], v: [2, 2, 16, 64], page_table: [1, 1, 2, 1],
           seq_len_q: auto, seq_len_kv: auto, seq_len_q.fill: {constant: 1}, seq_len_kv.fill: {constant: 20}}
  - {name: apxinf_82, op: sdpa, with: {dtype: bf16, q: [1, 2, 10, 256], k: [1, 1, 400, 256], v: [1, 1, 400, 256]}}
  - {name: copy_of_nan, op: pointwise, with: {mode: identity, in_0: [8], in_0.fill: {constant: nan}}}
  - name: paged_prefill
    op: sdpa
    with: {dtype: fp16, q: [1, 2, 4, 128], k: [2, 2, 16, 128], v: [2, 2, 16, 128], page_table: [1, 1, 2, 1],
           seq_len_q: auto, seq_len_kv: auto, seq_len_q.fill: {constant: 4}, seq_len_kv.fill: {constant: 20}}
  - {name: flashinfer_1046, sequence: [copy_of_nan, paged_prefill]}
  - {name: kernels_101, op: sdpa, with: {dtype: fp16, q: [2, 4, 5, 8], layout: bshd}}

  - {name: amdmigraphx_540, op: pointwise, with: {mode: add, in_0: [2, 4, 5], in_1: [1, 4, 1]}}
  - {name: jax_7229, op: pointwise, with: {mode: add, in_0: [131, 111, 3], in_1: [1, 1, 1]}}
  - {name: pytorch_25242, op: pointwise, with: {mode: mul, in_0: [1024], in_1: [1024]}}
  - name: tensorflow_118202
    op: pointwise
    with: {dtype: int64, mode: pow, in_0: [1], in_1: [1], in_0.fill: {constant: 0}, in_1.fill: {constant: 64}}
  - name: vllm_xpu_kernels_454
    graph:
      gate: {op: pointwise, mode: swish_fwd, in_0: [2, 768]}
      product: {op: pointwise, mode: mul, in_0: gate.out_0, in_1: [2, 768]}
    with: {dtype: bf16}
  - {name: pytorch_99721, op: reduction, with: {dtype: bool, mode: min, in: [1, 2], out: [1, 1], in.fill: {constant: 0}}}
  - name: mxnet_1267
    graph:
      length: {op: reduction, mode: norm2, in: [16, 16], out: [16, 1]}
      unit: {op: pointwise, mode: div, in_0: length.in, in_1: length.out}
  - {name: miopen_248, op: batchnorm, with: {x: [64, 8], x.fill: {constant: 3}}}
