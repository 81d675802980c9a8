<?xml version="1.0"?>
<launch>
  <arg name="device" default="/dev/video0"/>
  <arg name="camera_info" default="" doc="file:// URL of what `calibrate intrinsics` wrote"/>

  <node pkg="usb_cam" type="usb_cam_node" name="waist_camera">
    <param name="video_device" value="$(arg device)"/>
    <param name="camera_info_url" value="$(arg camera_info)"/>
    <param name="camera_frame_id" value="waist_camera_optical_frame"/>
    <param name="image_width" value="640"/>
    <param name="image_height" value="480"/>
    <param name="pixel_format" value="yuyv"/>
    <param name="autofocus" value="false"/>
  </node>
</launch>
