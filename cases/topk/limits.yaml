# A kernel may mark an empty place with the type's last finite value, which is also what frameworks mask with.
format: 1
cases:
  - name: masked_with_a_limit
    op: topk
    tier: standard
    with: {k: 6}
    matrix:
      x: [[3, 40], [2, 5000]]
      mask:
        lowest_fp32: {dtype: fp32, x.fill: {constant: -3.4028234e38, at: &few [[7, -5], [41, 2], [79, 1]]}}
        lowest_fp16: {dtype: fp16, x.fill: {constant: -65504, at: *few}}
        lowest_bf16: {dtype: bf16, x.fill: {constant: -3.3895313e38, at: *few}}
        highest_fp32: {dtype: fp32, largest: false, x.fill: {constant: 3.4028234e38, at: *few}}
        highest_fp16: {dtype: fp16, largest: false, x.fill: {constant: 65504, at: *few}}
