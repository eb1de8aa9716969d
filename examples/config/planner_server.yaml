/**/planner_server:
  ros__parameters:
    robot_base_frame: base_link
    robot_radius: 0.2
    lethal_cost_threshold: 100
    max_pose_age: 2.0
    costmap_update_timeout: 1.0
    expected_planner_frequency: 1.0
    # With more than one, a goal must name its planner.
    planner_plugins: [GridBased]
    GridBased:
      plugin: GridSearch
      tolerance: 0.5
      allow_unknown: true
      use_final_approach_orientation: false
      max_planning_time: 5.0
