# The special values of each family's values.yaml, in the other kernels: for lines, volumes, columns and long rows.
format: 1
defaults:
  tier: standard
  matrix: {dtype: [fp32, fp16]}

sets:
  extremes:
    nan: {x.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
    only_minus_inf: {x.fill: {constant: -inf}}
    ties: {x.fill: {constant: -2}}

cases:
  - name: maxima
    matrix:
      problem:
        pooling_line: {op: pooling, mode: max, x: [2, 8, 33], window: 2, stride: 2, index: auto}
        pooling_last: {op: pooling, mode: max, x: [2, 32, 8, 8], window: 3, padding: 1, index: auto, layout: nhwc}
        pooling_volume: {op: pooling, mode: max, x: [2, 4, 4, 6, 6], window: 2, stride: 2, index: auto}
        argmax_of_long_rows: {op: topk, x: [3, 20000], k: 1, stable: true}
        argmin_of_columns: {op: topk, x: [300, 33], k: 1, axis: 0, largest: false, stable: true}
        routing: {op: topk, x: [33, 128], k: 8}
      values: {use: extremes}

  - name: nan_in_reductions
    op: reduction
    with: {in.fill: {at: [[101, nan]]}}
    matrix:
      mode: [min, max]
      over:
        everything: {in: [131072], out: [1]}
        long_columns: {in: [4096, 8], out: [1, 8]}

  - name: logits
    matrix:
      problem:
        columns: {op: softmax, x: [2, 65, 33], axis: 1}
        log_of_columns: {op: softmax, x: [2, 65, 33], axis: 1, log: true}
        long_rows: {op: softmax, x: [2, 32768]}
        log_of_long_rows: {op: softmax, x: [2, 32768], log: true}
      values:
        very_negative: {x.fill: {uniform: [-1010, -1000]}}
        large: {x.fill: {uniform: [1000, 1010]}}
        nearly_all_masked: {x.fill: {constant: -inf, at: [[-40, 1], [-2, 2], [-1, 0.5]]}}

  - name: moments
    matrix:
      problem:
        batchnorm: {op: batchnorm, x: [8, 4, 64, 64]}
        batchnorm_last: {op: batchnorm, x: [8, 4, 64, 64], layout: nhwc}
        groupnorm: {op: groupnorm, x: [1, 32, 64, 64], groups: 2}
        groupnorm_last: {op: groupnorm, x: [1, 32, 64, 64], groups: 2, layout: nhwc}
        instance_norm: {op: groupnorm, x: [1, 3, 128, 128], groups: 3}
      values:
        large_mean: {x.fill: {normal: [1000, 1]}}
        constant: {x.fill: {constant: 100.1}}

  - name: near_the_largest_fp16
    description: A sum of two such values overflows, though their mean fits.
    with: {x.fill: {uniform: [40000, 65000]}}
    matrix:
      dtype: [fp16]
      problem:
        avg_pooling_line: {op: pooling, mode: avg, x: [2, 8, 33], window: 2, stride: 2}
        global_pooling: {op: pooling, mode: avg, x: [2, 8, 32, 32], window: 32}
        avg_pooling_volume: {op: pooling, mode: avg, x: [2, 4, 4, 6, 6], window: 2, stride: 2}

  - name: signed_zeros
    description: Each gives an infinity, whose sign is that of the zero.
    op: pointwise
    with: {in_0: [7, 37]}
    matrix:
      function:
        reciprocal: {mode: reciprocal, in_0.fill: &zeros {values: [0, -0.0, 2]}}
        div: {mode: div, in_1.fill: *zeros}

  - name: moments_at_other_ranks
    matrix:
      op: [batchnorm, batchnorm_backward, groupnorm]
      x: [[64, 32], [8, 32, 9], [4, 8, 3, 4, 5]]
      values:
        large_mean: {x.fill: {normal: [1000, 1]}}
        constant: {x.fill: {constant: 3.3}}
