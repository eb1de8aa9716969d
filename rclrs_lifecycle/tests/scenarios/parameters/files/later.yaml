/fleet/robot/planner:
  ros__parameters:
    winner: later_file
    last: 2
