format: 1
defaults:
  with: {op: matmul, a: [2, 16, 32], b: [2, 32, 16]}

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [channels_first, channels_last]}
    unhappy:
      - {name: inner_sizes_differ, with: {b: [2, 24, 16]}, invalid: matmul.inner}
      - {name: output_one_short, with: {c: [2, 15, 16]}, invalid: matmul.output}
      - {name: empty_sum, with: {a: [2, 16, 0], b: [2, 0, 16]}, invalid: tensor.empty}

  - name: rules
    with: {dtype: fp16}
    unhappy:
      - {name: no_b, with: {b: null}, invalid: port.missing}
      - {name: ranks_differ, with: {b: [32, 16]}, invalid: matmul.rank}
      - {name: inner_one_short, with: {b: [2, 31, 16]}, invalid: matmul.inner}
      - {name: batches_do_not_divide, with: {b: [3, 32, 16]}, invalid: matmul.batch}
      - {name: output_of_another_batch, with: {c: [1, 16, 16]}, invalid: matmul.output}
