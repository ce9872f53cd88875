format: 1
defaults:
  with: {x: [4, 16, 2, 4], scale: [1, 16, 2, 4], inv_rms: auto}
  matrix:
    op: [rmsnorm, rmsnorm_backward]

cases:
  - name: every_type
    matrix: {dtype: [fp32, fp16, bf16], layout: [nchw, nhwc]}
    unhappy:
      - {name: scale_one_short, with: {scale: [1, 15, 2, 4]}, invalid: rmsnorm.scale}
      - {name: output_one_short, with: {y: [3, 16, 2, 4]}, invalid: norm.shape}

  - name: rules
    unhappy:
      - {name: no_scale, with: {scale: null}, invalid: port.missing}
      - {name: no_rows, with: {x: [0, 16, 2, 4]}, invalid: tensor.empty}
      - {name: scale_for_each_sample, with: {scale: [4, 16, 2, 4]}, invalid: rmsnorm.scale}
      - {name: statistics_one_short, with: {inv_rms: [3, 1, 1, 1]}, invalid: rmsnorm.statistics}

  - name: forward
    op: rmsnorm
    unhappy:
      - {name: two_epsilons, with: {epsilon: [2]}, invalid: scalar.shape}
      - {name: bias_one_short, with: {bias: [1, 16, 2, 3]}, invalid: rmsnorm.scale}
      - {name: statistics_in_inference, with: {forward_phase: inference}, invalid: norm.phase}
