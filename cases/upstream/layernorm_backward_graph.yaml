# AMD's TestGraphLayernormBackward.cpp: what the graph API says of a layernorm backward node.
format: 1
cases:
  - name: build_graph
    source: TestGraphLayernormBackward.BuildGraph
    graph: &graph
      LayernormBackwardNode:
        op: layernorm_backward
        dy: [16, 64, 32, 32]
        x: [16, 64, 32, 32]
        scale: [1, 64, 32, 32]
        mean: [16, 1, 1, 1]
        inv_variance: [16, 1, 1, 1]
        epsilon: 1e-5
    until: validate
    check:
      LayernormBackwardNode.dx.name: "LayernormBackwardNode::DX"
      LayernormBackwardNode.dx.virtual: true
      LayernormBackwardNode.dscale.name: "LayernormBackwardNode::DSCALE"
      LayernormBackwardNode.dscale.virtual: true
      LayernormBackwardNode.dbias.name: "LayernormBackwardNode::DBIAS"
      LayernormBackwardNode.dbias.virtual: true

  - name: numbers
    description: Runs the graph that upstream only validates.
    source: TestGraphLayernormBackward.BuildGraph
    graph: *graph
