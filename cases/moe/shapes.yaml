format: 1
defaults:
  # Libraries want each expert's weights by columns, as a linear layer stores them.
  with: {token: [1, 200, 64], weight: [4, 64, 32], weight.layout: channels_last}
  matrix:
    direction: {forward: {op: moe_grouped_matmul}, backward: {op: moe_grouped_matmul_backward}}
    dtype: [fp32, fp16, bf16]

cases:
  - name: ordinary
    with: {first_token_offset.fill: {values: [0, 64, 128, 160]}}
    matrix:
      layouts:
        weights_by_columns: {layout: channels_first}
        by_rows: {weight.layout: channels_first}
        by_columns: {layout: channels_last}

  - name: groups
    matrix:
      offsets:
        first_empty: {first_token_offset.fill: {values: [0, 0, 72, 136]}}
        last_empty: {first_token_offset.fill: {values: [0, 72, 136, 200]}}
        all_in_one: {first_token_offset.fill: {values: [0, 0, 0, 200]}}
        single_tokens: {first_token_offset.fill: {values: [0, 1, 198, 199]}}
        one_off_a_tile: {first_token_offset.fill: {values: [0, 7, 136, 153]}}

  - name: shapes
    matrix:
      problem:
        one_expert: {token: [1, 65, 64], weight: [1, 64, 32], tier: standard}
        decoding: {token: [1, 8, 128], weight: [64, 128, 16]}
        tails: {token: [1, 131, 136], weight: [3, 136, 72], tier: standard}
        odd: {token: [1, 47, 71], weight: [5, 71, 9]}
        long_rows: {token: [1, 16, 4104], weight: [2, 4104, 16], tier: standard}
        many_tokens: {token: [1, 65544, 8], weight: [2, 8, 8]}
        many_experts: {token: [1, 40, 1], weight: [65543, 1, 1]}
        layer: {token: [1, 2048, 1024], weight: [8, 1024, 1408], tier: standard}

  - name: views
    matrix:
      view:
        padded_rows: {token.strides: [16000, 80, 1], output.strides: [8000, 40, 1], weight.strides: [2304, 1, 72]}
        unaligned: {token.offset: 1, weight.offset: 3, output.offset: 1}
        unit_axis: {token.strides: [8, 64, 1]}

  - name: nonfinite
    description: It must stay in its own row, or in the gradient, with its own expert.
    with:
      first_token_offset.fill: {values: [0, 7, 136, 153]}
      token.fill: {at: [[[0, 7, 0], nan], [[0, 152, 63], inf]]}
