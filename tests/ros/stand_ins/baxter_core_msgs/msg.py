"""Stand-ins with those of Baxter's fields that are used. They do not match its checksums."""

from genpy.dynamic import generate_dynamic

_CONTROLS = (
    "EXPOSURE=100 GAIN=101 WINDOW_X=105 WINDOW_Y=106 FLIP=107 MIRROR=108 RESOLUTION_HALF=109"
)
_PARTS = {
    "geometry_msgs/Vector3": "float64 x, float64 y, float64 z",
    "geometry_msgs/Wrench": "Vector3 force, Vector3 torque",
    "baxter_core_msgs/CameraControl": "int32 id, int32 value"
    + "".join(f", int32 CAMERA_CONTROL_{control}" for control in _CONTROLS.split()),
    "baxter_core_msgs/CameraSettings": "int32 width, int32 height, float32 fps, "
    "CameraControl[] controls",
}


def message(name, fields=None, parts=()):
    kind = f"baxter_core_msgs/{name}"
    texts = [fields if fields is not None else _PARTS[kind]]
    texts += [f"MSG: {part}\n{text}" for part, text in _PARTS.items() if part.endswith(parts)]
    return generate_dynamic(kind, f"\n{'=' * 80}\n".join(texts).replace(", ", "\n"))[kind]


AssemblyState = message("AssemblyState", "bool enabled, bool stopped, bool error")
CameraControl = message("CameraControl")
CameraSettings = message("CameraSettings", parts=("CameraControl",))
DigitalIOState = message("DigitalIOState", "int8 state, bool isInputOnly")
EndpointState = message("EndpointState", "geometry_msgs/Wrench wrench", ("Wrench", "Vector3"))
JointCommand = message("JointCommand", "int32 mode, float64[] command, string[] names")
EndEffectorCommand = message(
    "EndEffectorCommand", "string command, string args, string sender, uint32 sequence"
)
EndEffectorProperties = message("EndEffectorProperties", "uint8 ui_type")
EndEffectorState = message(
    "EndEffectorState",
    "uint8 calibrated, uint8 ready, uint8 moving, uint8 gripping, uint8 error, float32 position, "
    "string command_sender, uint32 command_sequence",
)
