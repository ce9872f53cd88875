# For the classes that these cross: opmatrix coverage cases/cross_entropy --traits
format: 1
cases:
  - {name: cross_entropy, op: cross_entropy, cover: pairs}
  - {name: cross_entropy_backward, op: cross_entropy_backward, cover: pairs}
