"""Plans an arm's motions, times them, and sends them to the robot through the safety gate."""
