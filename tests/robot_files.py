"""Robots that exist only as files, as a user would write them."""

from xml.etree import ElementTree

import mujoco

from grasp_app.geometry import Pose
from tests.support import ROOT

UR5 = ROOT / "examples/ur5.yaml"
XARM7 = """
robot:
  urdf: package://example-robot-data/robots/xarm_description/urdf/xarm7.urdf
  mount: {position: [0.15, 0, 0]}
  arms: {main: {flange: link_eef, hand: panda}}
"""


class MujocosReading:
    """A URDF as MuJoCo's own parser reads it, which shares no code with ours."""

    def __init__(self, file, mount):
        self.tree, self._mount = ElementTree.parse(file), mount
        root = ElementTree.parse(file).getroot()
        for link in root.iter("link"):  # MuJoCo reads neither COLLADA nor `package://`.
            for part in list(link):
                if part.tag != "collision" or part.find("geometry/mesh") is not None:
                    link.remove(part)
        spec = mujoco.MjSpec.from_string(ElementTree.tostring(root, "unicode"))
        spec.compiler.fusestatic = False
        spec.compiler.boundmass = spec.compiler.boundinertia = 0.01
        self.model = spec.compile()
        self.data = mujoco.MjData(self.model)

    def joints_to(self, link):
        """Gives the numbers of the joints from the root to a link."""
        body, joints = self.model.body(link), []
        while body.id:
            joints[:0] = range(body.jntadr[0], body.jntadr[0] + body.jntnum[0])
            body = self.model.body(body.parentid[0])
        return joints

    def turn(self, flange, angles):
        self.data.qpos[self.model.jnt_qposadr[self.joints_to(flange)]] = angles
        mujoco.mj_kinematics(self.model, self.data)

    def pose(self, link):
        body = self.data.body(link)
        return self._mount @ Pose(body.xmat.reshape(3, 3).copy(), body.xpos.copy())
