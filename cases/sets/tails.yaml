# Sizes one off a vector, a warp or a tile, where the last few elements take other code than the rest.
format: 1
sets:
  image_tails:
    all_odd: {x: [3, 5, 7, 9]}
    channels_17: {x: [2, 17, 4, 4]}
    channels_31: {x: [2, 31, 3, 5], tier: standard}
    channels_65: {x: [2, 65, 3, 3]}
    channels_132: {x: [2, 132, 3, 3], tier: standard}
    batch_39: {x: [39, 4, 3, 3], tier: standard}
    width_129: {x: [2, 3, 3, 129]}
    plane_1221: {x: [3, 5, 33, 37]}

  # For ops along the last axis. Rank 4, since some libraries take no other.
  row_tails:
    width_2: {x: [5, 1, 1, 2]}
    width_7: {x: [9, 1, 1, 7]}
    width_17: {x: [33, 1, 1, 17]}
    width_33: {x: [7, 1, 1, 33], tier: standard}
    width_63: {x: [71, 1, 1, 63]}
    width_72: {x: [65, 1, 1, 72]}
    width_127: {x: [5, 1, 1, 127]}
    width_257: {x: [1, 1, 1, 257], tier: standard}
    width_1025: {x: [3, 1, 1, 1025]}
    rows_129: {x: [129, 1, 1, 16]}

  # Libraries change kernels with the row's length: a warp, a block, then several passes.
  wide_rows:
    width_511: {x: [17, 1, 1, 511]}
    width_768: {x: [130, 1, 1, 768]}
    width_2047: {x: [9, 1, 1, 2047]}
    width_2056: {x: [33, 1, 1, 2056]}
    width_8193: {x: [5, 1, 1, 8193]}
    width_12288: {x: [8, 1, 1, 12288]}
    width_50257: {x: [3, 1, 1, 50257]}
