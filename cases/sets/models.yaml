# Layers of real networks, at batch sizes that a CPU reference can follow.
format: 1
sets:
  # Every distinct convolution of ResNet-50 v1.5 on 224x224 images.
  resnet50:
    stem: {x: [2, 3, 224, 224], w: [64, 3, 7, 7], stride: 2, padding: 3}
    stage1_first_reduce: {x: [2, 64, 56, 56], w: [64, 64, 1, 1]}
    stage1_reduce: {x: [2, 256, 56, 56], w: [64, 256, 1, 1]}
    stage1_3x3: {x: [2, 64, 56, 56], w: [64, 64, 3, 3], padding: 1}
    stage1_expand: {x: [2, 64, 56, 56], w: [256, 64, 1, 1]}
    stage2_first_reduce: {x: [2, 256, 56, 56], w: [128, 256, 1, 1]}
    stage2_first_3x3: {x: [2, 128, 56, 56], w: [128, 128, 3, 3], stride: 2, padding: 1}
    stage2_shortcut: {x: [2, 256, 56, 56], w: [512, 256, 1, 1], stride: 2}
    stage2_reduce: {x: [2, 512, 28, 28], w: [128, 512, 1, 1]}
    stage2_3x3: {x: [2, 128, 28, 28], w: [128, 128, 3, 3], padding: 1}
    stage2_expand: {x: [2, 128, 28, 28], w: [512, 128, 1, 1]}
    stage3_first_reduce: {x: [2, 512, 28, 28], w: [256, 512, 1, 1]}
    stage3_first_3x3: {x: [2, 256, 28, 28], w: [256, 256, 3, 3], stride: 2, padding: 1}
    stage3_shortcut: {x: [2, 512, 28, 28], w: [1024, 512, 1, 1], stride: 2}
    stage3_reduce: {x: [2, 1024, 14, 14], w: [256, 1024, 1, 1]}
    stage3_3x3: {x: [2, 256, 14, 14], w: [256, 256, 3, 3], padding: 1}
    stage3_expand: {x: [2, 256, 14, 14], w: [1024, 256, 1, 1]}
    stage4_first_reduce: {x: [2, 1024, 14, 14], w: [512, 1024, 1, 1]}
    stage4_first_3x3: {x: [2, 512, 14, 14], w: [512, 512, 3, 3], stride: 2, padding: 1}
    stage4_shortcut: {x: [2, 1024, 14, 14], w: [2048, 1024, 1, 1], stride: 2}
    stage4_reduce: {x: [2, 2048, 7, 7], w: [512, 2048, 1, 1]}
    stage4_3x3: {x: [2, 512, 7, 7], w: [512, 512, 3, 3], padding: 1}
    stage4_expand: {x: [2, 512, 7, 7], w: [2048, 512, 1, 1]}

  # A selection from MobileNetV2, and a 5x5 layer of MobileNetV3.
  mobilenet:
    stem: {x: [2, 3, 224, 224], w: [32, 3, 3, 3], stride: 2, padding: 1}
    depthwise_112: {x: [1, 32, 112, 112], w: [32, 1, 3, 3], padding: 1}
    depthwise_56_stride_2: {x: [1, 144, 56, 56], w: [144, 1, 3, 3], stride: 2, padding: 1}
    depthwise_28_5x5: {x: [2, 120, 28, 28], w: [120, 1, 5, 5], padding: 2}
    depthwise_14_stride_2: {x: [2, 576, 14, 14], w: [576, 1, 3, 3], stride: 2, padding: 1}
    depthwise_7: {x: [2, 960, 7, 7], w: [960, 1, 3, 3], padding: 1}
    expand_56: {x: [1, 24, 56, 56], w: [144, 24, 1, 1]}
    project_14: {x: [2, 384, 14, 14], w: [96, 384, 1, 1]}
    project_7: {x: [2, 960, 7, 7], w: [320, 960, 1, 1]}

  # A 3-D U-Net on a patch of 16x32x32 voxels. The dgrad of `resample` is its transposed convolution.
  unet3d:
    input: {x: [1, 1, 16, 32, 32], w: [32, 1, 3, 3, 3], padding: 1}
    downsample: {x: [1, 32, 16, 32, 32], w: [64, 32, 3, 3, 3], stride: 2, padding: 1}
    level2: {x: [1, 64, 8, 16, 16], w: [64, 64, 3, 3, 3], padding: 1}
    after_the_skip: {x: [1, 256, 4, 8, 8], w: [128, 256, 3, 3, 3], padding: 1}
    resample: {x: [1, 64, 8, 16, 16], w: [128, 64, 2, 2, 2], stride: 2}
    classes: {x: [1, 32, 16, 32, 32], w: [3, 32, 1, 1, 1]}

  # A small Llama-like decoder: width 1,024, 16 heads in 4 groups, a feed-forward width of 2,816.
  llama:
    qkv_projection: {a: [1, 128, 1024], b: [1, 1024, 1536]}
    output_projection: {a: [1, 128, 1024], b: [1, 1024, 1024]}
    up_projection: {a: [1, 128, 1024], b: [1, 1024, 2816]}
    down_projection: {a: [1, 128, 2816], b: [1, 2816, 1024]}
    decoding: {a: [1, 1, 1024], b: [1, 1024, 2816]}
