<?xml version="1.0"?>
<!-- move_group as a planner only, so Rethink's trajectory server is not needed. -->
<launch>
  <include file="$(find baxter_moveit_config)/launch/move_group.launch">
    <arg name="allow_trajectory_execution" value="false"/>
  </include>
</launch>
