/robot/navigation:
  ros__parameters:
    use_sim_time: true
    autostart: true
    bond_timeout: 20
    node_names: [planner, /base/motor]
    nodes_without_bond: [planner, /base/motor]
    dependencies:
      planner: [/base/motor]
      /base/motor: []
