# Composable Kernel's test_grouped_conv_problem.cpp. Upstream only describes these problems; here the valid ones also run.
# A `y` is upstream's output size: the file does not load unless the op's own formula agrees.
format: 1
defaults:
  with: {op: conv_fprop}

cases:
  - name: defaults
    source: test_grouped_conv_problem_defaults
    description: Stride 1, no padding, dilation 1 and one group, none of them written.
    with: {x: [1, 64, 28, 28], w: [64, 64, 3, 3], y: [1, 64, 26, 26]}
    check: {flops: 49840128, depthwise: false, pointwise: false}

  - name: two_dimensions
    source: test_grouped_conv_problem_2d
    with: {x: [4, 64, 28, 28], w: [128, 64, 3, 3], y: [4, 128, 26, 26]}

  - name: strided
    source: test_grouped_conv_problem_strided
    with: {x: [1, 64, 14, 14], w: [64, 64, 3, 3], y: [1, 64, 7, 7], stride: 2, padding: 1}

  - name: output_size
    source: [test_grouped_conv_problem_defaults, test_grouped_conv_problem_2d, test_grouped_conv_problem_strided]
    description: The library works out the output's size itself.
    until: validate
    matrix:
      problem:
        defaults: {x: [1, 64, 28, 28], w: [64, 64, 3, 3], check: {y.shape: [1, 64, 26, 26]}}
        two_dimensions: {x: [4, 64, 28, 28], w: [128, 64, 3, 3], check: {y.shape: [4, 128, 26, 26]}}
        strided: {x: [1, 64, 14, 14], w: [64, 64, 3, 3], stride: 2, padding: 1, check: {y.shape: [1, 64, 7, 7]}}

  - name: grouped
    source: test_grouped_conv_problem_grouped
    with: {x: [2, 64, 14, 14], w: [64, 16, 3, 3], groups: 4}
    check: {depthwise: false}

  - name: depthwise
    source: test_grouped_conv_problem_depthwise
    with: {x: [2, 64, 14, 14], w: [64, 1, 3, 3], groups: 64}
    check: {depthwise: true}

  - name: pointwise
    source: test_grouped_conv_problem_pointwise
    with: {x: [2, 64, 14, 14], w: [128, 64, 1, 1]}
    check: {pointwise: true}

  - name: flops
    source: test_grouped_conv_problem_flops
    with: {x: [2, 64, 14, 14], w: [64, 64, 3, 3]}
    check: {flops: 21233664}  # 2 * N * K * 12 * 12 * C * 3 * 3

  - name: is_valid
    source: test_grouped_conv_problem_is_valid
    with: {x: [1, 64, 14, 14], w: [64, 64, 3, 3], groups: 1}
    unhappy:
      - {name: no_batch, with: {x: [0, 64, 14, 14]}, invalid: tensor.empty}
      - {name: no_channels, with: {x: [1, 0, 14, 14], w: [64, 0, 3, 3]}, invalid: tensor.empty}
      - {name: no_filters, with: {w: [0, 64, 3, 3]}, invalid: tensor.empty}
      - {name: no_groups, with: {groups: 0}, invalid: conv.groups}
      - {name: three_groups, with: {w: [64, 21, 3, 3], groups: 3}, invalid: conv.groups}

  - name: is_valid_with_four_groups
    source: test_grouped_conv_problem_is_valid
    with: {x: [1, 64, 14, 14], w: [64, 16, 3, 3], groups: 4}

  - name: builder
    source: test_grouped_conv_problem_builder
    with: {x: [8, 128, 32, 32], w: [256, 32, 3, 3], groups: 4, stride: 2, padding: 1, dilation: 1}
    unhappy:
      - name: no_batch
        with: {x: [0, 64, 14, 14], w: [64, 64, 3, 3], groups: 1, stride: 1, padding: 0}
        invalid: tensor.empty
