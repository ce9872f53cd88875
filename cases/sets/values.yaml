# Input values that break kernels. Each has one right answer that arithmetic in fp32 can reach.
format: 1
sets:
  # First, in the middle and last, in a tensor of more than 101 elements.
  nonfinite_x:
    nan: {x.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
    inf: {x.fill: {at: [[0, inf], [101, -inf], [-1, inf]]}}
  nonfinite_dy:
    nan: {dy.fill: {at: [[0, nan], [101, nan], [-1, nan]]}}
    inf: {dy.fill: {at: [[0, inf], [101, -inf], [-1, inf]]}}

  # A spread of 1 around the largest mean that the type resolves it at. Variance from raw moments cancels here.
  large_means:
    fp32: {dtype: fp32, x.fill: {normal: [10000, 1]}}
    fp16: {dtype: fp16, x.fill: {normal: [1000, 1]}}
    bf16: {dtype: bf16, x.fill: {normal: [250, 1]}}

  spreads:
    constant: {x.fill: {constant: 3.3}}
    zero: {x.fill: {constant: 0}, tier: standard}
    variance_below_epsilon: {x.fill: {uniform: [-0.003, 0.003]}}
    squares_pass_fp16: {x.fill: {uniform: [-4000, 4000]}}
    first_is_an_outlier: {x.fill: {at: [[0, 500]]}}

  # For the long sums of a norm's gradients. When dy follows x, the sum for dscale keeps growing too.
  same_sign_gradients:
    independent: {dy.fill: {uniform: [0.5, 1]}}
    dy_follows_x:
      x.fill: {values: [0.3, 2.9, 1.1, 3.7, 0.7, 2.3, 1.9]}
      dy.fill: {values: [0.1, 1.3, 0.3, 1.9, 0.2, 0.9, 0.7]}
