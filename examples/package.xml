<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>rclrs_lifecycle_examples</name>
  <version>0.1.0</version>
  <description>Managed nodes written with rclrs_lifecycle, laid out as a user's package would be</description>
  <maintainer email="maintainers@example.org">rclrs_lifecycle maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>rclrs_lifecycle</depend>
  <depend>builtin_interfaces</depend>
  <depend>geometry_msgs</depend>
  <depend>nav2_msgs</depend>
  <depend>nav_msgs</depend>
  <depend>std_msgs</depend>
  <depend>tf2_msgs</depend>

  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>rclrs_lifecycle_manager</exec_depend>
  <test_depend>rclpy</test_depend>

  <test_depend>lifecycle_msgs</test_depend>
  <test_depend>rclpy</test_depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
