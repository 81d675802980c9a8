"""Stand-ins with the fields that the tests need. They do not match a real Baxter's checksums."""

from genpy.dynamic import generate_dynamic
from std_msgs.msg import String


def _message(name, fields):
    kind = f"baxter_core_msgs/{name}"
    return generate_dynamic(kind, fields.replace(", ", "\n"))[kind]


AssemblyState = _message("AssemblyState", "bool enabled, bool stopped, bool error")
DigitalIOState = _message("DigitalIOState", "int8 state")
EndpointState = _message("EndpointState", "float64[] force")
JointCommand = _message("JointCommand", "int32 mode, float64[] command, string[] names")
EndEffectorCommand = _message("EndEffectorCommand", "string command, string args")
EndEffectorState = _message(
    "EndEffectorState",
    "uint8 calibrated, uint8 moving, uint8 gripping, uint8 error, float32 position",
)


class JsonService:
    _type, _md5sum = "stand_ins/Json", "0" * 32
    _request_class = _response_class = String
