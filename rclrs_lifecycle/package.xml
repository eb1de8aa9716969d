<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>rclrs_lifecycle</name>
  <version>0.1.0</version>
  <description>ROS 2 managed (lifecycle) nodes for Rust, on rclrs</description>
  <maintainer email="maintainers@example.org">rclrs_lifecycle maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>bond</depend>
  <depend>diagnostic_msgs</depend>
  <depend>lifecycle_msgs</depend>
  <depend>std_msgs</depend>

  <!-- What the rclrs crate links and uses. -->
  <depend>action_msgs</depend>
  <depend>builtin_interfaces</depend>
  <depend>rcl</depend>
  <depend>rcl_action</depend>
  <depend>rcl_interfaces</depend>
  <depend>rcl_yaml_param_parser</depend>
  <depend>rcutils</depend>
  <depend>rmw</depend>
  <depend>rmw_implementation</depend>
  <depend>rosgraph_msgs</depend>
  <depend>rosidl_runtime_c</depend>
  <depend>unique_identifier_msgs</depend>

  <test_depend>nav2_msgs</test_depend>
  <test_depend>std_srvs</test_depend>
  <test_depend>rclpy</test_depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
