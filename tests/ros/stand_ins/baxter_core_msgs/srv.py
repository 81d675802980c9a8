from .msg import message


class ListCameras:
    _type, _md5sum = "baxter_core_msgs/ListCameras", "0" * 32
    _request_class = message("ListCamerasRequest", "")
    _response_class = message("ListCamerasResponse", "string[] cameras")


class OpenCamera:
    _type, _md5sum = "baxter_core_msgs/OpenCamera", "0" * 32
    _request_class = message(
        "OpenCameraRequest",
        "string name, CameraSettings settings",
        ("CameraSettings", "CameraControl"),
    )
    _response_class = message("OpenCameraResponse", "int32 err")
