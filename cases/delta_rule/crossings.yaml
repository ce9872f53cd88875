# For the classes that these cross: opmatrix coverage cases/delta_rule --traits
format: 1
cases:
  - {name: gated_delta_rule, op: gated_delta_rule, cover: pairs}
