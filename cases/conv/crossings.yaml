# For the classes that these cross: opmatrix coverage cases/conv --traits
format: 1
cases:
  - {name: conv_fprop, op: conv_fprop, cover: pairs}
  - {name: conv_dgrad, op: conv_dgrad, cover: pairs}
  - {name: conv_wgrad, op: conv_wgrad, cover: pairs}
  - {name: conv_fprop_triples, op: conv_fprop, cover: triples, tier: standard}
  - {name: conv_dgrad_triples, op: conv_dgrad, cover: triples, tier: standard}
  - {name: conv_wgrad_triples, op: conv_wgrad, cover: triples, tier: standard}
