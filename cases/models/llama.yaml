format: 1
defaults:
  tier: standard
  matrix:
    dtype: [fp32, fp16, bf16]

cases:
  - name: linear
    description: Weights are stored with one output feature a row, so b is column-major.
    op: matmul
    with: {b.layout: channels_last}
    matrix: {layer: {use: llama}}

  - name: weight_gradient
    op: matmul
    with: {a: [1, 1024, 256], a.layout: channels_last, b: [1, 256, 1024]}

  - name: rmsnorm
    with: {x: [256, 1024, 1, 1], scale: [1, 1024, 1, 1]}
    matrix: {pass: {use: rmsnorm_passes}}

  - name: attention
    with: {q: [1, 16, 192, 64], k: [1, 4, 192, 64], layout: bshd, causal_mask: true, stats.layout: bhsd}
    matrix: {op: [sdpa, sdpa_backward]}

  - name: decoding_attention
    op: sdpa
    with: {q: [2, 16, 1, 64], k: [2, 4, 777, 64], layout: bshd}

  - name: swiglu
    graph:
      act: {op: pointwise, mode: swish_fwd, in_0: [1, 128, 2816]}
      gate: {op: pointwise, mode: mul, in_0: act.out_0}

  - name: vocabulary
    with: {x: [8, 32000, 1, 1], axis: 1, log: true}
    matrix: {op: [softmax, softmax_backward]}
