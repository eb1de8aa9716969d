cmake_minimum_required(VERSION 3.20)
project(peers C CXX)
set(CMAKE_BUILD_TYPE Release)
add_compile_options(-Wall -Wextra)

foreach(package rclcpp rcl_lifecycle nav2_util nav2_msgs nav2_lifecycle_manager std_msgs std_srvs)
  find_package(${package} REQUIRED)
endforeach()

add_executable(nav2_node nav2_node.cpp)
target_link_libraries(nav2_node nav2_util::nav2_util_core ${std_msgs_TARGETS} ${std_srvs_TARGETS})

add_executable(rcl_node rcl_node.c)
target_link_libraries(rcl_node rcl_lifecycle::rcl_lifecycle)
