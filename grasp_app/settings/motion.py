"""The limits of the arms' motion."""

from typing import Annotated, Self

from pydantic import Field

from grasp_app.files.documents import NonNegative, Positive, Section


class MotionSettings(Section):
    joint_speed_ratio: Annotated[float, Field(gt=0, le=1)]
    joint_acceleration: Annotated[float, Field(gt=0, le=10)]
    servo_acceleration: Annotated[float, Field(gt=0, le=15)]
    servo_jerk: Positive
    arm_lag: Annotated[float, Field(ge=0, le=0.3)]
    tool_speed: Annotated[float, Field(gt=0, le=1)]
    approach_speed: Annotated[float, Field(gt=0, le=1)]
    contact_speed: Annotated[float, Field(gt=0, le=0.1)]
    contact_force: Positive
    collision_force: Positive
    max_joint_error: Positive
    arm_margin: NonNegative
    hand_margin: NonNegative
    max_scene_age: Positive
    max_state_age: Positive

    def slowed(self, **limits: float) -> Self:
        """Gives a copy with each named limit lowered to this value, unless it is lower already."""
        return self.model_copy(update={k: min(v, getattr(self, k)) for k, v in limits.items()})

    def strictest(self, other: Self) -> Self:
        """Gives the safer of each two values: the wider margin, and the lower of any other."""
        safer = {
            key: (max if key.endswith("margin") else min)(value, getattr(other, key))
            for key, value in self
        }
        return self.model_copy(update=safer)
