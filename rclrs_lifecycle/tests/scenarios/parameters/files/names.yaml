/**:
  ros__parameters: {any: 1, winner: any}
/*:
  ros__parameters: {any_at_root: 1}
/**/planner:
  ros__parameters: {planner_anywhere: 1, winner: planner_anywhere}
/*/planner:
  ros__parameters: {planner_one_down: 1}
/fleet/*:
  ros__parameters: {directly_in_fleet: 1}
/fleet/**:
  ros__parameters: {somewhere_in_fleet: 1}
/**/robot/**/planner:
  ros__parameters: {planner_of_a_robot: 1}
planner:
  ros__parameters: {bare: 1, winner: bare}
fleet:
  planner:
    ros__parameters: {nested: 1}
  robot:
    planner:
      ros__parameters: {nested_twice: 1, winner: nested_twice}
/fleet/robot/other:
  ros__parameters: {absolute: 1}
---
plan:
  ros__parameters: {only_a_prefix: 1}
"/fleet/robot/*":
  ros__parameters: {second_document: 1}
