<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>consumer</name>
  <version>0.1.0</version>
  <description>A user's package, which CI builds against each way of getting the library</description>
  <maintainer email="maintainers@example.org">rclrs_lifecycle maintainers</maintainer>
  <license>Apache-2.0</license>

  <depend>rclrs_lifecycle</depend>

  <export>
    <build_type>ament_cargo</build_type>
  </export>
</package>
