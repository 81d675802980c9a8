"""A robot as data: its links, kinematics and hands, its calibration, and what backends provide."""
