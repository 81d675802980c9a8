<?xml version="1.0"?>
<!-- move_group as a planner only, so Rethink's trajectory server is not needed. -->
<launch>
  <!-- The SRDF and the kinematics' settings. The URDF stays the robot's own. -->
  <include file="$(find baxter_moveit_config)/launch/planning_context.launch">
    <arg name="load_robot_description" value="false"/>
  </include>
  <include file="$(find baxter_moveit_config)/launch/move_group.launch">
    <arg name="allow_trajectory_execution" value="false"/>
  </include>
</launch>
