format: 1
defaults:
  with: {op: topk}
  matrix: {dtype: [fp32, fp16, bf16]}

cases:
  - name: ordinary
    with: {x: [4, 8, 2, 64], k: 8}
    matrix: {layout: [nchw, nhwc], largest: [true, false]}

  - name: shapes
    description: Kernels change with the length of a row, with k, and with the number of rows.
    matrix:
      problem:
        router: {x: [129, 8], k: 2}
        best: {x: [5, 33], k: 1}
        one_value: {x: [7, 1], k: 1}
        all_but_one: {x: [5, 129], k: 128}
        first_axis: {x: [65, 3, 5], k: 7, axis: 0}
        vocabulary: {x: [4, 50257], k: 50, tier: standard}
        many_rows: {x: [65543, 3], k: 2}
        many_of_many: {x: [3, 20011], k: 4099, tier: standard}
        one_long_row: {x: [1, 1000003], k: 100, tier: standard}

  - name: sort
    matrix:
      problem:
        short: {x: [9, 31], k: 31}
        past_a_block: {x: [4, 4099], k: 4099}
        long: {x: [2, 70001], k: 70001, tier: standard}
      order:
        descending: {largest: true}
        stable_ascending: {largest: false, stable: true}

  - name: ties
    description: More values tie for the last place than there is room for.
    with: {x: [4, 300], k: 37}
    matrix:
      values:
        all_equal: {x.fill: {constant: -2}}
        three_values: {x.fill: {values: [1, -3, 1, 2, -3, -3, -3, -3, -3, -3, -3]}}
      stable: [false, true]

  - name: nonfinite
    with: {x: [2, 120], k: 5, x.fill: {at: [[0, nan], [3, inf], [101, -inf], [119, nan], [120, -inf], [-1, inf]]}}
    matrix: {largest: [true, false]}

  - name: masked
    description: Fewer than k values are not -inf.
    with: {x: [3, 40], k: 6, x.fill: {constant: -inf, at: [[7, -5], [41, 2], [79, 1]]}}

  - name: outputs
    with: {x: [6, 70], k: 9}
    matrix:
      outputs:
        int32: {indices.dtype: int32}
        indices_alone: {values: null}

  - name: views
    with: {x: [2, 8, 5, 6], k: 4}
    matrix:
      view:
        padded_batch: {x.strides: [256, 30, 6, 1], values.strides: [176, 20, 4, 1], indices.strides: [168, 20, 4, 1]}
        no_unit_stride: {x.strides: [480, 60, 12, 2], values.strides: [480, 60, 12, 3]}
        unaligned: {x.offset: 1, values.offset: 3, indices.offset: 1}
        nchw_to_nhwc: {values.layout: nhwc}

  - name: unit_axes
    with: {k: 3, axis: 2}
    matrix: {view: {use: unit_axes}}
