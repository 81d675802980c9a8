"""The Gazebo backend."""
