<?xml version="1.0"?>
<!-- What runs beside run-robot. run-robot starts the bridge itself. -->
<launch>
  <arg name="moveit" default="true"/>
  <arg name="rviz" default="true"/>
  <arg name="camera" default="false" doc="Serve a USB camera as /waist_camera/image_raw"/>

  <include if="$(arg moveit)" file="$(dirname)/moveit.launch"/>
  <include if="$(arg camera)" file="$(dirname)/waist_camera.launch"/>
  <node if="$(arg rviz)" pkg="rviz" type="rviz" name="rviz" args="-d $(dirname)/grasp_app.rviz"/>
</launch>
