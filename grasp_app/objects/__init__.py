"""The objects that the robot knows, and their meshes."""
