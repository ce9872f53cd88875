# What cuDNN supports, the rules that it lacks on purpose, and its known faults. Measured with 9.19.0 on Hopper.
# Each fault's reproduction is the function of docs/repros/cudnn.py that its comment names.
format: 1

allows:
  - batchnorm.count  # one value for a channel normalises to the bias
  - pooling.output  # the legacy calls take an output of any size

known:
  # nchw_gradients_are_garbage
  - when: {op: conv_wgrad, version: &v "9.19.*", engine: "eng70*", x.layout: {not: channels_last}}
    reason: wrong_value
    why: Engine 70 gives garbage.
  - when: {op: conv_dgrad, version: *v, engine: "eng78*", x.layout: {not: channels_last}}
    reason: wrong_value
    why: Engine 78 gives garbage.
  - when: {op: conv_wgrad, version: *v, engine: ["eng17*", "eng47*", "eng61*"], error_ratio: {max: 10000}}
    reason: wrong_value
    why: Precision.
  - when: {op: [conv_fprop, conv_dgrad], version: *v, engine: ["eng71*", "eng78*"], packed: false}
    reason: out_of_bounds
    why: Gaps.
  - when: {op: softmax, version: *v, dtype: [fp16, bf16], error_ratio: {max: 4}}
    reason: wrong_value
    why: Rounds twice.
  - when: {op: pooling_backward, version: *v, mode: max, engine: legacy, dtype: [fp16, bf16]}
    reason: wrong_value
    why: Sums in 16 bits.
  - when: {op: matmul, version: *v, engine: "eng0*", dtype: fp32, error_ratio: {max: 1000}}
    reason: wrong_value
    why: TF32.
