# Ops along one axis, where it is the first, a middle or the last one, and the others are long too.
format: 1
defaults:
  tier: standard
  matrix: {dtype: [fp32, fp16]}

sets:
  axes:
    one_line: {x: [20000], axis: 0}
    whole_rows: {x: [64, 1024], axis: 1}
    odd_rows: {x: [65, 1027], axis: 1}
    long_columns: {x: [2048, 32], axis: 0}
    short_columns: {x: [3, 20001], axis: 0}
    middle: {x: [2, 1025, 33], axis: 1}
    channels: {x: [1, 32, 32, 64], axis: 1}

cases:
  - name: along_an_axis
    matrix:
      pass:
        softmax: {op: softmax}
        log_softmax: {op: softmax, log: true}
        softmax_backward: {op: softmax_backward}
        argmax: {op: topk, k: 1}
        least_three: {op: topk, k: 3, largest: false}
      axis: {use: axes}

  - name: reduction
    op: reduction
    matrix:
      mode: [add, avg, max, min, norm2]
      over:
        one_line: {in: [131072], out: [1]}
        whole_rows: {in: [64, 1024], out: [64, 1]}
        odd_columns: {in: [1027, 65], out: [1, 65]}
        short_columns: {in: [2, 32768], out: [1, 32768]}
        middle: {in: [32, 64, 32], out: [32, 1, 32]}
        outer_axes: {in: [32, 32, 8, 8], out: [1, 32, 1, 1]}
        leading_axes: {in: [4, 8, 32, 64], out: [1, 1, 1, 64]}

  - name: sort
    op: topk
    with: {largest: false, stable: true}
    matrix:
      problem:
        one_line: {x: [131075], k: 131075}
        columns: {x: [2051, 8], k: 2051, axis: 0}
        many_short_rows: {x: [4096, 16], k: 16}
        ties: {x: [2, 5000], k: 5000, x.fill: {values: [1, -3, 1, 0, -0.0, 2, -3]}}
        nonfinite: {x: [2, 5000], k: 5000, x.fill: {at: [[0, nan], [7, inf], [2500, -inf], [4999, nan], [-2, nan]]}}

  - name: lookups
    with: {indices.dtype: int64}
    matrix:
      op: [gather, scatter_add]
      problem:
        one_line: {x: [70001], indices: [70001]}
        tokens: {x: [1024, 64], indices: [4, 512]}
        columns: {x: [64, 1024], indices: [512], axis: 1}
        few_rows_often: {x: [4, 32], indices: [4096]}

  - name: losses
    matrix:
      op: [cross_entropy, cross_entropy_backward]
      problem:
        classifier: {x: [128, 1000]}
        two_classes: {x: [4096, 2], weight: auto}
        smoothed_vocabulary: {x: [4, 50257], label_smoothing: 0.1, ignore_index: 0}
        segmentation: {x: [2, 21, 32, 32], ignore_index: 255, weight: auto}

  - name: experts
    matrix:
      dtype: [fp16, bf16]
      op: [moe_grouped_matmul, moe_grouped_matmul_backward]
      problem:
        decoding: {token: [1, 8, 128], weight: [32, 128, 64]}
        many_tokens: {token: [1, 4099, 64], weight: [8, 64, 64]}

  - name: rope
    matrix:
      dtype: [fp32, bf16]
      interleaved: [false, true]
      problem:
        decoding: {op: rope, x: [8, 32, 1, 128], positions: auto}
        prefill: {op: rope, x: [2, 4, 128, 128], layout: bshd}
        prefill_backward: {op: rope_backward, x: [2, 4, 128, 64], rope_dim: 32, rope_offset: 0}

  - name: delta_rule
    op: gated_delta_rule
    with: {use_qk_l2norm: true, initial_state: auto, final_state: auto}
    matrix:
      dtype: [fp16, bf16]
      batch:
        one_long: {q: [515, 1, 128], v: [515, 2, 128]}
        many_short: {q: [70, 2, 64], cu_seqlens: [34]}
        wide_values: {q: [130, 1, 96], v: [130, 1, 192]}
