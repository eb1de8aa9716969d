<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>rclrs_lifecycle_manager</name>
  <version>0.1.0</version>
  <description>A lifecycle manager and a terminal tool for ROS 2 managed nodes</description>
  <maintainer email="maintainers@example.org">rclrs_lifecycle maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>rclrs_lifecycle</depend>

  <!-- rosdep looks no further than this file, so it lists what the packages below it need too. -->
  <depend>action_msgs</depend>
  <depend>bond</depend>
  <depend>builtin_interfaces</depend>
  <depend>diagnostic_msgs</depend>
  <depend>geometry_msgs</depend>
  <depend>lifecycle_msgs</depend>
  <depend>nav2_msgs</depend>
  <depend>nav_msgs</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_interfaces</depend>
  <depend>rcl_yaml_param_parser</depend>
  <depend>rcutils</depend>
  <depend>rmw</depend>
  <depend>rmw_implementation</depend>
  <depend>rosgraph_msgs</depend>
  <depend>rosidl_runtime_c</depend>
  <depend>std_msgs</depend>
  <depend>std_srvs</depend>
  <depend>tf2_msgs</depend>
  <depend>unique_identifier_msgs</depend>

  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <test_depend>rclpy</test_depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
